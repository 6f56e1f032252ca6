"""A closer look at a trained model.

importance  what it makes of each column
confusion   which classes it takes for which
reporting   the page that shows both, and its errors
"""
