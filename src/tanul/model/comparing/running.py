"""`compare`: each method learns from four folds and is tested on the fifth, five times over."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from time import perf_counter
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tanul.checks import positive, whole
from tanul.data.bands import Edges
from tanul.data.split import Indices
from tanul.data.table import Reading, ReadingOptions
from tanul.errors import TanulError
from tanul.model import outputs
from tanul.model.comparing import contenders
from tanul.model.comparing.comparison import Comparison
from tanul.model.comparing.folds import Fold, Material
from tanul.model.comparing.ranking import Judge, Trial
from tanul.model.fitting import train
from tanul.model.methods import Method
from tanul.model.model import warn
from tanul.model.preparing import Choices
from tanul.model.rows import Names, listed

TIMED_SAMPLES = 1000
Progress = Callable[[str, int, int], None]


def compare(
    data: object,
    y: object = None,
    *,
    target: Names = (),
    methods: Names = (),
    task: str | None = None,
    bands: Edges | None = None,
    drop: Names = (),
    keep: Names = (),
    keep_case: bool = False,
    group: str | None = None,
    kind: str | None = None,
    lengths: ArrayLike | None = None,
    sequence: str | None = None,
    time: str | None = None,
    seed: int = 0,
    time_limit: float = 300,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Test every method that fits the data on the same five folds, and rank them.

    Args:
        methods: Only these: names that `train` takes, or "boosted-trees".
        time: The column that orders the steps of sequences.
        time_limit: A method is left out once its folds are on course for more seconds than this.
        progress: Called with what is being done, the steps done, and the steps planned.

    The other arguments are as for `train`.
    """
    if time is not None and sequence is None:
        raise TanulError("The folds are dealt at random, so --time only orders a --sequence.")
    options: dict[str, Any] = {
        "target": listed(target), "task": task, "bands": bands, "drop": listed(drop),
        "keep": listed(keep), "keep_case": keep_case, "group": group, "kind": kind,
        "lengths": lengths, "sequence": sequence, "time": time, "seed": whole("seed", seed, 0),
    }  # fmt: skip
    limit = positive("time_limit", time_limit)
    material = Material.read(data, y, Choices(**options, test=False), Reading(**reading))
    schema, groups = material.whole.schema, material.groups()
    entrants, folds = contenders.chosen(listed(methods), schema), material.folds(groups)
    warn(material.whole.notes, stacklevel=3)

    race = Race(material, folds, limit)
    race.run(entrants, progress)
    if not (trials := race.trials()):
        reasons = "".join(f"\n{name}: {why}" for name, why in race.skipped.items())
        raise TanulError(f"No method could be tested.{reasons}")
    judge = Judge(schema.target, material.whole.truth[folds >= 0], groups[folds >= 0])
    retrain = partial(train, data, y, **options, **reading)
    return Comparison(
        judge.rank(trials), race.skipped, [*race.notes.values()], folds, trials, material, retrain
    )


@dataclass
class Race:
    """Keeps what each method said of each fold, and why any dropped out."""

    material: Material
    folds: Indices
    time_limit: float
    laps: dict[str, list[Trial]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # the first of each method

    def run(self, entrants: list[Method], progress: Progress | None) -> None:
        count = int(self.folds.max()) + 1
        for number in range(count):
            training, test = (
                np.flatnonzero(m) for m in (self.folds != number, self.folds == number)
            )
            fold = cache(partial(self.material.fold, training, test))  # the methods share it
            for place, method in enumerate(entrants):
                if method.name in self.skipped:
                    continue
                if progress:
                    done = number * len(entrants) + place
                    progress(f"fold {number + 1}, {method.name}", done, count * len(entrants))
                self._try(method, fold(ensemble=not method.fit), count)

    def _try(self, method: Method, fold: Fold, count: int) -> None:
        started, laps = perf_counter(), self.laps.setdefault(method.name, [])
        try:
            laps.append(self._lap(method, fold))
        except Exception as error:  # whatever stops one method, the others go on
            known = isinstance(error, TanulError)
            self.skipped[method.name] = str(error) if known else f"It failed with {error!r:.300}."
            return
        if len(laps) == 1 and (needed := count * (perf_counter() - started)) > self.time_limit:
            self.skipped[method.name] = (
                f"It would be too slow: about {needed:,.1f} s, and --time-limit is "
                f"{self.time_limit:,g}."
            )

    def _lap(self, method: Method, fold: Fold) -> Trial:
        target, started = fold.ready.schema.target, perf_counter()
        predictor, notes = contenders.learn(method, fold.ready, self.material.choices.seed)
        learning = perf_counter() - started
        answers = outputs.answers(predictor, target, fold.test)
        if not np.isfinite(answers).all():
            raise TanulError("Some of its answers were not finite numbers.")
        if notes:
            self.notes.setdefault(method.name, notes[0])
        # Recall is timed on a second call, when all is compiled and loaded.
        timed, started = fold.test[np.arange(min(len(fold.test), TIMED_SAMPLES))], perf_counter()
        outputs.answers(predictor, target, timed)
        return Trial(answers, learning, (perf_counter() - started) * 1000 / len(timed))

    def trials(self) -> dict[str, Trial]:
        """The folds joined, with the samples in their own order."""
        order = np.argsort(np.argsort(self.folds[self.folds >= 0], kind="stable"))
        return {
            name: Trial(
                np.concatenate([lap.answers for lap in laps])[order],
                float(np.median([lap.learning for lap in laps])),
                float(np.median([lap.recall for lap in laps])),
            )
            for name, laps in self.laps.items()
            if name not in self.skipped
        }
