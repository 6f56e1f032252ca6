"""What a layer is, and the scope in which it asks for weights."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.checks import number
from tanul.errors import TanulError
from tanul.layers.graphs import Node
from tanul.layers.initializers import Initializer, glorot
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, count
from tanul.program.derivatives import HASH_RANGE
from tanul.program.operations import View
from tanul.program.values import Operand, Setting, Value, Variable, element_number

MOST_NUMBERS = 1 << 28  # of a network's weights
MASK = "mask of the padding"  # the name of one that is no view of an earlier mask
MOST_NESTED = 30  # uses of a layer within itself


class Layer(ABC):
    """A step of a network. Write `forward`; its gradient and machine code follow from it."""

    trainable = True  # if not, its weights and statistics stay as they are

    @abstractmethod
    def forward(self, x: Value, scope: Scope) -> Value:
        """The layer's output for the input x, whose axes are (samples, ..., features).

        If the layer was called on several values, x is a list of them.
        """

    def __call__(self, *given: Any) -> Node:
        """In a graph: what the layer gives for an `Input`, or for what other layers gave."""
        sources = (
            tuple(given[0]) if len(given) == 1 and isinstance(given[0], list | tuple) else given
        )
        if not sources or not all(isinstance(source, Node) for source in sources):
            raise TanulError(
                f"{self.title()} is called on a tanul.Input, or on what another layer gave. Within "
                "forward, write scope.apply(layer, x). For arrays, use a Network's predict."
            )
        return Node(self, sources)

    def __setattr__(self, name: str, value: object) -> None:
        check_spelling(self, name)
        super().__setattr__(name, value)

    def given_name(self) -> str | None:
        return name if isinstance(name := getattr(self, "name", None), str) else None

    def title(self) -> str:
        """For messages."""
        return self.describe() + (f" named {name!r}" if (name := self.given_name()) else "")

    def describe(self) -> str:
        """The layer as it would be typed, without the arguments that have their defaults."""
        arguments = []
        for one in getattr(self, "__dataclass_fields__", {}).values():
            given = getattr(self, one.name, one.default)
            if one.repr and one.name in vars(self) and repr(given) != repr(one.default):
                arguments.append(f"{one.name}={getattr(given, '__name__', repr(given))}")
        return f"{type(self).__name__}({', '.join(arguments)})"


def check_spelling(thing: object, name: str) -> None:
    """`layer.trainble = False` must not pass in silence."""
    is_near = name[0] in "tT" and get_close_matches(name.lower(), ["trainable"], cutoff=0.85)
    if is_near and name != "trainable":
        raise TanulError(f"A {type(thing).__name__} has no {name!r}. Did you mean 'trainable'?")


@dataclass(kw_only=True)
class BuiltIn(Layer):
    """A layer of tanul's own. It can be named, and takes no attribute that it does not know."""

    name: str | None = field(default=None, repr=False)
    trainable: bool = field(default=True, repr=False)

    takes_several: ClassVar[bool] = False

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dataclass_fields__ and type(self).__module__.startswith("tanul."):
            known = ", ".join(one.name for one in fields(self))
            raise TanulError(f"A {type(self).__name__} has no {name!r}, only {known}.")
        super().__setattr__(name, value)


