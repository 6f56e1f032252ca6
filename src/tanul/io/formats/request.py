"""What the reader of a format is asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tanul.errors import TanulError
from tanul.io.sheet import Sheet
from tanul.io.table import Reading
from tanul.io.text import is_pipe


@dataclass(frozen=True)
class Request:
    path: Path
    expected: Sequence[str]  # the column names that the header should hold
    reading: Reading
    # All rows will be held at once. So the limits on size hold, and one block is best.
    whole: bool = True
    holds_numbers: bool = False  # several expected columns do, so a row of units may follow
    when_slow: Callable[[], None] = lambda: None  # called when a pipe keeps the reader waiting
    compact: bool = False  # the other columns may forget how their numbers were spelled

    @property
    def is_live(self) -> bool:
        """Whether rows are wanted as they arrive, so that the reader must not wait for more."""
        return not self.whole and is_pipe(self.path)

    def no_rows(self) -> TanulError:
        return TanulError(f"{self.path} has no rows of data.")


Reader = Callable[[Request], Iterator[Sheet]]  # yields the file's blocks, at least one
