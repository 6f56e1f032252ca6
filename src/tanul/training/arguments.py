"""Turns the arguments of `Network.fit` into checked settings, examples and callbacks."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np

from tanul.backends.base import Backend
from tanul.checks import number, whole
from tanul.errors import TanulError
from tanul.layers.losses import Loss
from tanul.preprocessing.weights import ClassWeight, class_weights
from tanul.runtime.examples import Examples, Rows
from tanul.runtime.validation import checked_choice, checked_examples, class_counts
from tanul.training.callbacks import Watch
from tanul.training.checkpoints import Checkpoint, SaveProgress, Store
from tanul.training.data_parallel import check_same_fit
from tanul.training.facts import facts_of_fit
from tanul.training.fit import Callback, FitSettings, History
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import Ranks, on_all_ranks
from tanul.training.solvers import Solver
from tanul.training.state import TrainingState

_EPOCHS_UNTIL_FLAT = 1_000_000


def fit_settings(
    loss: Loss, optimizer: Optimizer | Solver, epochs: int | None, batch_size: int | None,
    shuffle: bool, watch_every: int, patience: int | None, until_flat: bool,
) -> FitSettings:  # fmt: skip
    usual = optimizer.usual_epochs if isinstance(optimizer, Solver) else 1
    usual = _EPOCHS_UNTIL_FLAT if until_flat else usual
    return FitSettings(
        loss,
        optimizer,
        usual if epochs is None else whole("epochs", epochs, least=0),
        None if batch_size is None else whole("batch_size", batch_size),
        shuffle,
        whole("watch_every", watch_every),
        None if patience is None else whole("patience", patience),
        until_flat,
    )


def check_resumable(optimizer: Optimizer | Solver, restarts: int, distributed: bool) -> None:
    """Checkpoints and ranks need a fit that can stop and go on after any step."""
    option = "distributed" if distributed else "checkpoint"
    if not isinstance(optimizer, Optimizer):
        name = type(optimizer).__name__
        raise TanulError(f"{name} does not work with {option}=. Use Adam or SGD.")
    if whole("restarts", restarts) > 1:
        raise TanulError(f"restarts does not work with {option}=. Fit each seed in turn.")


def training_rows(
    state: TrainingState, settings: FitSettings, given: Rows, chosen: Any, is_shard: bool
) -> Examples:
    """A rank's shard may be empty."""
    if is_shard and (_is_empty(given.x) or _is_empty(chosen)):
        return Examples.none()
    blocks = settings.batch_size is not None and isinstance(settings.optimizer, Optimizer)
    examples = checked_examples(state.network, state.backend, settings.loss, given, blocks)
    return examples if chosen is None else checked_choice(examples, chosen, state.backend)


def weighted(
    state: TrainingState, loss: Loss, examples: Examples, class_weight: ClassWeight, ranks: Ranks
) -> Examples:
    """Classes are balanced by their counts on all ranks together."""
    if len({repr(theirs) for theirs in ranks.gather(class_weight)}) > 1:
        raise on_all_ranks(TanulError("The ranks were not given the same class_weight."))
    if class_weight is None:
        return examples
    with ranks.checking():
        counts = class_counts(examples, state.network, loss, state.backend)
    if not (counts := ranks.sum(counts)).any():
        return examples
    with ranks.checking():
        by_class = class_weights(class_weight, range(len(counts)), counts)
    return examples.with_class_weights(by_class, state.backend) if examples.rows else examples


def last_rows_apart(
    examples: Examples, share: float, backend: Backend
) -> tuple[Examples, Examples]:
    """As Keras's `validation_split` does, but an empty part is a mistake."""
    first = int(examples.rows * (1 - number("validation", share, below=1)))
    if not 0 < first < examples.rows:
        raise TanulError(f"validation={share} of {examples.rows:,} rows leaves one part empty.")
    rows = np.arange(examples.rows)
    if examples.chosen is not None:
        rows = examples.chosen if examples.on_disk else backend.to_numpy(examples.chosen)
    return examples.only(rows[:first], backend), examples.only(rows[first:], backend)


def validation_rows(
    state: TrainingState, settings: FitSettings, given: Any, is_shard: bool, ranks: Ranks
) -> Examples | None:
    """If any rank has some, the others get none to add."""
    own = Examples.none()
    with ranks.checking():
        if given is not None and not (isinstance(given, tuple | list) and 2 <= len(given) <= 4):
            raise TanulError(
                "validation must be a share, or (x, y), then optionally weights and lengths."
            )
        if given is not None and not (is_shard and _is_empty(given[0])):
            try:
                rows = Rows(*given)
                own = checked_examples(state.network, state.backend, settings.loss, rows, True)
            except TanulError as error:
                raise TanulError("In validation, ", error.message) from None
    if any(ranks.gather(own.rows)):
        return own
    if any(ranks.gather(given is not None or settings.patience)):
        need = "patience needs rows to watch: give validation=(x, y)."
        raise on_all_ranks(TanulError("No rank has validation rows." if is_shard else need))
    return None


def callbacks(
    state: TrainingState, examples: Examples, validation: Examples | None, settings: FitSettings,
    function: Callable[[History], object] | None, store: str | PathLike[str] | Store | None,
    seconds: float, ranks: Ranks,
) -> list[Callback]:  # fmt: skip
    """For `callback=` and `checkpoint=`. Every rank gets the same ones."""
    with ranks.checking():
        if function is not None and not callable(function):
            raise TanulError(f"callback must be a function of the history, not {function!r}.")
        seconds = number("checkpoint_every", seconds)
    if ranks.size > 1:
        check_same_fit(state, examples, settings, store is not None, ranks)
    chosen: list[Callback] = []
    if store is not None:
        checkpoint = Checkpoint(store, ranks)
        checkpoint.claim(facts_of_fit(state, examples, validation, settings, ranks))
        chosen.append(SaveProgress(checkpoint, "fit", seconds))
    return [*chosen, Watch(function)] if any(ranks.gather(function is not None)) else chosen


def _is_empty(given: Any) -> bool:
    return isinstance(given, np.ndarray | list | tuple | range) and (
        given.shape[:1] == (0,) if isinstance(given, np.ndarray) else not given
    )
