"""A network's weights in a back end's memory, and the programs that are ready to run on them."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tanul.backends.base import Array, Backend, Runner, Settings
from tanul.layers.architecture import Architecture
from tanul.program.derivatives import HASH_RANGE
from tanul.program.graph import Program
from tanul.runtime.examples import Examples
from tanul.typing import Floats

_MOST_RUNNERS = 16
_FILLING_ROWS = 48


class Session:
    def __init__(self, network: Architecture, backend: Backend, seed: int) -> None:
        self.network, self.backend, self.seed = network, backend, seed
        self.arrays = {weight: backend.zeros(weight.shape) for weight in network.weights}
        self._runners: dict[Hashable, Runner] = {}

    def copy_weights(self) -> list[Array]:
        return [self.arrays[weight].copy() for weight in self.network.weights]

    def put_weights(self, arrays: Sequence[Array]) -> None:
        for weight, array in zip(self.network.weights, arrays, strict=True):
            self.arrays[weight][...] = self.backend.to_backend(array)

    def runner(self, key: Hashable, batch_size: int, write: Callable[[], Program]) -> Runner:
        """The program that `write` gives, which is called only for a new key."""
        runner = self._runners.get((key, batch_size))
        if runner is None:
            if len(self._runners) >= _MOST_RUNNERS:
                self.forget_programs()
            program = write()
            variables = [self.arrays[variable] for variable in program.variables]
            runner = self.backend.load(program, variables, batch_size)
            self._runners[key, batch_size] = runner
        return runner

    def forget_programs(self) -> None:
        self._runners = {}

    def rows_at_once(self, wanted: int) -> int:
        """The wanted number of rows, or as many as the back end's working memory holds."""
        fitting = self.backend.working_memory / (4 * self.network.numbers_per_row)
        # Enough rows to fill the vectors are worth more memory, but not any amount.
        most = max(1, fitting, min(_FILLING_ROWS, 16 * fitting))
        while wanted > most:  # halves, so that no part is left nearly empty
            wanted = -(-wanted // 2)
        return wanted

    def in_order(self, examples: Examples) -> Array:
        return examples.indices(self.backend.arrays.arange(examples.rows, dtype=np.int64))

    def layer_settings(self, steps: Floats | None = None) -> Settings:
        """What dropout and batch normalisation ask for, at these steps of training."""
        if not self.network.settings:
            return {}
        steps = np.zeros(1) if steps is None else steps
        step = steps - (steps[0] - steps[0] % HASH_RANGE)  # small enough for float32
        return {"seed": self.seed % HASH_RANGE, "step": step, "news": 1 / (steps + 1)}
