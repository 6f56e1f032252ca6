"""Network: layers with weights, that can learn and recall."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy as shallow_copy
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.backends import choose_backend
from tanul.checks import number, whole
from tanul.errors import TanulError
from tanul.layers.architecture import Architecture, trace
from tanul.layers.layer import Layer
from tanul.layers.losses import Loss, find_loss
from tanul.program.axes import count
from tanul.training.adapting import Adapter
from tanul.training.arguments import training_rows, validation_rows, weighted_over_ranks
from tanul.training.brute_force import BruteForce
from tanul.training.epochs import Callback, Fit, History
from tanul.training.examples import LARGEST, ClassWeight, Examples, checked_examples
from tanul.training.habits import Habits, read_habits, write_habits
from tanul.training.machine import Machine
from tanul.training.optimizers import Adam, Optimizer
from tanul.training.ranks import checking, ending_together, world
from tanul.training.recall import Recall, Stream
from tanul.training.restarts import run, run_from_each
from tanul.training.solvers import Solver

if TYPE_CHECKING:
    from tanul.training.checkpoints import Store

State = tuple[dict[str, Any], dict[str, NDArray[Any]]]
_EPOCHS_UNTIL_FLAT = 1_000_000


class Network:
    """Layers, one after another, for rows of shape `input_shape`.

    `seed` decides the starting weights, the shuffling and dropout. `backend` is "native"
    (machine code, float32), "numpy" (float64) or "cuda" (a GPU). `threads` is by default chosen
    from the network's size and the free cores. `precision="bfloat16"` rounds the factors of large
    products: on a GPU, which also has "tf32", or in training on a processor with AVX-512 BF16.
    """

    _layers: list[Layer] | None = None  # a saved network has only the graph that they wrote

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: Sequence[int],
        seed: int = 0,
        backend: str = "native",
        threads: int | None = None,
        precision: str = "float32",
    ) -> None:
        seed = whole("seed", seed, least=0)
        self._start(*trace(layers, input_shape, seed), seed, backend, threads, precision)
        self._layers = list(layers)

    def _start(
        self,
        architecture: Architecture,
        weights: Sequence[ArrayLike],
        seed: int,
        backend: str,
        threads: int | None,
        precision: str,
    ) -> None:
        self.architecture, self.seed = architecture, seed
        self.backend, self.threads, self.precision = backend, threads, precision
        self.history = History()  # of the last fit, even if that was interrupted
        self._habits = Habits(Adam())
        self._machine = Machine(architecture, choose_backend(backend, threads, precision), seed)
        self._adapter, self._recall = Adapter(self._machine), Recall(self._machine)
        self.set_weights(weights)

    @property
    def optimizer(self) -> Optimizer | Solver:
        """That of the last `fit` or `partial_fit`, with which the next one goes on."""
        return self._habits.optimizer

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one row of x."""
        return self.architecture.x.shape

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one row of what `predict` gives."""
        return self.architecture.output.shape

    @property
    def parameter_count(self) -> int:
        """How many numbers the weights hold, with running statistics."""
        return sum(count(weight.axes) for weight in self.architecture.weights)

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        loss: str | Loss | None = None,
        optimizer: Optimizer | Solver | None = None,
        epochs: int | None = None,
        batch_size: int | None = 32,
        *,
        shuffle: bool = True,
        sample_weight: ArrayLike | None = None,
        class_weight: ClassWeight = None,
        lengths: ArrayLike | None = None,
        rows: ArrayLike | None = None,
        validation: Sequence[ArrayLike | None] | None = None,
        patience: int | None = None,
        until_flat: bool = False,
        restarts: int = 1,
        callback: Callback | None = None,
        watch_every: int = 1,
        checkpoint: str | PathLike[str] | Store | None = None,
        checkpoint_every: float = 30,
        distributed: bool = False,
    ) -> History:
        """Learns from x (rows, *input_shape) and y (rows, *output_shape), or class indices (rows,).

        Nothing is scaled or split off. A second call continues, with the last loss and optimiser
        unless others are given; at first they are "mse" and Adam. `batch_size=None` takes all rows
        in each step. There is one epoch by default, but more for `until_flat`, which stops when
        the loss no longer falls, and for L-BFGS and Levenberg–Marquardt. `restarts` keeps the best
        of so many starts. `rows` numbers the rows to learn from, if not all.

        `validation` is (x, y), then optionally their sample weights and lengths. With it, the
        best epoch's weights are kept, and `patience` stops after so many epochs with no better
        one. `callback(history)` is called after each epoch, and stops the fit by returning True.
        With `watch_every=5`, both see only every fifth epoch and the last.

        `checkpoint` names a file that is written every `checkpoint_every` seconds, on Ctrl-C and
        at the end, and from which the same call goes on. A large `np.memmap` is read in shuffled
        blocks. With `distributed`, each MPI rank gives its own rows, and a batch spans them all.
        """
        machine, ranks = self._machine, world() if distributed else None
        with ending_together(ranks):
            with checking(ranks):
                optimizer, loss = self._habits.optimizer_or(optimizer), self._habits.loss_or(loss)
                if callback is not None and not callable(callback):
                    raise TanulError(
                        f"callback must be a function of the history, not {callback!r}."
                    )
                if patience is not None and validation is None and not ranks:
                    raise TanulError("patience needs rows to watch: give validation=(x, y).")
                usual = optimizer.usual_epochs if isinstance(optimizer, Solver) else 1
                usual = _EPOCHS_UNTIL_FLAT if until_flat else usual
                given = x, y, sample_weight, lengths, None if ranks else class_weight
                blocks = batch_size is not None and isinstance(optimizer, Optimizer)
                fit = Fit(
                    machine,
                    training_rows(machine, loss, given, rows, blocks, bool(ranks)),
                    loss,
                    epochs=usual if epochs is None else whole("epochs", epochs, least=0),
                    batch_size=None if batch_size is None else whole("batch_size", batch_size),
                    shuffle=shuffle,
                    validation=validation_rows(machine, loss, validation, bool(ranks)),
                    patience=None if patience is None else whole("patience", patience),
                    until_flat=until_flat,
                    callback=callback,
                    watch_every=whole("watch_every", watch_every),
                    averaged=isinstance(optimizer, Optimizer) and bool(optimizer.average),
                )
                seconds = number("checkpoint_every", checkpoint_every)
                restarts = whole("restarts", restarts)
            if ranks:
                fit.examples = weighted_over_ranks(machine, loss, fit.examples, class_weight, ranks)
            if ranks or checkpoint is not None:
                from tanul.training.long_runs import prepared

                with machine.undone_on_failure():  # as when the checkpoint is refused
                    self._ready_for(optimizer)
                    long_run = prepared(fit, optimizer, restarts, checkpoint, seconds, ranks)
                self._habits, self.history = Habits(optimizer, loss), long_run.fit.history
                self.seed = machine.seed  # rank 0's
                long_run.run()
            else:
                self._short_run(fit, optimizer, restarts)
        return self.history

    def _ready_for(self, optimizer: Optimizer | Solver) -> None:
        if not self._habits.suit(optimizer):
            self._machine.forget()
        self._machine.drop_leads()

    def _short_run(self, fit: Fit, optimizer: Optimizer | Solver, restarts: int) -> None:
        starts = self._starts(restarts) if restarts > 1 else None
        self._ready_for(optimizer)
        self._habits, self.history = Habits(optimizer, fit.loss), fit.history
        if starts:
            run_from_each(starts, fit, optimizer, partial(setattr, self, "history"))
        else:
            run(fit, optimizer)

    def partial_fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        loss: str | Loss | None = None,
        optimizer: Optimizer | None = None,
        *,
        batch_size: int = 32,
        sample_weight: ArrayLike | None = None,
        class_weight: Mapping[int, float] | None = None,
        lengths: ArrayLike | None = None,
    ) -> float:
        """Learns from these rows once, in order. Gives their loss, each from before its step.

        x and y are as for `fit`, from one row up. The loss and the optimiser go on from the last
        `fit` or `partial_fit` unless they are given; after a solver, Adam takes over. A schedule
        stays at its last factor, but at least 0.1. After an error, nothing has changed.
        """
        habits = self._habits
        loss, chosen = habits.loss_or(loss), habits.optimizer_or(optimizer)
        if not isinstance(chosen, Optimizer):
            if optimizer is not None:
                raise TanulError("A solver needs all rows at once: give partial_fit Adam or SGD.")
            chosen = Adam()
        if isinstance(class_weight, str):
            raise TanulError(
                "partial_fit sees too few rows to balance the classes. Give class_weight like "
                "{0: 1.0, 1: 5.0}."
            )
        examples = self._examples(loss, x, y, sample_weight, lengths, class_weight)
        afresh = not habits.suit(chosen)
        cost = self._adapter.learn(examples, loss, chosen, whole("batch_size", batch_size), afresh)
        if optimizer is not None or afresh or loss is not habits.loss:
            self._habits = Habits(chosen, loss)
        return cost

    def _starts(self, starts: int) -> Iterator[Sequence[NDArray[Any]]]:
        """The present weights, and then those that the next seeds would give."""
        if self._layers is None:
            raise TanulError("restarts needs the layers' own rules: build the network anew.")
        seeds = range(self.seed + 1, self.seed + starts)
        others = (trace(self._layers, self.input_shape, seed)[1] for seed in seeds)
        return chain([self.get_weights()], others)

    def predict(
        self, x: ArrayLike, *, layer: int = -1, lengths: ArrayLike | None = None
    ) -> NDArray[Any]:
        """The last layer's output (rows, *output_shape), or that of another `layer`, from 0."""
        is_usual = type(x) is np.ndarray and type(layer) is int and layer == -1 and lengths is None
        if is_usual and (answer := self._recall.again(x)) is not None:  # type: ignore[arg-type]
            return answer
        stages = self.architecture.stages
        if whole("layer", layer, least=-len(stages)) >= len(stages):
            raise TanulError(f"There is no layer {layer}: the layers are 0 to {len(stages) - 1}.")
        return self._recall.predict(x, lengths, stages[layer].output)

    def stream(self) -> Stream:
        """For a recurrent network: takes one reading at a time with `step`, and keeps its state."""
        return Stream(self._machine)

    def loss(
        self,
        x: ArrayLike,
        y: ArrayLike,
        loss: str | Loss | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
    ) -> float:
        """The loss of the predictions for x and y, shaped as for `fit`. By default, its loss."""
        loss = self._habits.loss_or(loss)
        examples = self._examples(loss, x, y, sample_weight, lengths, blocks=True)
        return self._machine.loss(examples, loss)

    def gradients(
        self,
        x: ArrayLike,
        y: ArrayLike,
        loss: str | Loss | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
    ) -> list[NDArray[Any]]:
        """∂J/∂W for these rows as one batch, shaped like `get_weights()`. Nothing is changed."""
        loss = self._habits.loss_or(loss)
        examples = self._examples(loss, x, y, sample_weight, lengths)
        return self._machine.gradients(examples, loss)[1]

    def loss_grid(
        self, x: ArrayLike, y: ArrayLike, loss: str | Loss, grid: BruteForce
    ) -> NDArray[Any]:
        """The loss for each of the grid's candidates, with an axis for each of its weights."""
        loss = find_loss(loss)
        return grid.costs(self._machine, self._examples(loss, x, y), loss)

    def _examples(self, loss: Loss, *given: Any, blocks: bool = False) -> Examples:
        backend = self._machine.backend
        return checked_examples(self.architecture, backend, loss, *given, blocks=blocks)

    def get_weights(self) -> list[NDArray[Any]]:
        """Copies of all weights, in Keras's shapes and order."""
        machine = self._machine
        return [machine.backend.to_numpy(machine.arrays[w]) for w in self.architecture.weights]

    def set_weights(self, weights: Sequence[ArrayLike]) -> None:
        """Replaces all weights, and starts the optimiser afresh."""
        wanted = self.architecture.weights
        try:
            arrays = [np.asarray(array, dtype=np.float64) for array in weights]
        except (TypeError, ValueError) as error:
            raise TanulError(f"The weights must be a list of arrays of numbers: {error}") from None
        if len(arrays) != len(wanted):
            raise TanulError(f"The network has {len(wanted)} arrays of weights, not {len(arrays)}.")
        for weight, array in zip(wanted, arrays, strict=True):
            if array.shape != weight.shape:
                raise TanulError(f"{weight.name} has shape {weight.shape}, not {array.shape}.")
            if not (np.abs(array) <= LARGEST).all():
                raise TanulError(f"The values for {weight.name} must be finite, and below 3.4e38.")
        self._machine.put_weights(arrays)
        self._machine.starts.clear()
        self._machine.forget()

    def summary(self) -> str:
        """A table of the layers, with each one's output shape and number of weights."""
        rows = [("layer", "output", "weights"), ("input", str(self.input_shape), "")]
        for stage in self.architecture.stages:
            name = "".join(c if c.isprintable() else "?" for c in stage.name)
            rows.append((name, str(stage.output.shape), f"{stage.weight_count:,}"))
        rows.append(("total", "", f"{self.parameter_count:,}"))
        a, b, c = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(f"{name:<{a}}  {shape:<{b}}  {n:>{c}}".rstrip() for name, shape, n in rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the layers, weights and optimiser as data only. `tanul.load` reads the file."""
        from tanul.storage import write_file

        write_file(path, "network", *self.state())

    def export(self, path: str | PathLike[str], *, main: bool = False) -> None:
        """Writes the network as ONNX (.onnx) or as C (.c, and its .h). `main` adds a program."""
        from tanul.export import export_network

        export_network(self.architecture, self.get_weights(), path, main=main)

    def state(self) -> State:
        """The network as JSON data and named arrays."""
        training, memories = write_habits(self._habits, self._machine)
        record = self.architecture.to_record()
        description = {"architecture": record, "seed": self.seed, "training": training}
        weights = {f"weight {k}": array for k, array in enumerate(self.get_weights())}
        return description, weights | memories

    @classmethod
    def from_state(
        cls,
        description: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        backend: str = "native",
        threads: int | None = None,
        precision: str = "float32",
    ) -> Network:
        """The reverse of `state`."""
        with _reading():
            architecture = Architecture.from_record(description["architecture"])
            weights = [arrays[f"weight {k}"] for k in range(len(architecture.weights))]
            if [array.shape for array in weights] != [w.shape for w in architecture.weights]:
                raise ValueError("its weights do not fit its layers")
            seed = whole("seed", description["seed"], least=0)
        network = cls.__new__(cls)
        network._start(architecture, weights, seed, backend, threads, precision)
        with _reading():
            network._habits = read_habits(description["training"], arrays, network._machine)
        return network

    def copy(self, backend: str | None = None, threads: int | None = None) -> Network:
        """The same layers, weights, loss and optimiser, on the same or another back end."""
        place = backend or self.backend, threads or self.threads
        copy = self.from_state(*self.state(), *place, "float32" if backend else self.precision)
        copy._layers = self._layers
        copy._habits = replace(self._habits, optimizer=shallow_copy(self.optimizer))
        return copy

    def __deepcopy__(self, _: object) -> Network:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the same data as a file, and no machine code."""
        return type(self).from_state, (*self.state(), self.backend, self.threads, self.precision)

    def __repr__(self) -> str:
        layers = ", ".join(stage.name for stage in self.architecture.stages)
        return f"Network([{layers}], input_shape={self.input_shape})"


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TanulError(f"The saved network is damaged: {error!r:.300}") from None
