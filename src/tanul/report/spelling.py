"""How documents name an option. Like a locale, it is set by the door that the user came by."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tanul.messages import Message, Option

_spell: ContextVar[Callable[[Option], str]] = ContextVar("spell", default=str)


@contextmanager
def spelling(spell: Callable[[Option], str]) -> Iterator[None]:
    """Outside this block, options read as Python's arguments."""
    token = _spell.set(spell)
    try:
        yield
    finally:
        _spell.reset(token)


def spelled(item: Any) -> Any:
    """The item with each message in it as plain text, also within lists and dicts."""
    if isinstance(item, Message):
        return item.spelled(_spell.get())
    if isinstance(item, dict):
        return {key: spelled(part) for key, part in item.items()}
    return [spelled(part) for part in item] if isinstance(item, list) else item
