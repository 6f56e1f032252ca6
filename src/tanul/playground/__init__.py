"""`tanul playground`: a page on which a network learns. `model/sandbox` does the work.

server    listens on loopback, and ends on Ctrl-C
app       serves the page, and passes each tab's questions to a session of its own
guard     refuses other sites' requests, and says what the page may load
controls  how the page's messages name an option
static    the page, which only draws what it is sent
"""
