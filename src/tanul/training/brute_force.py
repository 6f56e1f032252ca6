"""Brute force: the cost of every combination of values for some weights.

The program is the one that trains, turned round: the data is built in, and each sample of a
batch is one candidate. So the candidates fill the vectors' lanes, and each is really evaluated.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Batches
from tanul.checks import number, positive, whole
from tanul.errors import TanulError
from tanul.layers.losses import Loss
from tanul.program import math
from tanul.program.axes import SAMPLES, count
from tanul.program.batching import varying_by_sample, with_rows_built_in
from tanul.program.graph import Program
from tanul.program.values import Input, Setting, Value, Variable, element_number, expand
from tanul.runtime.examples import Examples
from tanul.training import programs
from tanul.training.divergence import check_first_loss
from tanul.training.fit import Fit
from tanul.training.solvers import Solver
from tanul.training.state import TrainingState
from tanul.typing import Floats

Choice = str | tuple[Any, ...]  # "W2" for a whole array, or ("W1", 0, 2) for one weight
Element = tuple[Variable, tuple[int, ...]]
MOST_AT_ONCE = 1 << 20  # candidates in one call
_BEST_SPEED = 10**9  # candidates a second
_MOST_NUMBERS = 1 << 22  # that the data gives for one candidate
_MOST_KEPT = 10**8  # costs in a whole grid


@dataclass
class BruteForce(Solver):
    """Tries `points` evenly spaced values between `limits` for each of the chosen `weights`.

    By default all weights are chosen. A grid that would take over `seconds` is refused.
    """

    weights: Sequence[Choice] | None = None
    points: int = 1000
    limits: tuple[float, float] = (-5, 5)
    seconds: float = 60

    usual_epochs: ClassVar[int] = 1

    @property
    def values(self) -> Floats:
        """What is tried for each weight."""
        if not 2 <= whole("points", self.points) <= MOST_AT_ONCE or np.shape(self.limits) != (2,):
            raise TanulError(f"A grid needs 2 to {MOST_AT_ONCE:,} points, and two limits.")
        low = number("The lower limit", self.limits[0], -1e30, 1e30)
        return np.linspace(low, number("The upper limit", self.limits[1], low, 1e30), self.points)

    def solve(self, fit: Fit) -> None:
        grid = _Grid(self, fit.state, fit.examples, fit.settings.loss)
        lowest, winner = np.inf, 0
        for part, costs in enumerate(grid.parts()):
            best = int(costs.argmin())
            if np.isnan(costs[best]):  # NumPy takes NaN for the least
                best = int(np.nan_to_num(costs, nan=np.inf, posinf=np.inf).argmin())
            if costs[best] < lowest:
                lowest, winner = float(costs[best]), part * len(costs) + best
        check_first_loss(lowest)
        digits = np.unravel_index(winner, grid.shape)
        for (weight, index), digit in zip(grid.elements, digits, strict=True):
            fit.state.arrays[weight][index] = self.values[digit]
        fit.record([lowest])
        fit.history.stopped = "flat" if fit.goes_on else fit.history.stopped

    def costs(self, state: TrainingState, examples: Examples, loss: Loss) -> NDArray[Any]:
        """Every candidate's cost, with one axis for each chosen weight."""
        grid = _Grid(self, state, examples, loss)
        if grid.size > _MOST_KEPT:
            raise TanulError(f"{grid.size:,} costs are too many to keep; {_MOST_KEPT:,} are not.")
        return np.concatenate([*grid.parts()]).reshape(grid.shape)


