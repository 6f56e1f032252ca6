"""`compare`: each method learns from four folds and is tested on the fifth, five times over."""

from functools import partial
from typing import Any, Unpack

from numpy.typing import ArrayLike

from tanul import checks
from tanul.comparison import contenders
from tanul.comparison.comparison import Comparison
from tanul.comparison.cross_validation import CrossValidation
from tanul.comparison.folds import Dataset
from tanul.comparison.ranking import Scorer
from tanul.errors import TanulError, warn
from tanul.inspection.metrics import checked_metric
from tanul.io.table import ReadingOptions
from tanul.messages import Message, Option
from tanul.model.arguments import Names, check_progress, column_or_values, listed, named, reading_of
from tanul.model.fitting.decisions import Aim
from tanul.model.fitting.pipeline import train
from tanul.model.preparing import Choices
from tanul.preprocessing.columns.band import Edges
from tanul.typing import StepProgress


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
    group: str | ArrayLike | None = None,
    independent: bool = False,
    metric: str | None = None,
    positive: object = None,
    kind: str | None = None,
    lengths: ArrayLike | None = None,
    sequence: str | None = None,
    time: str | ArrayLike | None = None,
    seed: int = 0,
    time_limit: float = 300,
    progress: StepProgress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Test every method that fits the data on the same five folds, and rank them.

    Args:
        methods: Only these, by the names that `train` takes.
        metric: What the methods are ranked by. By default the RMSE, the share of wrong classes,
            or the AUC if a class is rare.
        time_limit: A method is left out once its folds are on course for more seconds than this.
        progress: Called with what is being done, the steps done, and the steps planned.

    The other arguments are as for `train`. The work runs where `joblib.parallel_config` says.
    """
    options: dict[str, Any] = {
        "target": listed(target), "task": task, "bands": bands, "drop": listed(drop),
        "keep": listed(keep), "keep_case": keep_case, "independent": independent, "kind": kind,
        "lengths": lengths, "sequence": named(sequence),
        "seed": checks.whole(Option("seed"), seed, 0),
    }  # fmt: skip
    check_progress(progress)
    limit = checks.positive(Option("time_limit"), time_limit)
    (by, named_groups), (clock, times) = column_or_values(group, data), column_or_values(time, data)
    choices = Choices(**options, group=by, groups=named_groups, time=clock, times=times, test=False)
    dataset = Dataset.read(data, y, choices, reading_of(reading))
    schema, groups = dataset.whole.schema, dataset.whole.structure.groups
    known = Aim(metric, positive).applied(schema.target)
    chosen, folds = contenders.chosen(listed(methods), schema), dataset.folds(groups)
    warn(dataset.whole.notes, stacklevel=3)

    validation = CrossValidation(dataset, folds, limit)
    validation.run(chosen, progress)
    skipped, notes = validation.skipped, [*validation.notes.values()]
    if not (predictions := validation.predictions()):
        reasons = (Message(f"\n{name}: ", why) for name, why in skipped.items())
        raise TanulError("No method could be tested.", *reasons)
    tested, key = folds >= 0, checked_metric(metric, known)
    results = Scorer(known, dataset.whole.truth[tested], groups[tested], key).rank(predictions)
    options.update(group=group, time=time, metric=metric, positive=positive)
    retrain = partial(train, data, y, **options, **reading)
    return Comparison(results, skipped, notes, folds, predictions, dataset, retrain, key)
