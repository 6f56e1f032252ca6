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


def missing_library(purpose: str, *libraries: str) -> TanulError:
    """It names what pip can fetch however tanul was installed, in quotes that every shell takes."""
    names = ", ".join(library.partition("[")[0] for library in libraries)
    wanted = " ".join(f'"{library}"' if "[" in library else library for library in libraries)
    return TanulError(f"{purpose} needs {names}: pip install {wanted}")


class DataWarning(UserWarning):
    """Something about the data that the user should hear of, such as a skipped row."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


def warn(notes: Iterable[Message], stacklevel: int) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(DataWarning(note), stacklevel=stacklevel)


def warn_of_contents(path: object, private_parts: list[str]) -> None:
    """For a file that was just written, and that its owner may pass on."""
    if private_parts:
        holds = f"Whoever gets {path} can read {' and '.join(private_parts)} from it."
        warn([Message(holds, topic="file contents")], stacklevel=4)
