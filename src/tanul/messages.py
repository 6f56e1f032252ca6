"""What tanul tells its user, as data: each door spells the options in it in its own way."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

MOST_EXAMPLES = 10_000  # that are kept, in order to be counted


def quoted(values: Iterable[object], most: int = 5) -> str:
    """List values in a message. `repr` keeps control characters away from the terminal."""
    shown = [repr(_ends(value) if isinstance(value, str) else value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _ends(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:39]}…{text[-20:]}"


def counted(count: int, thing: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{count:,} {thing}" + ("" if count == 1 else "s")


@dataclass(frozen=True)
class Option:
    """An argument by its Python name, perhaps with a value to give it."""

    name: str
    value: bool | int | str | None = None

    def __str__(self) -> str:
        return f"{self.name}=" + ("" if self.value is None else repr(self.value))


@dataclass(frozen=True)
class Count:
    number: int
    thing: str

    def __str__(self) -> str:
        return counted(self.number, self.thing)


@dataclass(frozen=True)
class Quotes:
    """The user's own values. A few are named and the rest counted, unless only `most` are kept."""

    values: list[str]
    most: int | None = None

    @classmethod
    def of(cls, values: Iterable[str], most: int | None = None) -> Self:
        return cls(list(dict.fromkeys(values))[: most or MOST_EXAMPLES], most)

    def __str__(self) -> str:
        return quoted(self.values)


Part = str | Option | Count | Quotes


class Message(str):
    """A note or an error, made of parts. As a string, it reads as Python's users need it.

    Code that must tell notes apart asks for their `topic`, never for their words.
    """

    parts: list[Part]
    topic: str

    def __new__(cls, *parts: Part, topic: str = "") -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts, message.topic = list(_flattened(parts)), topic
        return message

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The text for a door that names options in another way."""
        return "".join(spell(p) if isinstance(p, Option) else str(p) for p in self.parts)

    @property
    def options(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Option)]

    def unquoted(self) -> Message:
        """Without the user's cells, for a file that may be passed on."""
        parts = ("(not stored)" if isinstance(part, Quotes) else part for part in self.parts)
        return Message(*parts, topic=self.topic)

    @property
    def template(self) -> Hashable:
        """The same for messages that differ only in their counts and quotes."""
        fixed = (part for part in self.parts if not isinstance(part, Quotes))
        return tuple(part.thing if isinstance(part, Count) else part for part in fixed)

    def plus(self, other: Message) -> Message:
        """One message for two of the same template, as from two blocks of a file."""
        return Message(*map(_added, self.parts, other.parts, strict=True), topic=self.topic)


def _flattened(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        yield from part.parts if isinstance(part, Message) else [part]


def _added(one: Part, other: Part) -> Part:
    if isinstance(one, Count) and isinstance(other, Count):
        return replace(one, number=one.number + other.number)
    if isinstance(one, Quotes) and isinstance(other, Quotes):
        return Quotes.of(one.values + other.values, one.most)
    return one


class Notebook:
    """Adds up the notes of many blocks, and gives each out once."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Message] = {}
        self._told: set[Hashable] = set()

    def add(self, notes: Iterable[Message]) -> None:
        for note in notes:
            if (key := note.template) in self._waiting:
                self._waiting[key] = self._waiting[key].plus(note)
            elif key not in self._told:
                self._waiting[key] = note

    def take(self) -> list[Message]:
        """The notes that have not been given out yet."""
        waiting, self._waiting = self._waiting, {}
        self._told.update(waiting)
        return list(waiting.values())
