"""A network's weights, with all that training remembers beside them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array, Backend, Batches, Runner, Settings
from tanul.checks import whole
from tanul.layers.architecture import Architecture
from tanul.layers.losses import Huber, Loss
from tanul.program.graph import Program
from tanul.program.values import Variable
from tanul.runtime.examples import Examples, Form
from tanul.runtime.session import Session
from tanul.training import programs
from tanul.training.shuffling import shuffled, spread
from tanul.typing import Arrays, State

_ROWS_FOR_STATISTICS = 2048
_MOST_STEPS = 1 << 53  # that a float64 can count
_SCRATCH = "gradient", "sum"  # slots that mean nothing between steps


class TrainingState(Session):
    def __init__(self, network: Architecture, backend: Backend, seed: int) -> None:
        super().__init__(network, backend, seed)
        self.steps = 0  # since the optimiser started
        self.rows_seen = 0  # where the shuffling goes on
        self.slots: dict[tuple[Variable, str], Variable] = {}
        self.chunk_steps: WeakKeyDictionary[Runner, int] = WeakKeyDictionary()  # as last timed
        self.starts: set[str] = set()  # digests of where its fits with checkpoints began
        self.message: Array = None  # the gradients that ranks add up, side by side

    def slot(self, weight: Variable, name: str) -> Variable:
        """A part of the optimiser's state, shaped like a weight, such as Adam's means."""
        if (weight, name) not in self.slots:
            variable = Variable(weight.axes, name=f"{name} of {weight.name}")
            self.arrays[variable] = self.backend.zeros(weight.shape)
            self.slots[weight, name] = variable
        return self.slots[weight, name]

    def named(self, weights: Sequence[Array]) -> Arrays:
        """A set of weights as a file holds it."""
        return {f"weight {k}": self.backend.to_numpy(array) for k, array in enumerate(weights)}

    def unnamed(self, arrays: Mapping[str, NDArray[Any]]) -> list[Array]:
        weights = enumerate(self.network.weights)
        return [self._checked(arrays[f"weight {k}"], weight) for k, weight in weights]

    def _checked(self, array: NDArray[Any], weight: Variable) -> Array:
        if array.shape != weight.shape or array.dtype.kind != "f":
            raise ValueError(f"the numbers for {weight.name} do not fit it")
        return self.backend.to_backend(array)

    def snapshot(self) -> State:
        """The counts, the weights and the optimiser's slots, but for those of only zeros."""
        indices = {weight: k for k, weight in enumerate(self.network.weights)}
        arrays = self.named([self.arrays[weight] for weight in indices])
        for (weight, name), slot in self.slots.items():
            if name not in _SCRATCH and self.arrays[slot].any():
                arrays[f"{name} {indices[weight]}"] = self.backend.to_numpy(self.arrays[slot])
        return {"steps": self.steps, "rows_seen": self.rows_seen}, arrays

    def restore(self, counts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.reset_optimizer()
        self.put_weights(self.unnamed(arrays))
        for key, array in arrays.items():
            name, index = key.rsplit(" ", 1)
            if name != "weight":
                weight = self.network.weights[int(index)]
                self.arrays[self.slot(weight, name)][...] = self._checked(array, weight)
        self.steps, self.rows_seen = (whole(n, counts[n], least=0) for n in ("steps", "rows_seen"))
        if self.steps > _MOST_STEPS:
            raise ValueError("it has too many steps")

    def use_averages(self) -> None:
        """Replaces each weight by the running mean that the optimiser keeps of it."""
        for (weight, name), mean in self.slots.items():
            if name == "average" and self.steps:
                self.arrays[weight][...] = self.arrays[mean]

    def reset_optimizer(self) -> None:
        self.steps = 0
        for variable in self.slots.values():
            self.arrays[variable][...] = 0

    def drop_leads(self) -> None:
        """A fit starts from the averaged weights, not from where single steps had led."""
        for (_, name), lead in self.slots.items():
            if name == "lead":
                self.arrays[lead][...] = 0

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """After an error or Ctrl-C, the weights and the optimiser are as they were before."""
        counts = self.steps, self.rows_seen, self.seed
        before = {key: array.copy() for key, array in self.arrays.items()}
        try:
            yield
        except BaseException:
            self.steps, self.rows_seen, self.seed = counts
            for variable, array in self.arrays.items():
                array[...] = before.get(variable, 0)
            raise

    def loss_key(self, loss: Loss, form: Form) -> Hashable:
        if loss.name or type(loss.formula) is Huber:
            return loss.name or loss, form
        # A user's function may read a number that has changed, so ask for its formula again.
        return programs.loss_formula(self.network, loss, form), form

    def loss(self, examples: Examples, loss: Loss) -> float:
        return float(self.summed_loss(examples, loss) / loss.divisor(examples.rows))

    def summed_loss(self, examples: Examples, loss: Loss) -> float:
        def write() -> Program:
            return self.cost_program(loss, examples.form, learning=False)

        size = self.rows_at_once(self.backend.inference_rows)
        runner = self.runner(("loss", self.loss_key(loss, examples.form)), size, write)
        settings = self.layer_settings()

        def total(block: Examples) -> float:
            (totals,) = runner.run(block.data, Batches.cut(self.in_order(block), size), settings)
            return float(totals.sum(dtype=np.float64))

        return sum(map(total, examples.blocks(self.backend)))

    def cost_program(self, loss: Loss, form: Form, learning: bool, frozen: bool = False) -> Program:
        cost = programs.cost_program(self.network, loss, form, learning, frozen)
        return self.backend.with_fewer_products(cost)

    def accumulate_gradients(
        self, examples: Examples, loss: Loss, order: Array, capacity: int, settings: Settings
    ) -> float:
        """Adds the gradient for these rows to the "gradient" slots. Gives their summed loss.

        The rows are taken a part at a time, so a batch of any size needs little memory.
        """

        def write() -> Program:
            cost = self.cost_program(loss, examples.form, learning=True)
            cost.updates = {}  # running statistics change only in a real step
            sums = {self.slot(w, "gradient"): g for w, g in programs.gradients_of(cost).items()}
            return programs.with_updates(cost, {total: total + g for total, g in sums.items()})

        # Statistics over the batch need all of its rows at once.
        size = capacity if self.network.updates else self.rows_at_once(capacity)
        runner = self.runner(("gradients", self.loss_key(loss, examples.form)), size, write)
        settings = {**settings, "share": 1 / loss.divisor(len(order))}
        (totals,) = runner.run(examples.data, Batches.cut(order, size), settings)
        return float(totals.sum(dtype=np.float64))

    def gradients(self, examples: Examples, loss: Loss) -> tuple[float, list[NDArray[Any]]]:
        """J and ∂J/∂W for all the rows as one batch. Zeros for what is not learned by descent."""
        order = self.in_order(examples)
        settings = self.layer_settings(np.array([float(self.steps)]))
        sums = [self.arrays[self.slot(weight, "gradient")] for weight in self.network.weights]
        try:
            capacity = capacity_for(examples.rows, None)
            total = self.accumulate_gradients(examples, loss, order, capacity, settings)
            return total / loss.divisor(examples.rows), [*map(self.backend.to_numpy, sums)]
        finally:
            for gradient in sums:
                gradient[...] = 0

    def measure_statistics(self, examples: Examples, batch_size: int | None) -> None:
        """Batch normalisation's, afresh, as those from training lag behind the weights."""
        if examples.on_disk:
            few = min(examples.rows, max(_ROWS_FOR_STATISTICS, batch_size or 0))
            rows = (spread(number, examples.rows) for number in range(few))
            examples = examples.on(self.backend, examples.read([slice(k, k + 1) for k in rows]))
        padded, batch_size = examples.form.padded, capacity_for(examples.rows, batch_size)
        runner = self.runner(
            ("statistics", padded),
            batch_size,
            lambda: self.network.program([], padded, learning=True),
        )
        order = examples.indices(shuffled(self.backend.arrays, self.seed, 0, examples.rows, 1))
        batches = Batches.cut(order[: max(_ROWS_FOR_STATISTICS, batch_size)], batch_size)
        settings = self.layer_settings(np.arange(float(len(batches.rows))))
        inputs = examples.arrays._replace(y=None, weights=None).program_inputs
        runner.run(inputs, batches, {**settings, "news": batches.rows / batches.rows.cumsum()})


def capacity_for(rows: int, batch_size: int | None) -> int:
    """The batch size to compile for. It is not the row count, so that other counts can reuse it."""
    all_rows = max(8, 1 << (rows - 1).bit_length())
    return all_rows if batch_size is None else min(batch_size, max(1024, all_rows))
