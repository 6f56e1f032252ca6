"""The choices that `train` makes for the user: a network, and how to fit it."""
