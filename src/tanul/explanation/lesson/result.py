"""What `explain` returns, and the draft that its parts fill in."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np

from tanul.checks import one_of
from tanul.report.blocks import Block, Document, Section, Text
from tanul.report.figures import figure, rounded
from tanul.report.notation import Term
from tanul.report.page import save_page, write_page
from tanul.report.text import write_text

LANGUAGES = {"en": "en.toml", "hu": "hu.toml"}


@dataclass(repr=False)
class Explanation:
    """Print it for text. A notebook shows it as a page."""

    document: Document
    facts: dict[str, Any]
    slow_facts: dict[str, Callable[[], Any]] = field(default_factory=dict)

    def text(self, width: int = 80) -> str:
        return write_text(self.document, width)

    def html(self, whole: bool = True) -> str:
        """One page that loads nothing, or with `whole=False` a part to put in another."""
        return write_page(self.document, whole)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page."""
        save_page(self.document, path)

    def to_dict(self) -> dict[str, Any]:
        """The numbers in full, and the formulas, as JSON data."""
        for key in list(self.slow_facts):
            self.facts[key] = self.slow_facts.pop(key)()
        return {key: _plain(fact) for key, fact in self.facts.items()}

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html(whole=False)


class Draft:
    """Collects sections for the reader and facts for scripts, in one language."""

    def __init__(self, lang: str) -> None:
        words = files(__package__) / one_of("language", lang, LANGUAGES)
        self.words: dict[str, str] = tomllib.loads(words.read_text(encoding="utf-8"))
        self._terms = dict(pair.split("=") for pair in self.words["terms"].split())
        self.sections: list[Section] = []
        self.facts: dict[str, Any] = {"formulas": {}}
        self.slow_facts: dict[str, Callable[[], Any]] = {}

    def say(self, key: str, **values: str | float) -> str:
        """A sentence from the language's file, with its gaps filled."""
        filled = {k: v if isinstance(v, str) else self.figure(v) for k, v in values.items()}
        return self.words[key].format(**filled)

    def figure(self, number: float, form: str | None = None) -> str:
        decimal = self.words["decimal"]
        return figure(number, decimal, form) if form else rounded(number, decimal)

    def translated(self, term: Term) -> Term:
        """With the language's own `terms` for functions, axes and values."""

        def word(found: re.Match[str]) -> str:
            return self._terms.get(found[0], found[0])

        def part(one: Any) -> Any:
            if isinstance(one, str):
                return re.sub(r"[a-z]+(_[a-z]+)*", word, one)
            return self.translated(one) if isinstance(one, tuple) else one

        return term[0], *map(part, term[1:])

    def section(self, key: str) -> None:
        self.sections.append(Section(self.say(key), []))

    def heading(self, key: str) -> None:
        self.add(Text(self.say(key), heading=True))

    def tell(self, key: str, **values: str | float) -> None:
        self.add(Text(self.say(key, **values)))

    def add(self, *blocks: Block) -> None:
        self.sections[-1].blocks.extend(blocks)

    def finish(self, kind: str) -> Explanation:
        title, lead = self.say(f"title_{kind}"), self.say(f"lead_{kind}")
        document = Document(title, lead, self.sections, self.say("language"), self.say("decimal"))
        return Explanation(document, self.facts, self.slow_facts)


def _plain(fact: Any) -> Any:
    if isinstance(fact, np.ndarray | np.generic):
        fact = fact.tolist()
    if isinstance(fact, dict):
        return {key: _plain(part) for key, part in fact.items()}
    if isinstance(fact, list | tuple):
        return [_plain(part) for part in fact]
    return None if isinstance(fact, float) and not np.isfinite(fact) else fact  # JSON has no NaN
