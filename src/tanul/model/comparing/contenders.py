"""The methods that are compared: those of `train`, and gradient-boosted trees."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from tanul.checks import one_of
from tanul.classic.rule import Examples, Rule
from tanul.data.samples import Samples
from tanul.data.scaling import Floats
from tanul.errors import TanulError
from tanul.model import methods
from tanul.model.description import Schema
from tanul.model.fitting.trainers import EnsembleTrainer, NetworkTrainer, RuleTrainer, Trainer
from tanul.model.outputs import Predictor
from tanul.model.preparing import Prepared

MOST_DISTANCE_WORK = 3e12  # rows² × inputs: some minutes


@dataclass(frozen=True, eq=False)
class Trees(Rule):
    """Unlike other rules it holds scikit-learn's objects, and so cannot go into a model file."""

    boosters: list[Any]  # one for the classes, or one for each quantity

    axes: ClassVar = {}

    def _room_for_one(self) -> int:
        return 1

    def _answer(self, samples: Samples) -> Floats:
        each = (getattr(one, "predict_proba", one.predict)(samples.x) for one in self.boosters)
        return np.column_stack([*each])

    def about(self) -> str:
        return "gradient-boosted trees"


def fit_trees(data: Examples) -> Trees:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if data.labels else HistGradientBoostingRegressor
    # Its leaves of 20 rows would leave a small table no room to split.
    settings = {"min_samples_leaf": int(np.clip(len(data.x) // 20, 1, 20))}
    settings["random_state"] = data.seed % 2**32
    if data.labels and np.bincount(data.y).min() < 2:
        settings["early_stopping"] = False  # which must hold out some of each class
    return Trees([kind(**settings).fit(data.x, y) for y in data.y.reshape(len(data.x), -1).T])


TREES = methods.Method("boosted-trees", methods.CLASSES + methods.NUMBERS, ("table",), fit_trees)
CONTENDERS = {**methods.METHODS, TREES.name: TREES}


def chosen(names: list[str], schema: Schema) -> list[methods.Method]:
    """Those that were named, or else all that fit the data."""
    named = {(one := one_of("method", name, CONTENDERS)).name: one for name in names}
    for method in named.values():
        method.check(schema)
    task, kind = schema.target.task, schema.data_kind
    return [m for m in (named or CONTENDERS).values() if task in m.tasks and kind in m.kinds]


def learn(method: methods.Method, ready: Prepared, seed: int) -> tuple[Predictor, list[str]]:
    """Fit to all the prepared samples. Also gives what the user should hear of that."""
    if (
        method.name == "neighbours"
        and len(ready.samples) * ready.samples.x.size > MOST_DISTANCE_WORK
    ):
        raise TanulError(f"It would be too slow to search {len(ready.samples):,} rows for each.")
    ready = replace(ready, notes=[])
    common = ready, None, seed, None, None, None, None
    if method.fit:
        trainer: Trainer = RuleTrainer(*common, method, {})
    elif ready.slices is not None:
        trainer = EnsembleTrainer(*common, "normal", search=0)
    else:
        trainer = NetworkTrainer(*common, None)
    fitted = trainer.fit(np.arange(len(ready.samples)), None)
    if fitted.interrupted:  # a network that was cut short would be judged unfairly
        raise KeyboardInterrupt
    return fitted.predictor, ready.notes
