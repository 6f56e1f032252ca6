"""A whole network as one layer of another, which starts from a copy of its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.layer import MASK, Layer, Scope
from tanul.layers.merging import with_axes
from tanul.layers.tracing import Owners
from tanul.program.axes import SAMPLES, Axis, LayerAxis
from tanul.program.graph import remade, rewrite
from tanul.program.values import Value, as_value, expand


@dataclass(eq=False)
class Nested(Layer):
    network: Architecture
    get_weights: Callable[[], Sequence[ArrayLike]]
    owners: Owners
    last: int = -1  # the stage whose output it gives

    def forward(self, x: Any, scope: Scope) -> Value:
        network, output = self.network, self.network.stages[self.last].output
        if network.inputs or (network.outputs and output is network.output):
            raise TanulError("Only a network with one input and one output can be a layer.")
        if isinstance(x, list) or x.shape != network.x.shape:
            raise TanulError(f"It takes the shape {network.x.shape}.")
        mask = (
            scope.mask_for(x) if scope.has_time(x) else expand(as_value(1), x.axes[:2]).named(MASK)
        )
        new = {
            network.x: with_axes(x, network.x.axes),
            network.mask: with_axes(mask, network.mask.axes),
        }
        used = network.used_by(output)
        for weight, start in zip(network.weights, self.get_weights(), strict=True):
            if weight in used:
                rate = network.frozen.get(weight, weight.rate)
                new[weight] = scope.weight(weight.name, weight.axes, start, rate, weight.decay)
        for one, own in self.owners:
            scope.own(one, [new[w] for k in own if (w := network.weights[k]) in used])
        statistics = {old: value for old, value in network.statistics.items() if old in used}
        masks = [v for v in network.masks if v.axes[1] in output.axes][-1:]
        made = rewrite(
            [output, *statistics.values(), *masks],
            lambda value, inputs: new[value] if value in new else remade(value, inputs),
        )
        for old, value in statistics.items():
            scope.update(new[old], made[value])
        # Each use gets axes of its own, as it may be padded differently.
        axes: dict[Axis, Axis] = {a: LayerAxis(a.name, a.size) for a in output.axes[1:]}
        for own_mask in masks:
            scope.pad(with_axes(made[own_mask], (SAMPLES, axes[own_mask.axes[1]])))
        return with_axes(made[output], (SAMPLES, *axes.values()))

    def describe(self) -> str:
        return f"Network({self.last % len(self.network.stages) + 1} layers)"
