"""A trained network, or the rule of another method, together with the way its rows are read."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul import export, storage
from tanul.classic.markov import Chains
from tanul.classic.rule import Rule
from tanul.errors import TanulError, warn, warn_of_contents
from tanul.export import Footprint
from tanul.inspection.held_out import HeldOut
from tanul.inspection.importance import permutation_importance
from tanul.inspection.metrics import note_unknown_classes, unwrapped
from tanul.inspection.predictors import Predictor, decide, has_probabilities
from tanul.io.table import Reading, ReadingOptions
from tanul.messages import Option, quoted
from tanul.model import forecast_page, future, intervals, methods, outputs, page, reasons
from tanul.model.adapting import Adapted, Learner
from tanul.model.arguments import reading_of
from tanul.model.backtest import Backtest
from tanul.model.drift import drift
from tanul.model.rows import file_names, labelled, samples_of
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.forecast import ForecastSchema, HorizonSchema
from tanul.model.schemas.table import TableSchema
from tanul.model.summary import Summary, summarise
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes
from tanul.report.blocks import Document
from tanul.report.page import save_page, write_page
from tanul.storage.records import TABLE, from_record, to_record
from tanul.training import History
from tanul.typing import Floats, Indices


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` returns. It reads new data in the forms that it was trained on."""

    predictor: Predictor
    schema: Schema
    run: Run
    held_out: HeldOut | None = None  # some of the user's data, so neither saved nor pickled
    method: str = "network"
    adapted: Adapted = field(default_factory=Adapted)  # how many samples `partial_fit` was given
    every_row: tuple[HeldOut, int] | None = None  # all that were held out, and of how many
    backtest: Backtest | None = None  # of a forecaster

    @classmethod
    def restore(
        cls,
        description: dict[str, Any],
        arrays: dict[str, NDArray[Any]],
        backend: str = "native",
        threads: int | None = None,
    ) -> Model:
        """Rebuild what `save` wrote, checking every part of it."""
        tables = {name: arrays.pop(name) for name in [*arrays] if name.startswith(TABLE)}
        with storage.reading("The file does not describe a valid model"):
            schema: Schema = from_record(Schema, description["schema"], tables=tables)
            run = from_record(Run, description["run"])
            run.check_fits(schema.target.width, schema.shape[-1])
            if "method" in description:
                method, rule = methods.restore_rule(description["method"], arrays, schema)
                return cls(rule, schema, run, method=method)
            state, adapted = description["network"], from_record(Adapted, description["adapted"])
        network = Network.from_state(state, arrays, backend=backend, threads=threads)
        outputs.check_fits(network, schema)
        if isinstance(schema, HorizonSchema):
            future.check_fits(network, schema, run)
        return cls(network, schema, run, adapted=adapted)

    @property
    def network(self) -> Network:
        """The `Network` inside. It takes encoded rows, and gives scaled answers."""
        return self._network_or_refuse(
            "has no network to explain or use. Its summary and its report show what it learned."
        )

    def _network_or_refuse(self, why: str) -> Network:
        if not isinstance(self.predictor, Network):
            raise TanulError(f"The method {self.method!r} {why}")
        return self.predictor

    @property
    def has_probabilities(self) -> bool:
        """Whether `predict_proba` works."""
        return self.schema.has_classes and has_probabilities(self.predictor)

    def __getstate__(self) -> dict[str, Any]:
        run = replace(self.run, notes=[note.unquoted() for note in self.run.notes])
        state = {one.name: getattr(self, one.name) for one in fields(self)}
        return state | {"held_out": None, "every_row": None, "backtest": None, "run": run}

    @property
    def test_rows(self) -> Indices:
        """Which of the rows that `train` was given its error was measured on."""
        return self.held_out.rows if self.held_out else np.zeros(0, np.int64)

    def __repr__(self) -> str:
        return f"<Model: {self.task} of {quoted(self.schema.target_names)}>"

    @property
    def history(self) -> History:
        """The learning curves. They are not saved."""
        return outputs.history(self.predictor)

    @property
    def task(self) -> str:
        """Either "regression" or "classification"."""
        return self.schema.target.task

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        if not isinstance(self.schema.target, Classes):
            raise AttributeError("A regression model has no classes.")
        return np.array(self.schema.target.labels)

    def predict(
        self, rows: object, *, lengths: ArrayLike | None = None, **reading: Unpack[ReadingOptions]
    ) -> NDArray[Any]:
        """One label or float64 for each sample. Several targets give shape (samples, targets)."""
        return self.decide(self._answers(rows, reading, lengths))

    def predict_proba(
        self, rows: object, *, lengths: ArrayLike | None = None, **reading: Unpack[ReadingOptions]
    ) -> Floats:
        """The probability of each class, of shape (samples, classes)."""
        self.check_classes()
        return self._answers(rows, reading, lengths)

    def paths(
        self, rows: object, *, lengths: ArrayLike | None = None, **reading: Unpack[ReadingOptions]
    ) -> list[Indices]:
        """Each sequence's likeliest hidden states, in the model of its predicted class."""
        if not isinstance(self.predictor, Chains):
            raise TanulError(f"Paths of states are for the method 'hmm', not {self.method!r}.")
        samples, table = self.schema.read(rows, reading_of(reading), lengths)
        warn(table.notes, stacklevel=3)
        return self.predictor.paths(samples)

    def predict_interval(
        self,
        rows: object,
        coverage: float = 0.9,
        *,
        lengths: ArrayLike | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Floats:
        """Limits that hold this share of true values: (samples, 2), or (samples, targets, 2)."""
        samples = self._samples(rows, reading, lengths, stacklevel=4)
        limits = self.limits(samples, self.answer_samples(samples), coverage)
        return limits[:, 0] if limits.shape[1] == 1 else limits

    def limits(self, samples: Samples, answers: Floats, coverage: float) -> Floats:
        """The intervals around what `answer_samples` gave: (samples, targets, 2)."""
        if self.schema.has_classes:
            raise TanulError("Intervals are for regression. For classes, ask for probabilities.")
        if isinstance(self.schema, HorizonSchema):
            numbers = future.with_limits(self.network, self.schema, self.run, samples, coverage)
            return numbers[1:, :, -1].T[:, None]
        return intervals.limits(self.schema, self.run, self.predictor, samples, answers, coverage)

    def forecast(
        self, rows: object, coverage: float = 0.9, **reading: Unpack[ReadingOptions]
    ) -> pl.DataFrame:
        """The steps after each series' last value: series, time, prediction, lower and upper."""
        if not isinstance(schema := self.schema, HorizonSchema):
            what = "one distance" if isinstance(schema, ForecastSchema) else "no forecast"
            raise TanulError(
                f"This model gives {what}: use predict. For a whole horizon, train the default "
                "model with ", Option("forecast"), ".",
            )  # fmt: skip
        series = schema.read_series(rows, reading_of(reading))
        found = future.future(self.network, schema, self.run, series, coverage)
        warn(series.table.notes, stacklevel=3)
        return found

    def contributions(
        self, rows: object, *, of: object = None, **reading: Unpack[ReadingOptions]
    ) -> pl.DataFrame:
        """How much each column moved each row's answer. With "base", a row sums to that answer.

        It is in the target's units, or in the log-odds of a class. `of` names the target or class:
        by default the first target, the positive class of two, or each row's likeliest of more.
        """
        return self.explain_samples(self._samples(rows, reading, None, stacklevel=4), of)

    def explain_samples(self, samples: Samples, of: object = None) -> pl.DataFrame:
        if self.schema.has_classes:
            self.check_classes()
        return reasons.contributions(self.schema, self.run, self.answer_samples, samples, of)

    def held_out_predictions(self, probabilities: bool = False) -> NDArray[Any]:
        """For each row that `train` was given, the answer of those members that never saw it.

        It has the form of `predict`, or of `predict_proba`. A row that none held out gets NaN, or
        None for a label.
        """
        if self.every_row is None:
            raise TanulError("A saved model keeps no rows, and so no predictions for them.")
        if probabilities:
            self.check_classes()
        rows, count = self.every_row
        found = rows.predicted if len(rows.truth) else np.zeros((0, self.schema.target.width))
        found = found if probabilities else self.decide(found)
        is_label = self.schema.has_classes and not probabilities
        kind = found.dtype if len(found) == count or not is_label else np.dtype(object)
        every = np.full((count, *found.shape[1:]), None if kind.kind in "Of" else found[0], kind)
        every[rows.rows] = found
        return every

    def evaluate(
        self,
        rows: object,
        y: object = None,
        *,
        lengths: ArrayLike | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> dict[str, Any]:
        """Errors on data that hold the target, or on x and y. Several targets give a dict each."""
        return unwrapped(self._given_rows(rows, y, reading_of(reading), lengths).scores())

    def partial_fit(
        self,
        rows: object,
        y: object = None,
        *,
        sample_weight: ArrayLike | None = None,
        learning_rate: float | None = None,
        lengths: ArrayLike | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Model:
        """Learn from new samples, one step for each, in order. They are given as for `evaluate`.

        The scaling and the categories stay those of training. A sample with no usable target, or
        with an unreadable or absurd number, changes nothing and is counted in a warning. A
        `learning_rate` holds for later calls too.
        """
        batch = self.learner.read(rows, y, reading, lengths)
        self.learner.learn(batch, sample_weight, learning_rate)
        if batch.notes:
            warn(batch.notes, stacklevel=3)
        return self

    @cached_property
    def learner(self) -> Learner:
        """What `partial_fit` reads and learns with."""
        network = self._network_or_refuse(
            "cannot learn row by row; only a network can. Train it again on all rows."
        )
        return Learner(network, self.schema, self.run, self.adapted)

    def importance(
        self, rows: object = None, y: object = None, **reading: Unpack[ReadingOptions]
    ) -> dict[str, float]:
        """How much the RMSE or log loss rises when each column is shuffled, the largest first.

        It is measured on the rows held out in training, or on `rows`, given as for `evaluate`.
        """
        if not isinstance(self.schema, TableSchema):
            raise TanulError("Importance is for tables in which each row is a sample.")
        tested = self._rows_to_inspect(rows, y, reading_of(reading))
        return permutation_importance(tested, page.column_features(self.schema))

    def report(
        self,
        path: str | os.PathLike[str],
        rows: object = None,
        y: object = None,
        *,
        lengths: ArrayLike | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> None:
        """Write one HTML page on how the model does, on the held-out rows or on `rows`."""
        if isinstance(schema := self.schema, HorizonSchema):
            kept = None if rows is not None or self.adapted.learned else self.backtest
            backtest = kept or self._backtest_on(schema, rows, reading)
            own = self.network, self.run, self._summary(), backtest, kept is None
            return save_page(forecast_page.document(*own), path)
        tested = self._rows_to_inspect(rows, y, reading_of(reading), lengths)
        parts = self.schema, self.run, self.history, self._summary()
        return save_page(
            page.document(*parts, tested, self.explain_samples, rows is not None), path
        )

    def _backtest_on(
        self, schema: HorizonSchema, rows: object, reading: ReadingOptions
    ) -> Backtest:
        if rows is None:
            raise TanulError("This model was saved or has adapted since its test. Give rows.")
        series = schema.read_series(rows, reading_of(reading))
        warn(series.table.notes, stacklevel=4)
        return Backtest.of_given(schema, series, self.network)

    def _rows_to_inspect(
        self, rows: object, y: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> HeldOut:
        if rows is not None:
            return self._given_rows(rows, y, reading, lengths, stacklevel=5)
        if y is not None or lengths is not None:
            raise TanulError("y and lengths belong to rows, but no rows were given.")
        if self.adapted.learned:
            raise TanulError("This model has adapted since its test. Give rows with the target.")
        if self.held_out is None:
            why = "a saved model keeps none" if self.run.test_rows else "there were too few"
            raise TanulError(f"This model has no held-out rows ({why}). Give rows with the target.")
        return self.held_out

    def _given_rows(
        self, rows: object, y: object, reading: Reading, lengths: ArrayLike | None,
        stacklevel: int = 4,
    ) -> HeldOut:  # fmt: skip
        """The user's rows, to measure the model on as on those that training held out."""
        samples, values, indices, table = labelled(self.schema, rows, y, reading, lengths)
        target, members = self.schema.target, [(self.predictor, np.arange(len(indices)))]
        warn(table.notes + note_unknown_classes(target, values), stacklevel)
        truth, names = target.truth(values), file_names(table)
        return HeldOut(target, indices, samples, truth, members, outputs.answers, names)

    def _answers(self, rows: object, reading: ReadingOptions, lengths: ArrayLike | None) -> Floats:
        return self.answer_samples(self._samples(rows, reading, lengths, stacklevel=5))

    def _samples(
        self, rows: object, reading: ReadingOptions, lengths: ArrayLike | None, stacklevel: int
    ) -> Samples:
        self.schema.check_answers_rows()
        samples, notes = samples_of(self.schema, rows, reading, lengths)
        if notes:
            warn(notes, stacklevel)
        return samples

    def answer_samples(self, samples: Samples) -> Floats:
        """Each sample's quantities or probabilities."""
        return outputs.answers(self.predictor, self.schema.target, samples)

    def decide(self, answers: Floats) -> NDArray[Any]:
        """The predictions for what `answer_samples` gave. An unclassified sample gets None."""
        if self.schema.has_classes:
            classes = decide(self.predictor, answers, self.schema.target)
            if isinstance(self.predictor, Network) or (classes >= 0).all():
                return np.asarray(self._labels[classes])
            return np.asarray(np.array([*self._labels.tolist(), None])[classes])
        return answers[:, 0] if answers.shape[1] == 1 else answers

    @cached_property
    def _labels(self) -> NDArray[Any]:
        return self.classes_

    def check_classes(self) -> None:
        """Refuse, with the reason, unless the model gives probabilities."""
        if not self.schema.has_classes:
            raise TanulError("Probabilities are for classification, but this is a regression.")
        if not self.has_probabilities:
            raise TanulError(f"The method {self.method!r} gives classes, but no probabilities.")

    def summary(self) -> str:
        """What was used and left out, and the error on rows that took no part in training."""
        return self._summary().text()

    def _repr_html_(self) -> str:
        title = f"Predicting {quoted(self.schema.target_names, most=3)}"
        section = self._summary().section(self.run.notes, [])
        return write_page(Document(title, "", [section]), whole=False)

    def _summary(self) -> Summary:
        return summarise(self.schema, self.run, self.predictor, self.adapted)

    def export(
        self, path: str | os.PathLike[str], *, main: bool = False, force: bool = False,
        weights: str | None = None, rows: object = None,
    ) -> Footprint:  # fmt: skip
        """Write the model, with its preprocessing, as ONNX (.onnx) or as C (.c, and its .h).

        `main` adds to the C a program that reads CSV. Without `force`, C replaces only an export.
        `weights` is "float32" or "int8"; the second is the default after `max_size`. The result
        tells the memory needed, and how far bytes moved the answers for `rows`.
        """
        network = self._network_or_refuse("cannot be exported: only networks can.")
        usual = "float32" if self.run.max_size is None else "int8"
        bundle = replace(self.schema.bundle(network), int8=export.is_int8(weights or usual))
        samples = None if rows is None else samples_of(self.schema, rows, {})[0]
        footprint = export.write(bundle, path, main, force)
        warn_of_contents(path, self.schema.private_parts())
        if not bundle.int8:
            return footprint
        samples = samples or (self.held_out.at_most(500).samples if self.held_out else None)
        return replace(footprint, drift=drift(network, bundle, self.schema, self.run, samples))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `tanul.load` reads.

        One whose training was interrupted never replaces a finished one.
        """
        if self.run.interrupted and _is_finished_model(earlier := Path(path).expanduser()):
            self.save(other := storage.unused_name(earlier, "unfinished"))
            raise TanulError(f"{path} was left as it is. The unfinished model is in {other}.")
        tables: dict[str, NDArray[Any]] = {}
        description = {"schema": to_record(self.schema, tables=tables), "run": to_record(self.run)}
        if isinstance(self.predictor, Network):
            description["network"], arrays = self.predictor.state()
            description["adapted"] = to_record(self.adapted)
        else:
            arrays = {}
            description["method"] = {"name": self.method, "rule": to_record(self.predictor, arrays)}
        storage.write_file(path, "model", description, arrays | tables)
        warn_of_contents(path, self._private_parts())

    def _private_parts(self) -> list[str]:
        rule, target = self.predictor, self.schema.target
        if isinstance(rule, Rule) and rule.holds:
            return [rule.holds]
        has_lone_row = (
            isinstance(target, Classes) and min(target.shares) * self.run.training_rows < 1.5
        )
        lone = ["the row of a class that has only one"] * (has_lone_row and hasattr(rule, "means"))
        return self.schema.private_parts() + lone


def _is_finished_model(path: Path) -> bool:
    with suppress(TanulError, LookupError, TypeError):
        return not storage.read_file(path)[1]["run"]["interrupted"]
    return False
