"""What happened in training, as a model remembers it."""

from dataclasses import dataclass

from tanul.inspection.metrics import Scores
from tanul.messages import Message
from tanul.storage.records import record

MEASURES = [("rmse", "mae"), ("accuracy", "log_loss"), ("accuracy",)]


@record(
    "training_rows validation_rows test_rows refit_rows members cross_validated batch_size "
    "left_out epochs kept_epoch interrupted scores notes class_weights",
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
    scores: dict[str, Scores]  # for each target, on the test rows
    residuals: list[list[float]]  # for each quantity, the sizes of its errors, in rising order
    notes: list[Message]
    class_weights: list[float]  # that training gave to the classes, or none if all were alike

    def __post_init__(self) -> None:
        complete = [{"rows", *names, *(f"baseline_{n}" for n in names)} for names in MEASURES]
        if any(set(scores) not in complete for scores in self.scores.values()):
            raise ValueError("the test scores are incomplete")
