"""`compare`: each method learns from four folds and is tested on the fifth, five times over."""

from functools import partial
from typing import Any, Unpack

from numpy.typing import ArrayLike

from tanul.checks import positive, whole
from tanul.comparison import contenders
from tanul.comparison.comparison import Comparison
from tanul.comparison.cross_validation import CrossValidation
from tanul.comparison.folds import Dataset
from tanul.comparison.ranking import Scorer
from tanul.errors import TanulError, warn
from tanul.io.table import ReadingOptions
from tanul.messages import Message, Option
from tanul.model.arguments import Names, check_progress, listed, named, reading_of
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
    group: str | None = None,
    kind: str | None = None,
    lengths: ArrayLike | None = None,
    sequence: str | None = None,
    time: str | None = None,
    seed: int = 0,
    time_limit: float = 300,
    progress: StepProgress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Test every method that fits the data on the same five folds, and rank them.

    Args:
        methods: Only these, by the names that `train` takes.
        time: The column that orders the steps of sequences.
        time_limit: A method is left out once its folds are on course for more seconds than this.
        progress: Called with what is being done, the steps done, and the steps planned.

    The other arguments are as for `train`. The work runs where `joblib.parallel_config` says.
    """
    if time is not None and sequence is None:
        raise TanulError(
            "The folds are dealt at random, so ", Option("time"), " only orders the steps of ",
            "sequences, which ", Option("sequence"), " names.",
        )  # fmt: skip
    options: dict[str, Any] = {
        "target": listed(target), "task": task, "bands": bands, "drop": listed(drop),
        "keep": listed(keep), "keep_case": keep_case, "group": named(group), "kind": kind,
        "lengths": lengths, "sequence": named(sequence), "time": named(time),
        "seed": whole(Option("seed"), seed, 0),
    }  # fmt: skip
    check_progress(progress)
    limit = positive(Option("time_limit"), time_limit)
    dataset = Dataset.read(data, y, Choices(**options, test=False), reading_of(reading))
    schema, groups = dataset.whole.schema, dataset.groups()
    chosen, folds = contenders.chosen(listed(methods), schema), dataset.folds(groups)
    warn(dataset.whole.notes, stacklevel=3)

    validation = CrossValidation(dataset, folds, limit)
    validation.run(chosen, progress)
    skipped, notes = validation.skipped, [*validation.notes.values()]
    if not (predictions := validation.predictions()):
        reasons = (Message(f"\n{name}: ", why) for name, why in skipped.items())
        raise TanulError("No method could be tested.", *reasons)
    scorer = Scorer(schema.target, dataset.whole.truth[folds >= 0], groups[folds >= 0])
    results, retrain = scorer.rank(predictions), partial(train, data, y, **options, **reading)
    return Comparison(results, skipped, notes, folds, predictions, dataset, retrain)