class Scope:
    """Hands out weights and noise while the layers write their formulas."""

    mask: Value  # the latest of the masks

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.weights: dict[Variable, NDArray[np.float64]] = {}
        self.weight_count = 0  # the numbers in them all
        self.updates: dict[Variable, Value] = {}
        self.owners: list[tuple[Any, list[Variable]]] = []  # each layer, with its weights
        self.depth = 0  # layers with weights so far: the 1 of W1
        # For each axis of time, (samples, time): 1 within a sequence, 0 in its padding.
        self._masks: dict[Axis, Value] = {}
        self._made: list[Variable] = []
        self._shared: Iterator[Variable] | None = None
        self._open: list[Layer] = []
        self._noises = 0

    @contextmanager
    def sharing(self, earlier: list[Variable] | None) -> Iterator[list[Variable]]:
        """Meanwhile, `weight` hands out the `earlier` ones again. Or it lists the new ones."""
        self._shared = None if earlier is None else iter(earlier)
        known, made = len(self._made), list[Variable]()
        yield made
        made += self._made[known:]

    def weight(
        self,
        name: str,
        axes: Sequence[Axis],
        start: Initializer | ArrayLike = glorot,
        rate: float = 1,
        decay: float = 1,
    ) -> Value:
        """New weights. `rate` and `decay` multiply the optimiser's; a rate of 0 freezes them."""
        if self._shared:
            return self._again(next(self._shared, None), tuple(axes))
        self.weight_count += count(axes)
        if self.weight_count > MOST_NUMBERS:
            raise TanulError(f"A network can have at most {MOST_NUMBERS:,} weights.")
        rate, decay = number("rate", rate), number("decay", decay)
        weight = Variable(tuple(axes), name=name, rate=rate, decay=decay)
        values = start(self.random, weight.shape) if callable(start) else start
        self.weights[weight] = np.broadcast_to(np.asarray(values, np.float64), weight.shape)
        self._made.append(weight)
        return weight

    def _again(self, earlier: Variable | None, axes: tuple[Axis, ...]) -> Value:
        shape = tuple(axis.size for axis in axes)
        if earlier is None or earlier.shape != shape:
            had = earlier.shape if earlier is not None else "none"
            raise TanulError(
                f"It is shared, but needs weights of shape {shape} where it had {had}."
            )
        renamed = {old: new for old, new in zip(earlier.axes, axes, strict=True) if old is not new}
        return math.view(earlier, renamed) if renamed else earlier

    def own(self, layer: object, weights: Sequence[Value]) -> None:
        """These weights are frozen whenever the layer is not `trainable`."""
        if own := [weight for weight in weights if isinstance(weight, Variable)]:
            self.owners.append((layer, own))

    def update(self, statistic: Value, value: Value) -> None:
        """Gives a frozen weight, such as a running mean, a new value at each training step."""
        if isinstance(statistic, View) and set(value.axes) == set(statistic.axes):  # it is shared
            pairs = zip(statistic.axes, statistic.inputs[0].axes, strict=True)
            value = math.view(value, {new: old for new, old in pairs if old is not new})
            statistic = statistic.inputs[0]
        is_frozen = isinstance(statistic, Variable) and not statistic.rate
        if not is_frozen or set(value.axes) != set(statistic.axes):
            raise TanulError(f"{statistic!r} needs a rate of 0, and the axes of {value!r}.")
        assert isinstance(statistic, Variable)
        is_again = self._shared and statistic in self.updates
        self.updates[statistic] = 0.5 * (self.updates[statistic] + value) if is_again else value

    def noise(self, like: Value) -> Value:
        """Uniform noise from 0 to 1: a hash of the seed, layer, step, row and element."""
        self._noises += 1
        element = element_number(like.axes[1:])
        noise: Value = Setting((), name="seed")
        for part in (self._noises, Setting((), name="step"), math.arange(SAMPLES), element):
            noise = noise.apply("hash", part)
        return noise * (1 / HASH_RANGE)

    def pad(self, mask: Value) -> None:
        """Says where the sequences along the mask's second axis end."""
        self.mask = self._masks[mask.axes[1]] = mask

    def has_time(self, x: Value) -> bool:
        """Whether x still has an axis along which sequences may be padded."""
        return not self._masks.keys().isdisjoint(x.axes)

    def mask_for(self, x: Value) -> Value:
        return next((self._masks[axis] for axis in x.axes if axis in self._masks), self.mask)

    def unpadded(self, x: Value, otherwise: Operand = 0) -> Value:
        """x within each sequence, and `otherwise` in its padding."""
        return math.where(self.mask_for(x), x, otherwise) if self.has_time(x) else x

    def mean(self, x: Value, *axes: Axis) -> Value:
        """The mean over some axes, not counting the padding of sequences."""
        mask = self.mask_for(x)
        if mask.axes[1] not in axes:
            return math.mean(x, *axes)
        share = math.mean(mask, *(axis for axis in axes if axis in mask.axes))
        return math.mean(self.unpadded(x), *axes) / math.maximum(share, 1e-12)

    def apply(self, layer: object, x: Any) -> Value:
        """Passes x, or a list of values, through a layer, naming that layer in any error."""
        if not isinstance(layer, Layer):
            raise TanulError(f"Expected a layer, such as tanul.Dense(8), but got {layer!r}.")
        if sum(one is layer for one in self._open) > MOST_NESTED:
            raise Cycle(f"The layer {type(layer).__name__} holds itself, which makes a cycle.")
        known = len(self._made)
        self._open.append(layer)
        try:
            if isinstance(x, list) and not getattr(layer, "takes_several", True):
                raise TanulError("It takes one value. Join them with Add or Concatenate.")
            y = layer.forward(x, self)
        except Cycle:
            raise
        except TanulError as error:
            shapes = " and ".join(str(one.shape) for one in (x if isinstance(x, list) else [x]))
            raise TanulError(f"{layer.title()}, given shape {shapes}: {error}") from None
        finally:
            self._open.pop()
        if not isinstance(y, Value) or y.axes[:1] != (SAMPLES,) or not y.shape:
            raise TanulError(
                f"{layer.title()} must give a value with samples and features, not {y!r}."
            )
        self.own(layer, self._made[known:])
        return y


class Cycle(TanulError):
    """Such a layer cannot even be described."""
