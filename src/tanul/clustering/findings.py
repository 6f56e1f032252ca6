"""What `cluster` found, as data and in words."""

from dataclasses import dataclass

from tanul.clustering.methods import METHODS
from tanul.clustering.profiles import Profile
from tanul.messages import Message, counted
from tanul.report.blocks import Table, Text
from tanul.report.figures import printable
from tanul.storage.records import record

MOST_COLUMNS = 24


@record("method sizes silhouette tried columns left_out notes")
@dataclass(frozen=True)
class Findings:
    method: str
    sizes: list[int]  # of the groups, the largest first
    silhouette: float
    tried: dict[str, float]  # the method's measure for each number of groups; none if it was told
    columns: list[Profile]  # those that tell the groups apart best come first
    left_out: dict[str, str]
    notes: list[Message]

    def __post_init__(self) -> None:
        if self.method not in METHODS or min(self.sizes, default=0) < 1:
            raise ValueError("the method or a group's size is not valid")
        if any(len(column.typical) != len(self.sizes) + 1 for column in self.columns):
            raise ValueError("the groups and their descriptions differ in number")

    def verdict(self) -> Text:
        method, tried = METHODS[self.method], list(self.tried)
        text = f"{len(self.sizes)} groups in {counted(sum(self.sizes), 'row')}, by {method.title}. "
        if len(tried) > 1:
            text += f"Of {tried[0]} to {tried[-1]} groups, this had the {method.best} "
            text += f"{method.measure}. "
        if self.silhouette > 0.7:
            meaning = "The groups lie well apart"
        elif self.silhouette > 0.25:
            meaning = "The groups touch, and may be only slices of one cloud"
        else:
            meaning = "The groups overlap much, and may be only slices of one cloud"
        return Text(f"{text}{meaning} (silhouette {self.silhouette:.2f}, of at most 1).")

    def table(self) -> Table:
        shown = self.columns[:MOST_COLUMNS]
        caption = "Medians and commonest categories, with the most telling column first"
        caption += f" ({len(shown)} of {len(self.columns):,})" * (len(shown) < len(self.columns))
        names = [f"group {number + 1}" for number in range(len(self.sizes))]
        rows = [["rows", *(f"{size:,}" for size in [*self.sizes, sum(self.sizes)])]]
        rows += [[printable(column.name, 30), *column.cells()] for column in shown]
        return Table(["", *names, "all"], rows, f"{caption}:", words=1)
