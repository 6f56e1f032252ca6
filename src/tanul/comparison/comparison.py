"""The result of `compare`."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from tanul.comparison import page
from tanul.comparison.folds import Dataset
from tanul.comparison.ranking import OutOfFold, Result
from tanul.comparison.summary import ranking, verdict
from tanul.errors import TanulError
from tanul.messages import Message, counted, quoted
from tanul.model.model import Model
from tanul.report.blocks import Document, Item, Section, Text, what_next
from tanul.report.page import save_page, write_page
from tanul.report.text import write_items
from tanul.typing import Indices


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns."""

    results: list[Result]  # the lowest error first, with guessing among them
    skipped: dict[str, str]  # methods, each with the reason
    notes: list[Message]
    folds: Indices  # of each sample that has a target, or −1 if it was never tested
    predictions: dict[str, OutOfFold]
    data: Dataset
    retrain: Callable[..., Model]
    metric: str  # that the errors are of

    def __repr__(self) -> str:
        return f"<Comparison: {verdict(self.results)}>"

    def _repr_html_(self) -> str:
        sections = [Section("Ranking", [*self._ranking()])]
        return write_page(Document(page.TITLE, self._heading(), sections), whole=False)

    @property
    def winner(self) -> str | None:
        """Of the methods that clearly beat guessing, the one with the lowest error."""
        return next((result.method for result in self.results if result.beats_guessing), None)

    def train_best(self) -> Model:
        """Train the winner on all the data, as `train` does."""
        if self.winner is None:
            raise TanulError(
                "No method is clearly better than guessing, so none was saved. "
                "To have a model anyway, train one."
            )
        return self.retrain(method=self.winner)

    def save(self, path: str | os.PathLike[str]) -> str:
        """Write `train_best()` to a model file. Returns a sentence on which method that is."""
        self.train_best().save(path)
        return self.about_best()

    def about_best(self) -> str:
        return f"The model is {self.winner}, trained again on all the data."

    def summary(self, width: int = 100) -> str:
        """The ranked table, and whether the lead at its top is more than noise."""
        return write_items([Text(self._heading()), *self._ranking()], width)

    def to_dict(self) -> dict[str, Any]:
        """The summary as data."""
        return {
            "task": self.data.whole.schema.target.task,
            "tested": int((self.folds >= 0).sum()),
            "metric": self.metric,
            "winner": self.winner,
            "verdict": verdict(self.results),
            "results": [asdict(result) for result in self.results],
            "skipped": self.skipped,
            "notes": self.data.whole.notes + self.notes,
        }

    def report(self, path: str | os.PathLike[str], next_step: str = "") -> None:
        """Write one HTML page with the ranking, each method's mistakes, and decision regions.

        It ends with the `next_step`, which is by default the Python that saves the winner.
        """
        methods = [result.method for result in self.results if result.method in self.predictions]
        ranked = {method: self.predictions[method].answers for method in methods}
        truth = self.data.whole.truth[self.folds >= 0]
        document = page.document(self._heading(), self._ranking(), ranked, truth, self.data)
        if self.winner:
            code = next_step or 'comparison.save("best.tanul")'
            document.sections.append(
                what_next(f"Train {self.winner} on all rows, and save it:", code)
            )
        else:
            advice = Text("No method beats guessing. Look for more rows, or for other columns.")
            document.sections.append(Section("What next", [advice]))
        save_page(document, path)

    def _heading(self) -> str:
        schema, folds = self.data.whole.schema, self.folds.max() + 1
        count = counted(int((self.folds >= 0).sum()), schema.sample)
        how = f"in {folds} folds" + (
            f", as {new}" if (new := self.data.whole.structure.new) else ""
        )
        return f"Predicting {quoted(schema.target_names, most=3)} for {count}, {how}."

    def _ranking(self) -> list[Item]:
        items = ranking(self.data.whole.schema, self.results, self.skipped, self.metric)
        return [*items, *map(Text, self.notes)]
