"""Notes that count something, so that those of a file's blocks add up to that of the whole."""

from collections.abc import Iterable
from typing import Any, Self

from tanul.data.cells import counted, quoted

MOST_EXAMPLES = 10_000  # that are kept, in order to be counted


class Tally(str):
    """The text `before`, a count of a `thing` if one is named, `after`, and some examples."""

    before: str
    number: int
    thing: str
    after: str
    examples: list[str]
    shown: int | None  # how many examples are named; by default a few, and the rest are counted

    def __new__(
        cls,
        before: str,
        number: int = 0,
        thing: str = "",
        after: str = "",
        examples: Iterable[str] = (),
        shown: int | None = None,
    ) -> Self:
        examples = list(dict.fromkeys(examples))[:shown]
        amount = counted(number, thing) if thing else ""
        note = super().__new__(cls, f"{before}{amount}{after}{quoted(examples)}.")
        note.before, note.number, note.thing, note.after = before, number, thing, after
        note.examples, note.shown = examples[:MOST_EXAMPLES], shown
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # a copy needs only the words

    def plus(self, other: "Tally") -> "Tally":
        number, examples = self.number + other.number, self.examples + other.examples
        return Tally(self.before, number, self.thing, self.after, examples, self.shown)


class Notebook:
    """Gathers the notes of many blocks, and gives each out once."""

    def __init__(self) -> None:
        self._waiting: dict[object, str] = {}
        self._told: set[object] = set()

    def add(self, notes: Iterable[str]) -> None:
        for note in notes:
            key = (note.before, note.thing, note.after) if isinstance(note, Tally) else note
            earlier = self._waiting.get(key)
            if isinstance(earlier, Tally) and isinstance(note, Tally):
                self._waiting[key] = earlier.plus(note)
            elif key not in self._told:
                self._waiting[key] = note

    def take(self) -> list[str]:
        """The notes that have not been given out yet."""
        waiting, self._waiting = self._waiting, {}
        self._told.update(waiting)
        return list(waiting.values())
