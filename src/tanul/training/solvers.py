"""Optimisers that look at all rows at once, and use the cost's curvature as well as its slope."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tanul.backends.base import Batches
from tanul.checks import positive, whole
from tanul.errors import TanulError
from tanul.layers.losses import squared_error
from tanul.program.axes import count
from tanul.storage.records import record
from tanul.training import programs
from tanul.training.divergence import check_first_loss
from tanul.training.fit import Fit
from tanul.typing import Floats


class Solver(ABC):
    """An optimiser that takes no batches. Each of its iterations counts as an epoch."""

    usual_epochs: ClassVar[int] = 1000

    @abstractmethod
    def solve(self, fit: Fit) -> None:
        """Improves the weights for as long as the fit goes on."""


class _Learned:
    """The weights that are learned, as one vector of float64."""

    def __init__(self, fit: Fit) -> None:
        self.state = fit.state
        self.weights = [weight for weight in fit.state.network.weights if weight.rate]
        if not self.weights:
            raise TanulError("This network has no weights to learn.")
        self.ends = np.cumsum([count(weight.axes) for weight in self.weights])
        self.best = self.joined([self.state.arrays[weight] for weight in self.weights])

    def joined(self, arrays: list[Any]) -> Floats:
        flat = [self.state.backend.to_numpy(array).ravel() for array in arrays]
        return np.concatenate(flat, dtype=np.float64)

    def put(self, vector: Floats) -> None:
        for weight, part in zip(self.weights, np.split(vector, self.ends[:-1]), strict=True):
            values = part.reshape(weight.shape).clip(-1e30, 1e30)
            self.state.arrays[weight][...] = self.state.backend.to_backend(values)

    def __enter__(self) -> _Learned:
        return self

    def __exit__(self, *_: object) -> None:
        self.put(self.best)  # the last weights tried may have been rejected


@record("memory", {"kind": "LBFGS"})
@dataclass
class LBFGS(Solver):
    """SciPy's L-BFGS, which estimates the curvature from the last `memory` gradients."""

    memory: int = 20

    def solve(self, fit: Fit) -> None:
        from scipy.optimize import minimize

        def cost_and_gradient(vector: Floats) -> tuple[float, Floats]:
            learned.put(vector)
            cost, gradients = fit.state.gradients(fit.examples, fit.settings.loss)
            pairs = zip(fit.state.network.weights, gradients, strict=True)
            slope = learned.joined([gradient for weight, gradient in pairs if weight.rate])
            if np.isfinite(cost) and np.isfinite(slope).all():
                return cost, slope
            return 1e30, np.zeros_like(slope)  # a step too far: the search comes back

        def after_iteration(intermediate_result: Any) -> None:
            learned.best = intermediate_result.x.copy()
            learned.put(learned.best)
            fit.record([float(intermediate_result.fun)])
            if not fit.goes_on:
                raise StopIteration

        # With no tolerances, it goes on until rounding hides any further fall.
        options = {
            "maxcor": min(whole("memory", self.memory), fit.settings.epochs),
            "ftol": 0,
            "gtol": 0,
        }
        options |= {"maxiter": fit.settings.epochs, "maxfun": 100 * fit.settings.epochs}
        with _Learned(fit) as learned:
            check_first_loss(fit.state.gradients(fit.examples, fit.settings.loss)[0])
            how = {"method": "L-BFGS-B", "jac": True, "callback": after_iteration}
            minimize(cost_and_gradient, learned.best, options=options, **how)
        if fit.goes_on:
            fit.history.stopped = "flat"


@record("damping", {"kind": "LevenbergMarquardt"})
@dataclass
class LevenbergMarquardt(Solver):
    """For squared errors e with Jacobian A: solves (AᵀA + λI) Δ = Aᵀe, and takes Δ off W.

    The damping λ shrinks after a step that helps, towards Gauss–Newton, and grows after one that
    does not, towards a short step of plain descent.
    """

    damping: float = 1e-3

    most_weights: ClassVar[int] = 2000

    def solve(self, fit: Fit) -> None:
        damping = positive("damping", self.damping)
        with _Learned(fit) as learned:
            self._check(fit, len(learned.best))
            cost = fit.state.loss(fit.examples, fit.settings.loss)
            check_first_loss(cost)
            while fit.goes_on:
                # In the eigenvectors of AᵀA, each further λ that is tried costs only a division.
                curvature, slope = _normal_equations(fit, len(learned.best))
                sizes, directions = np.linalg.eigh(curvature)
                along = directions.T @ slope
                while damping < 1e12:
                    tried = learned.best - directions @ (along / (sizes.clip(0) + damping))
                    learned.put(tried)
                    if (new_cost := fit.state.loss(fit.examples, fit.settings.loss)) < cost:
                        break
                    damping *= 4
                else:
                    fit.history.stopped = "flat"
                    return
                learned.best, cost, damping = tried, new_cost, max(damping / 3, 1e-15)
                fit.record([cost])

    def _check(self, fit: Fit, weights: int) -> None:
        network = fit.state.network
        if weights > self.most_weights:
            raise TanulError(
                f"Levenberg–Marquardt solves for all weights at once, and takes at most "
                f"{self.most_weights:,}. This network has {weights:,}: use LBFGS or Adam."
            )
        if fit.settings.loss.formula is not squared_error or fit.state.network.outputs:
            raise TanulError(
                "Levenberg–Marquardt needs one output, and the loss 'mse' or 'sse'. Try LBFGS."
            )
        pads_output = fit.examples.form.padded and network.x.axes[1] in network.output.axes
        if network.updates or pads_output:
            raise TanulError(
                "Levenberg–Marquardt takes neither batch normalisation nor outputs of unequal "
                "length. Try LBFGS."
            )


def _normal_equations(fit: Fit, weights: int) -> tuple[Floats, Floats]:
    """AᵀA and Aᵀe, added up a few rows at a time, so that A is never held whole."""
    state, examples, size = fit.state, fit.examples, 256
    runner = state.runner(
        ("jacobian", examples.form),
        size,
        lambda: programs.error_program(state.network, examples.form),
    )
    curvature, slope = np.zeros((weights, weights)), np.zeros(weights)
    order = state.in_order(examples)
    for first in range(0, examples.rows, 8 * size):
        batches = Batches.cut(order[first : first + 8 * size], size)
        for output in range(count(state.network.output.axes)):
            settings = {**state.layer_settings(), "output": output}
            errors, *parts = runner.run(examples.data, batches, settings)
            jacobian = np.hstack([part.reshape(len(errors), -1) for part in parts], dtype=float)
            curvature += jacobian.T @ jacobian
            slope += jacobian.T @ errors
    return np.nan_to_num(curvature, posinf=0, neginf=0), np.nan_to_num(slope, posinf=0, neginf=0)