class _Grid:
    """The last few weights vary within a call, as data. The others are settings of the call."""

    def __init__(
        self, options: BruteForce, state: TrainingState, examples: Examples, loss: Loss
    ) -> None:
        self.options, self.values, self.state = options, options.values, state
        chosen = _chosen(options.weights, state.network.weights)
        self.weight_count = sum(1 if index else count(weight.axes) for weight, index in chosen)
        self._check_time(_BEST_SPEED)
        elements = (
            (w, i) for w, index in chosen for i in ([index] if index else np.ndindex(w.shape))
        )
        self.elements = list(dict.fromkeys(elements))
        self.shape = (options.points,) * len(self.elements)
        self.size = options.points ** len(self.elements)

        inner = sum(options.points**k <= MOST_AT_ONCE for k in range(1, len(self.shape) + 1))
        self.outer = len(self.shape) - inner
        columns = np.meshgrid(*[self.values] * inner, indexing="ij")
        backend = state.backend
        self.columns = [backend.to_backend(c.ravel().astype(backend.dtype)) for c in columns]
        self._load(examples, loss)

    def _load(self, examples: Examples, loss: Loss) -> None:
        state, backend = self.state, self.state.backend
        numbers = examples.rows * state.network.numbers_per_row
        if numbers > _MOST_NUMBERS:
            most = _MOST_NUMBERS // state.network.numbers_per_row
            raise TanulError(f"With this network, brute force takes at most {most:,} rows.")
        cost = programs.cost_program(state.network, loss, examples.form, learning=False)
        built_in = with_rows_built_in([*cost.inputs, *cost.results], examples.rows)
        total = 1 / loss.divisor(examples.rows) * built_in[cost.results[0]]

        inputs = [Input((SAMPLES,), name="candidate") for _ in self.columns]
        candidates = [*(Setting((), name=f"candidate {k}") for k in range(self.outer)), *inputs]
        replacements: dict[Value, Value] = {}
        for (weight, index), candidate in zip(self.elements, candidates, strict=True):
            is_it = math.equal(element_number(weight.axes), _flat(index, weight))
            others = replacements.get(weight, expand(weight, (SAMPLES, *weight.axes)))
            replacements[weight] = math.where(is_it, candidate, others)
        total = expand(varying_by_sample(total, replacements), (SAMPLES,))

        data = [variable for v in cost.inputs if isinstance(variable := built_in[v], Variable)]
        arrays = [backend.zeros(variable.shape) for variable in data]
        for array, given in zip(arrays, examples.data, strict=True):
            array[...] = given[state.in_order(examples)].reshape(array.shape)
        arrays += [state.arrays[weight] for weight in cost.variables]
        self.batch_size = min(8192, max(32, backend.working_memory // (4 * numbers)))
        program = Program(inputs, [*data, *cost.variables], [total])
        self.runner = backend.load(program, arrays, self.batch_size)

    def parts(self) -> Iterator[NDArray[Any]]:
        """The costs, in the order of the grid, a call's worth at a time."""
        order = self.state.backend.arrays.arange(len(self.columns[0]), dtype=np.int64)
        sample, seconds = Batches.cut(order[: 4 * self.batch_size], self.batch_size), []
        for _ in range(3):  # the first call also compiles
            started = perf_counter()
            self._run(sample, [0.0] * self.outer)
            seconds.append(perf_counter() - started)
        self._check_time(len(sample.order) / min(seconds))
        batches = Batches.cut(order, self.batch_size)
        for outer in itertools.product(self.values, repeat=self.outer):
            yield self._run(batches, outer)

    def _run(self, batches: Batches, outer: Sequence[float]) -> NDArray[Any]:
        settings = {f"candidate {k}": value for k, value in enumerate(outer)}
        known = self.state.layer_settings()
        return np.asarray(self.runner.run(self.columns, batches, {**known, **settings})[0])

    def _check_time(self, speed: float) -> None:
        points, limit = self.options.points, positive("seconds", self.options.seconds)
        size = Decimal(points) ** min(self.weight_count, 100_000)  # no float holds these
        seconds = size / Decimal(speed)
        if seconds > limit:
            units = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}
            unit = next((name for name, length in units.items() if seconds > 2 * length), "seconds")
            raise TanulError(
                f"{points:,} values for each of {self.weight_count:,} weights make {size:.1e} "
                f"candidates, which would take about {seconds / units.get(unit, 1):.2g} {unit}. "
                f"Choose fewer weights or points, or allow more than seconds={limit:g}."
            )


def _flat(index: tuple[int, ...], weight: Variable) -> int:
    return int(np.ravel_multi_index(index, weight.shape)) if index else 0


def _chosen(choices: Sequence[Choice] | None, weights: list[Variable]) -> list[Element]:
    """Each choice as an array and an index into it, which is empty for the whole array."""
    chosen: list[Element] = [(weight, ()) for weight in weights if weight.rate and choices is None]
    for choice in [choices] if isinstance(choices, str) else choices or []:
        name, *index = choice if isinstance(choice, tuple | list) else [choice]
        named = [weight for weight in weights if weight.name == name]
        if len(named) != 1:
            names = ", ".join(weight.name for weight in weights)
            raise TanulError(f"{name!r} must name one of the network's arrays: {names}.")
        shape, at = named[0].shape, tuple(whole("An index", k, least=0) for k in index)
        if at and (len(at) != len(shape) or any(k >= n for k, n in zip(at, shape, strict=True))):
            raise TanulError(f"{name} has shape {shape}, and so no element {at}.")
        chosen.append((named[0], at))
    if not chosen:
        raise TanulError("Brute force needs at least one weight to try.")
    return chosen
