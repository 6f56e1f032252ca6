"""What happened in training, as a model remembers it."""

from dataclasses import dataclass, field

from tanul.inspection.intervals import Scale
from tanul.inspection.metrics import Scores
from tanul.messages import Message
from tanul.storage.records import record

_NEEDED = [("rmse", "mae"), ("accuracy",)]
_BY_STEP = "rows", "rmse", "mae", "baseline_rmse", "baseline_mae"


@record(
    "training_rows validation_rows test_rows refit_rows members cross_validated batch_size "
    "left_out epochs kept_epoch interrupted scores notes class_weights tests metric scales clock "
    "trees typical steps widths max_size",
    misses="residuals",
)
@dataclass(frozen=True)
class Run:
    """What happened in training."""

    training_rows: int
    validation_rows: int
    test_rows: int
    refit_rows: int  # that the network learned from after the test, or 0 if it is the tested one
    members: int  # of an ensemble, or 0 for a plain network
    cross_validated: bool  # whether the test rows are those that members held out
    batch_size: int
    left_out: dict[str, str]  # columns, each with the reason
    epochs: int
    kept_epoch: int
    interrupted: bool
    scores: dict[str, Scores]  # for each target, in the most cautious of the tests
    notes: list[Message]
    class_weights: list[float]  # that training gave to the classes, or none if all were alike
    # If the rows are not independent: such scores "for a new patient" and so on, the worst first.
    tests: dict[str, dict[str, Scores]] = field(default_factory=dict)
    metric: str = ""  # that the user cares for most
    scales: list[Scale] = field(default_factory=list)  # for each quantity, of its errors
    residuals: list[list[float]] = field(default_factory=list)  # their sizes over those, rising
    clock: int | None = None  # the input that is the time
    trees: int = 0  # boosted ones, beside an ensemble's members
    typical: list[list[float]] = field(default_factory=list)  # made-up inputs, where reasons start
    # Of a forecaster, for each step ahead: its scores, and the factor for its intervals.
    steps: dict[str, list[float]] = field(default_factory=dict)
    widths: list[float] = field(default_factory=list)
    max_size: int | None = None  # in bytes, that its export was made to fit

    def __post_init__(self) -> None:
        for test in (self.scores, *self.tests.values()):
            if test.keys() != self.scores.keys() or not all(map(_is_complete, test.values())):
                raise ValueError("the test scores are incomplete")
        lengths = {len(self.steps.get(key, ())) for key in _BY_STEP}
        if self.steps and (len(lengths) > 1 or 0 in lengths):
            raise ValueError("the backtest's scores are incomplete")

    def check_fits(self, targets: int, inputs: int) -> None:
        used = [k for scale in self.scales for k in scale.inputs] + [self.clock or 0]
        doubts = {len(scale.doubts) for scale in self.scales}
        if len(self.scales) not in (0, targets) or not all(-inputs <= k < inputs for k in used):
            raise ValueError("the intervals do not fit the targets or the inputs")
        if any(len(row) != inputs for row in self.typical):
            raise ValueError("the typical rows do not fit the inputs")
        if len(doubts) > 1 or doubts - {0, inputs} or len(self.class_weights) not in (0, targets):
            raise ValueError("the inputs or the classes differ in number from their weights")


def _is_complete(scores: Scores) -> bool:
    own = {name for name in scores if name != "rows" and not name.startswith("baseline_")}
    is_paired = scores.keys() == {"rows", *own, *(f"baseline_{name}" for name in own)}
    return is_paired and any(own.issuperset(names) for names in _NEEDED)
