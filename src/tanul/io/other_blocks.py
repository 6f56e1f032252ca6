"""What the blocks of one file must agree on, so that they are read as the whole would be."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import tidy
from tanul.messages import Option

Votes = Counter[str]  # for decimal marks, or for orders of day and month


@dataclass
class OtherBlocks:
    """Shared by all blocks. Everything is kept by the name of its column."""

    read_again: Callable[[str], Iterable[pl.Series]] | None  # a pipe cannot be
    votes: dict[str, Votes] = field(default_factory=dict)
    searched: set[str] = field(default_factory=set)
    used: dict[str, str] = field(default_factory=dict)  # on cells that can be read in two ways
    filled: set[str] = field(default_factory=set)
    refusals: dict[str, str] = field(default_factory=dict)  # unless a later block has a value

    def all_votes(
        self, name: str, here: Votes, vote: Callable[[pl.Series], Votes] | None,
        is_settled: Callable[[Votes], bool] = bool,
    ) -> Votes:  # fmt: skip
        """The votes so far. If those settle nothing, `vote` is asked of the whole file."""
        if name in self.searched:
            return self.votes[name] + here if is_settled(here) else self.votes[name]
        votes = self.votes[name] = self.votes.get(name, Counter()) + here
        if not is_settled(votes) and vote and self.read_again:
            self.searched.add(name)
            votes.clear()
            for cells in self.read_again(name):
                votes.update(vote(tidy(cells.unique())))
                if is_settled(votes):
                    break
        return votes

    def keep_to(self, name: str, choice: str | None, matters: bool, option: Option) -> None:
        """Refuse to read a column in another way than its earlier rows were."""
        if choice and self.used.get(name, choice) != choice:
            raise TanulError(
                f"The first rows of column {name!r} were read with {self.used[name]!r}, but later "
                f"ones call for {choice!r}. Say which is right, with ", option, ".",
            )  # fmt: skip
        if choice and matters:
            self.used[name] = choice

    def check_filled(self) -> None:
        for name, refusal in self.refusals.items():
            if name not in self.filled:
                raise TanulError(refusal)
