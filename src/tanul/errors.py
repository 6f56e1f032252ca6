"""The errors and warnings that tanul raises on purpose. Each message names the cause."""

import warnings
from collections.abc import Iterable

from tanul.messages import Message, Part


class TanulError(ValueError):
    """A mistake in what was given: the command line prints it without a traceback."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class DivergenceError(TanulError):
    """Training produced numbers that are not finite. The weights were kept finite."""


class DataWarning(UserWarning):
    """Something about the data that the user should hear of, such as a skipped row."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


def warn(notes: Iterable[Message], stacklevel: int) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(DataWarning(note), stacklevel=stacklevel)
