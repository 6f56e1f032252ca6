"""All that a model knows besides its network. It is saved as JSON."""

from dataclasses import dataclass

from tanul.data.inputs import Input
from tanul.data.targets import Target

Scores = dict[str, float | int]
MEASURES = [("rmse", "mae"), ("accuracy", "log_loss")]


@dataclass(frozen=True)
class Schema:
    """How rows become the network's inputs, and its outputs become answers."""

    columns: list[str]  # all but the targets, in order: what an array's positions mean
    inputs: list[Input]
    target: Target

    def __post_init__(self) -> None:
        if not self.inputs or len(set(self.names)) != len(self.names):
            raise ValueError("inputs are missing or repeated")

    @property
    def input_names(self) -> list[str]:
        return [one.column.name for one in self.inputs]

    @property
    def target_names(self) -> list[str]:
        return [column.name for column in self.target.columns]

    @property
    def names(self) -> list[str]:
        return self.input_names + self.target_names

    @property
    def width(self) -> int:
        return sum(one.encoder.width for one in self.inputs)


@dataclass(frozen=True)
class Run:
    """What happened in training."""

    training_rows: int
    validation_rows: int
    test_rows: int
    left_out: dict[str, str]  # columns, each with the reason
    epochs: int
    kept_epoch: int
    interrupted: bool
    scores: dict[str, Scores]  # for each target, on the test rows
    notes: list[str]

    def __post_init__(self) -> None:
        complete = [{"rows", *names, *(f"baseline_{n}" for n in names)} for names in MEASURES]
        if any(set(scores) not in complete for scores in self.scores.values()):
            raise ValueError("the test scores are incomplete")
