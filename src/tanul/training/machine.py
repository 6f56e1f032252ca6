"""A network's numbers in a back end's memory, and the programs that are ready to run on them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array, Backend, Batches, Runner, Settings
from tanul.checks import whole
from tanul.layers.architecture import Architecture
from tanul.layers.losses import LOSSES, Huber, Loss, sse
from tanul.program.derivatives import HASH_RANGE
from tanul.program.graph import Program
from tanul.program.values import Variable
from tanul.training import programs
from tanul.training.examples import Examples, Form
from tanul.training.shuffling import shuffled, spread

_MOST_RUNNERS = 16
_SETTLING_ROWS = 2048
_FILLING_ROWS = 48
_KNOWN_LOSSES = set(map(id, LOSSES.values()))


class Machine:
    def __init__(self, network: Architecture, backend: Backend, seed: int) -> None:
        self.network, self.backend, self.seed = network, backend, seed
        self.arrays = {weight: backend.zeros(weight.shape) for weight in network.weights}
        self.steps = 0  # since the optimiser started
        self.rows_seen = 0  # where the shuffling goes on
        self.pace: dict[Runner, int] = {}  # steps that fit between two returns to Python
        self.memories: dict[tuple[Variable, str], Variable] = {}
        self.starts: set[str] = set()  # digests of where its fits with checkpoints began
        self.message: Array = None  # the gradients that ranks add up, side by side
        self._runners: dict[Hashable, Runner] = {}

    def copy_weights(self) -> list[Array]:
        return [self.arrays[weight].copy() for weight in self.network.weights]

    def put_weights(self, arrays: Sequence[Array]) -> None:
        for weight, array in zip(self.network.weights, arrays, strict=True):
            self.arrays[weight][...] = self.backend.to_backend(array)

    def memory(self, weight: Variable, name: str) -> Variable:
        """Numbers that are kept beside a weight, such as Adam's means."""
        if (weight, name) not in self.memories:
            variable = Variable(weight.axes, name=f"{name} of {weight.name}")
            self.arrays[variable] = self.backend.zeros(weight.shape)
            self.memories[weight, name] = variable
        return self.memories[weight, name]

    def numbered(self, name: str, arrays: Sequence[Array]) -> dict[str, NDArray[Any]]:
        """A set of weights as named NumPy arrays."""
        return {f"{name} {k}": self.backend.to_numpy(array) for k, array in enumerate(arrays)}

    def unnumbered(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> list[Array]:
        """The reverse of `numbered`."""
        weights = enumerate(self.network.weights)
        return [self._checked(arrays[f"{name} {k}"], weight) for k, weight in weights]

    def _checked(self, array: NDArray[Any], weight: Variable) -> Array:
        if array.shape != weight.shape or array.dtype.kind != "f":
            raise ValueError(f"the numbers for {weight.name}")
        return self.backend.to_backend(array)

    def state(self) -> tuple[dict[str, int], dict[str, NDArray[Any]]]:
        """The counts, the weights and all that any optimiser remembers, bit for bit."""
        weights = self.network.weights
        arrays = self.numbered("weight", [self.arrays[weight] for weight in weights])
        for (weight, name), memory in self.memories.items():
            if name not in ("gradient", "sum"):  # which mean nothing between steps
                key = f"memory {name} {weights.index(weight)}"
                arrays[key] = self.backend.to_numpy(self.arrays[memory])
        return {"steps": self.steps, "rows_seen": self.rows_seen}, arrays

    def restore(self, counts: Mapping[str, int], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.forget()
        self.put_weights(self.unnumbered("weight", arrays))
        for key, array in arrays.items():
            if key.startswith("memory "):
                name, number = key.removeprefix("memory ").rsplit(" ", 1)
                weight = self.network.weights[int(number)]
                self.arrays[self.memory(weight, name)][...] = self._checked(array, weight)
        self.steps, self.rows_seen = (whole(n, counts[n], least=0) for n in ("steps", "rows_seen"))

    def use_averages(self) -> None:
        """Replaces each weight by the running mean that the optimiser keeps of it."""
        for (weight, name), mean in self.memories.items():
            if name == "average" and self.steps:
                self.arrays[weight][...] = self.arrays[mean]

    def forget(self) -> None:
        """Starts the optimiser afresh."""
        self.steps = 0
        for variable in self.memories.values():
            self.arrays[variable][...] = 0

    def drop_leads(self) -> None:
        """A fit starts from the averaged weights, not from where single steps had led."""
        for (_, name), lead in self.memories.items():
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

    def runner(self, key: Hashable, batch_size: int, write: Callable[[], Program]) -> Runner:
        """The program that `write` gives, which is called only for a new key."""
        runner = self._runners.get((key, batch_size))
        if runner is None:
            if len(self._runners) >= _MOST_RUNNERS:
                self._runners, self.pace = {}, {}
            program = write()
            variables = [self.arrays[variable] for variable in program.variables]
            runner = self.backend.load(program, variables, batch_size)
            self._runners[key, batch_size] = runner
        return runner

    def loss_key(self, loss: Loss, form: Form) -> Hashable:
        if id(loss) in _KNOWN_LOSSES or type(loss) is Huber:
            return loss, form
        # A user's function may read a number that has changed, so ask for its formula again.
        return programs.loss_formula(self.network, loss, form), form

    def rows_at_once(self, wanted: int) -> int:
        """The wanted number of rows, or as many as the back end's working memory holds."""
        fitting = self.backend.working_memory / (4 * self.network.numbers_per_row)
        # Enough rows to fill the vectors are worth more memory, but not any amount.
        most = max(1, fitting, min(_FILLING_ROWS, 16 * fitting))
        while wanted > most:  # halves, so that no part is left nearly empty
            wanted = -(-wanted // 2)
        return wanted

    def in_order(self, examples: Examples) -> Array:
        return examples.numbered(self.backend.arrays.arange(examples.rows, dtype=np.int64))

    def layer_settings(self, steps: NDArray[np.float64]) -> Settings:
        """What dropout and batch normalisation ask for."""
        if not self.network.settings:
            return {}
        step = steps - (steps[0] - steps[0] % HASH_RANGE)  # small enough for float32
        return {"seed": self.seed % HASH_RANGE, "step": step, "news": 1 / (steps + 1)}

    def loss(self, examples: Examples, loss: Loss) -> float:
        return self.summed_loss(examples, loss) / (1 if loss is sse else examples.rows)

    def summed_loss(self, examples: Examples, loss: Loss) -> float:
        def write() -> Program:
            return programs.cost_program(self.network, loss, examples.form, learning=False)

        size = self.rows_at_once(self.backend.recall_rows)
        runner = self.runner(("loss", self.loss_key(loss, examples.form)), size, write)
        settings = self.layer_settings(np.zeros(1))

        def total(block: Examples) -> float:
            (totals,) = runner.run(block.data, Batches.cut(self.in_order(block), size), settings)
            return float(totals.sum(dtype=np.float64))

        return sum(map(total, examples.blocks(self.backend)))

    def add_gradients(
        self, examples: Examples, loss: Loss, order: Array, capacity: int, settings: Settings
    ) -> float:
        """Adds the gradient for these rows to the "gradient" memories. Gives their summed loss.

        The rows are taken a part at a time, so a batch of any size needs little memory.
        """

        def write() -> Program:
            cost = programs.cost_program(self.network, loss, examples.form, learning=True)
            cost.updates = {}  # running statistics change only in a real step
            sums = {self.memory(w, "gradient"): g for w, g in programs.gradients_of(cost).items()}
            return programs.with_updates(cost, {total: total + g for total, g in sums.items()})

        # Statistics over the batch need all of its rows at once.
        size = capacity if self.network.updates else self.rows_at_once(capacity)
        runner = self.runner(("gradients", self.loss_key(loss, examples.form)), size, write)
        settings = {**settings, "share": 1 if loss is sse else 1 / len(order)}
        (totals,) = runner.run(examples.data, Batches.cut(order, size), settings)
        return float(totals.sum(dtype=np.float64))

    def gradients(self, examples: Examples, loss: Loss) -> tuple[float, list[NDArray[Any]]]:
        """J and ∂J/∂W for all the rows as one batch. Zeros for what is not learned by descent."""
        order = self.in_order(examples)
        settings = self.layer_settings(np.array([float(self.steps)]))
        sums = [self.arrays[self.memory(weight, "gradient")] for weight in self.network.weights]
        try:
            capacity = capacity_for(examples.rows, None)
            cost = self.add_gradients(examples, loss, order, capacity, settings)
            cost /= 1 if loss is sse else examples.rows
            return cost, [self.backend.to_numpy(total) for total in sums]
        finally:
            for total in sums:
                total[...] = 0

    def settle(self, examples: Examples, batch_size: int | None) -> None:
        """Measures the running statistics afresh, as those from training lag behind the weights."""
        if not self.network.updates:
            return
        if examples.on_disk:
            few = min(examples.rows, max(_SETTLING_ROWS, batch_size or 0))
            rows = (spread(number, examples.rows) for number in range(few))
            examples = examples.taken([slice(row, row + 1) for row in rows], self.backend)
        form, batch_size = Form(examples.form.padded), capacity_for(examples.rows, batch_size)
        runner = self.runner(
            ("settle", form), batch_size, lambda: programs.statistics_program(self.network, form)
        )
        order = examples.numbered(shuffled(self.backend.arrays, self.seed, 0, examples.rows, 1))
        batches = Batches.cut(order[: max(_SETTLING_ROWS, batch_size)], batch_size)
        settings = self.layer_settings(np.arange(float(len(batches.rows))))
        news = batches.rows / batches.rows.cumsum()
        runner.run(examples.data[: 1 + form.padded], batches, {**settings, "news": news})


def capacity_for(rows: int, batch_size: int | None) -> int:
    """The batch size to compile for. It is not the row count, so that other counts can reuse it."""
    all_rows = max(8, 1 << (rows - 1).bit_length())
    return all_rows if batch_size is None else min(batch_size, max(1024, all_rows))
