"""Network: layers with weights, that can learn and predict."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import copy as shallow_copy
from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.backends import choose_backend
from tanul.checks import whole
from tanul.errors import DivergenceError, TanulError
from tanul.inference.prediction import Predictor, Stream
from tanul.layers.architecture import Architecture, starts
from tanul.layers.graphs import Graph, Input, Node
from tanul.layers.layer import Layer, check_spelling
from tanul.layers.losses import AnyLoss, Loss
from tanul.layers.nesting import Nested
from tanul.layers.summary import summary
from tanul.layers.tracing import trace
from tanul.messages import quoted
from tanul.preprocessing.weights import ClassWeight
from tanul.program.axes import count
from tanul.runtime.examples import Examples, Rows
from tanul.runtime.freezing import LayerInNetwork, frozen_by, switches
from tanul.runtime.validation import LARGEST, checked_examples
from tanul.storage import reading, write_file
from tanul.training import arguments, loop
from tanul.training.brute_force import BruteForce
from tanul.training.callbacks import EarlyStopping, StopWhenFlat
from tanul.training.checkpoints import Store
from tanul.training.fit import Callback, Fit, FitSettings, History
from tanul.training.metrics import Measure, ShowProgress, find_metrics, measured
from tanul.training.online import OnlineLearner
from tanul.training.optimizers import Adam, Optimizer
from tanul.training.ranks import ALONE, Ranks, world
from tanul.training.settings import TrainingSettings, read_training, write_training
from tanul.training.solvers import Solver
from tanul.training.state import TrainingState
from tanul.typing import State

if TYPE_CHECKING:
    from tanul.export import Footprint

_DAMAGED = "The saved network is damaged"
Data = ArrayLike | Sequence[ArrayLike | None] | Mapping[str, ArrayLike]  # for each input or output
Losses = AnyLoss | Sequence[AnyLoss] | Mapping[str, AnyLoss] | None


class Network:
    """Layers one after another, for rows of shape `input_shape`, or from `inputs` to `outputs`.

    `seed` decides the starting weights, the shuffling and dropout. `backend` is "native"
    (machine code, float32), "numpy" (float64) or "cuda" (a GPU). `threads` is by default chosen
    from the network's size and the free cores. `precision="bfloat16"` rounds the factors of large
    products: on a GPU, which also has "tf32", or in training on a processor with AVX-512 BF16.
    """

    _graph: Graph | None = None  # a saved network has only the formulas that its layers wrote

    def __init__(
        self,
        layers: Sequence[Layer | Network] | None = None,
        input_shape: Sequence[int] | None = None,
        seed: int = 0,
        backend: str = "native",
        threads: int | None = None,
        precision: str = "float32",
        *,
        inputs: Input | Sequence[Input] | None = None,
        outputs: Node | Sequence[Node] | None = None,
    ) -> None:
        seed, graph = whole("seed", seed, least=0), _graph_of(layers, input_shape, inputs, outputs)
        traced = trace(graph, seed)
        self._start(traced.architecture, traced.weights, seed, backend, threads, precision)
        self._graph, self._owners = graph, traced.owners
        self._take_shared_weights(graph)

    def _take_shared_weights(self, graph: Graph) -> None:
        """A part of a trained graph, such as an encoder, must not start untrained."""
        others, key = graph.inputs[0].networks, tuple(graph.outputs)
        is_anew = others.pop(key, None) is not None  # the same graph again starts from its seed
        for other in [] if is_anew else sorted(others.values(), key=lambda n: bool(n.history.loss)):
            theirs, weights = other.get_weights(), self.get_weights()
            held = {id(layer): own for layer, own in other._owners}
            for layer, own in self._owners:
                for here, there in zip(own, held.get(id(layer), ()), strict=False):
                    weights[here] = theirs[there]
            self.set_weights(weights)
        if all(node.shares_weights for node in graph.outputs):  # a list's layers are its own
            others[key] = self

    def _start(
        self,
        architecture: Architecture,
        weights: Sequence[ArrayLike],
        seed: int,
        backend: str,
        threads: int | None,
        precision: str,
    ) -> None:
        self.architecture = architecture
        self.backend, self.threads, self.precision = backend, threads, precision
        self.history = History()  # of the last fit, even if that was interrupted
        self._settings = TrainingSettings(Adam())
        self.training_state = TrainingState(
            architecture, choose_backend(backend, threads, precision), seed
        )
        self._online, self._predictor = (
            OnlineLearner(self.training_state),
            Predictor(self.training_state),
        )
        self._owners, self._metrics = switches(architecture), list[Any]()
        self._as_layer: Nested | None = None
        self.set_weights(weights)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dict__:
            check_spelling(self, name)
        super().__setattr__(name, value)

    @property
    def layers(self) -> list[LayerInNetwork]:
        """Each has a `name`, an `output_shape`, and `trainable`, which can be set."""
        stages = self.architecture.stages[: -1 if self.architecture.outputs else None]
        return [LayerInNetwork(stage, self._owners) for stage in stages]

    @property
    def trainable(self) -> bool:
        """Whether any weight may learn. Setting it freezes or thaws all layers."""
        return not 0 < len(frozen_by(self._owners)) == len(self.architecture.weights)

    @trainable.setter
    def trainable(self, may_learn: bool) -> None:
        for one, _ in self._owners:
            one.trainable = may_learn

    def _follow_the_layers(self, must_learn: bool = False) -> None:
        """A layer may be frozen at any time, so look again before its weights are used."""
        network, frozen = self.architecture, frozen_by(self._owners)
        if (frozen or network.frozen) and {
            network.weights[k] for k in frozen
        } != network.frozen.keys():
            network.freeze(frozen)
            self.training_state.forget_programs()
            self.training_state.reset_optimizer()
            self._online = OnlineLearner(self.training_state)
        if must_learn and frozen and not any(weight.rate for weight in network.weights):
            raise TanulError("Every layer is frozen, so there is nothing to learn.")

    def as_layer(self, last: int | str = -1) -> Layer:
        """Its layers up to the `last`, as one layer that starts from a copy of their weights."""
        return Nested(self.architecture, self.get_weights, self._owners, self._stage(last))

    def __call__(self, x: Node) -> Node:
        """In a graph, a network is a layer."""
        self._as_layer = self._as_layer or Nested(self.architecture, self.get_weights, self._owners)
        return self._as_layer(x)

    def _stage(self, layer: int | str) -> int:
        labels = [stage.label for stage in self.architecture.stages]
        if isinstance(layer, str):
            if layer not in labels:
                raise TanulError(f"There is no layer {layer!r}, only {quoted(labels, most=30)}.")
            return labels.index(layer)
        if whole("layer", layer, least=-len(labels)) >= len(labels):
            raise TanulError(f"There is no layer {layer}: the layers are 0 to {len(labels) - 1}.")
        return layer

    @property
    def seed(self) -> int:
        return self.training_state.seed

    @property
    def optimizer(self) -> Optimizer | Solver:
        """That of the last `fit` or `partial_fit`, with which the next one goes on."""
        return self._settings.optimizer

    @property
    def loss_function(self) -> Loss:
        """That of the last `fit` or `partial_fit`. At first it is the mean squared error."""
        return self._loss_or(None)

    @property
    def input_shape(self) -> Any:
        """The shape of one row of x. Several inputs give a list."""
        return [end.value.shape for end in self.architecture.inputs] or self.architecture.x.shape

    @property
    def output_shape(self) -> Any:
        """The shape of one row of what `predict` gives. Several outputs give a list."""
        network = self.architecture
        return [end.value.shape for end in network.outputs] or network.output.shape

    @property
    def parameter_count(self) -> int:
        """How many numbers the weights hold, with running statistics."""
        return sum(count(weight.axes) for weight in self.architecture.weights)

    def fit(
        self,
        x: Data,
        y: Data,
        loss: Losses = None,
        optimizer: Optimizer | Solver | str | None = None,
        epochs: int | None = None,
        batch_size: int | None = 32,
        *,
        shuffle: bool = True,
        sample_weight: ArrayLike | None = None,
        class_weight: ClassWeight = None,
        lengths: Data | None = None,
        rows: ArrayLike | None = None,
        validation: Sequence[Data | None] | float | None = None,
        loss_weights: Sequence[float] | Mapping[str, float] | None = None,
        metrics: Sequence[AnyLoss] = (),
        verbose: bool = False,
        patience: int | None = None,
        until_flat: bool = False,
        restarts: int = 1,
        callback: Callable[[History], object] | None = None,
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

        Several inputs or outputs take a list or a dict for x, y, `loss`, `loss_weights` and
        `lengths`. `metrics` go into the history, and `verbose` shows a progress bar.

        `validation` is a share of the last rows, or (x, y), then optionally their sample weights
        and lengths. With it, the
        best epoch's weights are kept, and `patience` stops after so many epochs with no better
        one. `callback(history)` is called after each epoch, and stops the fit by returning True.
        With `watch_every=5`, both see only every fifth epoch and the last.

        `checkpoint` names a file that is written every `checkpoint_every` seconds, on Ctrl-C and
        at the end, and from which the same call goes on. A large `np.memmap` is read in shuffled
        blocks. With `distributed`, each MPI rank gives its own rows, and a batch spans them all.
        """
        state, ranks = self.training_state, world(distributed)
        with ranks.ending_together():
            with ranks.checking():
                optimizer = self._settings.optimizer_or(optimizer)
                settings = arguments.fit_settings(
                    self._loss_or(loss, loss_weights), optimizer, epochs, batch_size, shuffle,
                    watch_every, patience, until_flat,
                )  # fmt: skip
                if distributed or checkpoint is not None:
                    arguments.check_resumable(optimizer, restarts, distributed)
                self._follow_the_layers(must_learn=True)
                given, last = Rows(x, y, sample_weight, lengths), None
                examples = arguments.training_rows(state, settings, given, rows, distributed)
                if isinstance(validation, Real):
                    examples, last = arguments.last_rows_apart(examples, validation, state.backend)
                wanted = find_metrics(metrics, self.architecture, settings.loss)
            examples = arguments.weighted(state, settings.loss, examples, class_weight, ranks)
            held_out = last or arguments.validation_rows(
                state, settings, validation, distributed, ranks
            )
            callbacks = arguments.callbacks(
                state, examples, held_out, settings, callback, checkpoint, checkpoint_every, ranks
            )
            self._metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
            callbacks = [*[Measure(wanted, held_out)] * bool(wanted), *callbacks]
            callbacks += [ShowProgress()] if verbose and not ranks.rank else []
            learn = partial(self.learn, examples, held_out, settings, callbacks, ranks)
            if whole("restarts", restarts) == 1:
                return learn()
            return self._best_of(restarts, learn, held_out or examples, settings.loss)

    def learn(
        self,
        examples: Examples,
        validation: Examples | None,
        settings: FitSettings,
        callbacks: Sequence[Callback] = (),
        ranks: Ranks = ALONE,
    ) -> History:
        """What `fit` does once its arguments are checked."""
        state = self.training_state
        self._follow_the_layers(must_learn=True)
        stopping: list[Callback] = [EarlyStopping(validation)] if validation else []
        stopping += [StopWhenFlat()] if settings.until_flat else []
        fit = Fit(state, examples, settings, [*stopping, *callbacks], ranks)
        with state.undone_on_failure() if fit.holds_signals else nullcontext():
            if not self._settings.suit(settings.optimizer):
                state.reset_optimizer()
            state.drop_leads()
            loop.begin(fit)
        self.remember(settings, fit.history)
        loop.run(fit)
        return fit.history

    def remember(self, settings: FitSettings, history: History) -> None:
        """Of a fit that begins here, or whose result was put into the `training_state`."""
        self._settings, self.history = TrainingSettings(settings.optimizer, settings.loss), history

    def _best_of(
        self, starts: int, learn: Callable[[], History], judged_on: Examples, loss: Loss
    ) -> History:
        """From the current weights, and then from those that the next seeds would give."""
        if self._graph is None:
            raise TanulError("restarts needs the layers' own rules: build the network anew.")
        state, losses, best, failure = self.training_state, list[float](), None, None
        try:
            for seed in range(self.seed, self.seed + starts):
                if losses:
                    pairs = zip(
                        self.architecture.weights,
                        state.copy_weights(),
                        trace(self._graph, seed).weights,
                        strict=True,
                    )
                    state.put_weights(
                        [old if w in self.architecture.frozen else new for w, old, new in pairs]
                    )
                state.reset_optimizer()
                try:
                    learn()
                    reached = state.loss(judged_on, loss)
                except DivergenceError as error:
                    reached, failure = math.inf, error
                if reached < min(losses, default=math.inf):
                    best = self.history, state.copy_weights()
                losses.append(reached if math.isfinite(reached) else math.inf)
        finally:
            if best:
                self.history, self.history.restart_losses = best[0], losses
                state.put_weights(best[1])
                state.reset_optimizer()
        if failure and not best:
            raise failure
        return self.history

    def partial_fit(
        self,
        x: Data,
        y: Data,
        loss: Losses = None,
        optimizer: Optimizer | str | None = None,
        *,
        batch_size: int = 32,
        sample_weight: ArrayLike | None = None,
        class_weight: Mapping[int, float] | None = None,
        lengths: Data | None = None,
    ) -> float:
        """Learns from these rows once, in order. Gives their loss, each from before its step.

        x and y are as for `fit`, from one row up. The loss and the optimiser go on from the last
        `fit` or `partial_fit` unless they are given; after a solver, Adam takes over. A schedule
        stays at its last factor, but at least 0.1. After an error, nothing has changed.
        """
        self._follow_the_layers(must_learn=True)
        last = self._settings
        loss, chosen = self._loss_or(loss), last.optimizer_or(optimizer)
        if not isinstance(chosen, Optimizer):
            if optimizer is not None:
                raise TanulError("A solver needs all rows at once: give partial_fit Adam or SGD.")
            chosen = Adam()
        if isinstance(class_weight, str):
            raise TanulError(
                "partial_fit sees too few rows to balance the classes. Give class_weight like "
                "{0: 1.0, 1: 5.0}."
            )
        examples = self.checked(Rows(x, y, sample_weight, lengths), loss)
        if class_weight is not None:
            examples = arguments.weighted(self.training_state, loss, examples, class_weight, ALONE)
        afresh = not last.suit(chosen)
        cost = self._online.learn(examples, loss, chosen, whole("batch_size", batch_size), afresh)
        if optimizer is not None or afresh or loss is not last.loss:
            self._settings = TrainingSettings(chosen, loss)
        return cost

    def predict(self, x: Data, *, layer: int | str = -1, lengths: Data | None = None) -> Any:
        """The last layer's output (rows, *output_shape), or that of another `layer`, from 0.

        Several outputs give a list of arrays.
        """
        is_last, ends = type(layer) is int and layer == -1, self.architecture.outputs
        is_usual = type(x) is np.ndarray and is_last and lengths is None and not ends
        if is_usual and (answer := self._predictor.cached(x)) is not None:  # type: ignore[arg-type]
            return answer
        output = self.architecture.stages[self._stage(layer)].output
        whole = self._predictor.predict(x, lengths, output)
        if not ends or output is not self.architecture.output:
            return whole
        parts = np.hsplit(whole, starts(ends)[1:-1])
        return [p.reshape(len(p), *end.value.shape) for p, end in zip(parts, ends, strict=True)]

    def evaluate(
        self,
        x: Data,
        y: Data,
        loss: Losses = None,
        *,
        metrics: Sequence[AnyLoss] | None = None,
        sample_weight: ArrayLike | None = None,
        lengths: Data | None = None,
    ) -> dict[str, float]:
        """The loss and the metrics, by their names. By default, those of the last `fit`."""
        loss = self._loss_or(loss)
        examples = self.checked(Rows(x, y, sample_weight, lengths), loss, blocks=True)
        wanted = find_metrics(
            self._metrics if metrics is None else metrics, self.architecture, loss
        )
        return measured({"loss": loss, **wanted}, partial(self.training_state.loss, examples))

    def stream(self) -> Stream:
        """For a recurrent network: takes one reading at a time with `step`, and keeps its state."""
        return Stream(self.training_state)

    def loss(
        self,
        x: Data,
        y: Data,
        loss: Losses = None,
        *,
        sample_weight: ArrayLike | None = None,
        lengths: Data | None = None,
    ) -> float:
        """The loss of the predictions for x and y, shaped as for `fit`. By default, its loss."""
        loss = self._loss_or(loss)
        examples = self.checked(Rows(x, y, sample_weight, lengths), loss, blocks=True)
        return self.training_state.loss(examples, loss)

    def gradients(
        self,
        x: Data,
        y: Data,
        loss: Losses = None,
        *,
        sample_weight: ArrayLike | None = None,
        lengths: Data | None = None,
    ) -> list[NDArray[Any]]:
        """∂J/∂W for these rows as one batch, shaped like `get_weights()`. Nothing is changed."""
        self._follow_the_layers()
        loss = self._loss_or(loss)
        examples = self.checked(Rows(x, y, sample_weight, lengths), loss)
        return self.training_state.gradients(examples, loss)[1]

    def loss_grid(
        self, x: ArrayLike, y: ArrayLike, loss: AnyLoss, grid: BruteForce
    ) -> NDArray[Any]:
        """The loss for each of the grid's candidates, with an axis for each of its weights."""
        loss = self._loss_or(loss)
        return grid.costs(self.training_state, self.checked(Rows(x, y), loss), loss)

    def _loss_or(self, given: Losses, weights: object = None) -> Loss:
        return self._settings.loss_or(given, self.architecture, weights)

    def checked(self, rows: Rows, loss: Loss, blocks: bool = False) -> Examples:
        """The rows, ready for this network. With `blocks`, a large memory map stays on disk."""
        return checked_examples(self.architecture, self.training_state.backend, loss, rows, blocks)

    def get_weights(self) -> list[NDArray[Any]]:
        """Copies of all weights, in Keras's shapes and order."""
        state = self.training_state
        return [state.backend.to_numpy(state.arrays[w]) for w in self.architecture.weights]

    def named_weights(self) -> dict[str, NDArray[Any]]:
        """The same copies, under names like "dense_1/W"."""
        return dict(zip(self.architecture.weight_names, self.get_weights(), strict=True))

    def set_weights(self, weights: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> None:
        """Replaces all weights, or some by their names, and starts the optimiser afresh."""
        wanted, names = self.architecture.weights, self.architecture.weight_names
        if isinstance(weights, Mapping):
            if odd := [name for name in weights if name not in names]:
                raise TanulError(f"There is no weight {odd[0]!r}, only {quoted(names, most=30)}.")
            weights = list({**self.named_weights(), **weights}.values())
        try:
            arrays = [np.asarray(array, dtype=np.float64) for array in weights]
        except (TypeError, ValueError) as error:
            raise TanulError(f"The weights must be a list of arrays of numbers: {error}") from None
        if len(arrays) != len(wanted):
            raise TanulError(f"The network has {len(wanted)} arrays of weights, not {len(arrays)}.")
        for name, weight, array in zip(names, wanted, arrays, strict=True):
            if array.shape != weight.shape:
                raise TanulError(f"{name} has shape {weight.shape}, not {array.shape}.")
            if not (np.abs(array) <= LARGEST).all():
                raise TanulError(f"The values for {name} must be finite, and below 3.4e38.")
        self.training_state.put_weights(arrays)
        self.training_state.starts.clear()
        self.training_state.reset_optimizer()

    def summary(self) -> str:
        """A table of the layers, with each one's output shape and number of weights."""
        self._follow_the_layers()
        return summary(self.architecture)

    def diagram(self, path: str | PathLike[str] | None = None) -> Any:
        """Draws the layers into a .png, .svg or .pdf, or else shows them. Gives the figure."""
        from tanul.training.pictures import diagram

        self._follow_the_layers()
        return diagram(self.architecture, path)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the layers, weights and optimiser as data only. `tanul.load` reads the file."""
        write_file(path, "network", *self.state())

    def export(
        self,
        path: str | PathLike[str],
        *,
        main: bool = False,
        force: bool = False,
        weights: str = "float32",
    ) -> "Footprint":  # noqa: UP037, so that its signature can be read before it is imported
        """Writes the network as ONNX (.onnx) or as C (.c, and its .h). `main` adds a program."""
        from tanul.export import bundle, is_int8, write

        own = bundle.Bundle(self.architecture, self.get_weights(), int8=is_int8(weights))
        return write(own, path, main, force)

    def state(self) -> State:
        """The network as JSON data and named arrays."""
        self._follow_the_layers()
        training, arrays = write_training(self._settings, self.training_state)
        record = self.architecture.to_record()
        description = {"architecture": record, "seed": self.seed, "training": training}
        return description, arrays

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
        with reading(_DAMAGED):
            architecture = Architecture.from_record(description["architecture"])
            weights = [arrays[f"weight {k}"] for k in range(len(architecture.weights))]
            if [array.shape for array in weights] != [w.shape for w in architecture.weights]:
                raise ValueError("its weights do not fit its layers")
            seed = whole("seed", description["seed"], least=0)
        network = cls.__new__(cls)
        network._start(architecture, weights, seed, backend, threads, precision)
        with reading(_DAMAGED):
            network._settings = read_training(
                description["training"], arrays, network.training_state
            )
        return network

    def copy(self, backend: str | None = None, threads: int | None = None) -> Network:
        """The same layers, weights, loss and optimiser, on the same or another back end."""
        where = backend or self.backend, threads or self.threads
        copy = self.from_state(*self.state(), *where, "float32" if backend else self.precision)
        copy._graph, copy._metrics = self._graph, self._metrics
        copy._settings = replace(self._settings, optimizer=shallow_copy(self.optimizer))
        return copy

    def __deepcopy__(self, _: object) -> Network:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the same data as a file, and no machine code."""
        return type(self).from_state, (*self.state(), self.backend, self.threads, self.precision)

    def __repr__(self) -> str:
        layers = ", ".join(stage.name for stage in self.architecture.stages)
        return f"Network([{layers}], input_shape={self.input_shape})"


def _graph_of(layers: Any, input_shape: Any, inputs: Any, outputs: Any) -> Graph:
    if layers is None and input_shape is None and (inputs is not None or outputs is not None):
        return Graph.of(inputs, outputs)
    if isinstance(layers, Node) or isinstance(input_shape, Node) or inputs or outputs:
        raise TanulError("Give either layers and input_shape, or inputs= and outputs=.")
    if not isinstance(layers, Sequence) or not layers:
        raise TanulError("A network needs a list of layers, such as [tanul.Dense(1)].")
    if isinstance(layers[0], Input) and input_shape is None and len(layers) > 1:
        input_shape, layers = layers[0].shape, layers[1:]
    if not isinstance(input_shape, Sequence) or not input_shape:
        raise TanulError(f"input_shape is one row's shape, such as (4,), not {input_shape!r}.")
    if any(isinstance(one, LayerInNetwork) for one in layers):
        raise TanulError("To go on from a network's layers, put net.as_layer(last) in the list.")
    chain = [one.as_layer() if isinstance(one, Network) else one for one in layers]
    return Graph.chain(chain, input_shape)
