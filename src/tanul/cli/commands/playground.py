"""`tanul playground`: start the server, and open its page."""

from threading import Thread
from typing import Annotated

from typer import Option

from tanul.cli import terminal


def playground(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="Where to listen. 0 is any free port.")
    ] = 8231,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Watch a network learn in the browser, also on your own data."""
    import webbrowser

    from tanul.playground.server import serve

    def ready(address: str) -> None:
        terminal.show(f"The playground is at {address} (Ctrl-C ends it).")
        if not no_browser:  # some browsers return only when they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(port, ready)
