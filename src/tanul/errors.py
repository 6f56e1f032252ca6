"""The errors that tanul raises on purpose. Each message names the cause."""


class TanulError(ValueError):
    """A mistake in what was given: the command line prints it without a traceback."""


class DivergenceError(TanulError):
    """Training produced numbers that are not finite. The weights were kept finite."""
