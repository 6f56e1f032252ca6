"""Which methods are compared, and how each learns a fold."""

from dataclasses import replace

import numpy as np

from tanul.checks import one_of
from tanul.errors import TanulError
from tanul.inspection.predictors import Predictor
from tanul.messages import Message
from tanul.model.fitting import learners
from tanul.model.fitting.request import Request
from tanul.model.fitting.trainer import Trainer
from tanul.model.methods import CONTENDERS, Method
from tanul.model.preparing import Prepared
from tanul.model.schemas.base import Schema

MOST_DISTANCE_WORK = 3e12  # rows² × inputs: some minutes


def chosen(names: list[str], schema: Schema) -> list[Method]:
    """Those that were named, or else all that fit the data."""
    named = {(one := one_of("method", name, CONTENDERS)).name: one for name in names}
    for method in named.values():
        method.check(schema)
    task, kind = schema.target.task, schema.data_kind
    return [m for m in (named or CONTENDERS).values() if task in m.tasks and kind in m.kinds]


def learn(method: Method, ready: Prepared, seed: int) -> tuple[Predictor, list[Message]]:
    """Fit to all the prepared samples. Also gives what the user should hear of that."""
    if (
        method.name == "neighbours"
        and len(ready.samples) * ready.samples.x.size > MOST_DISTANCE_WORK
    ):
        raise TanulError(f"It would be too slow to search {len(ready.samples):,} rows for each.")
    ready = replace(ready, notes=[])
    trainer = Trainer(ready, Request(method=method, seed=seed))
    fitted = learners.fit(trainer, np.arange(len(ready.samples)))
    if fitted is None or trainer.interrupted:  # a network that was cut short would rank unfairly
        raise KeyboardInterrupt
    return fitted.predictor, ready.notes
