"""What both formats are printed from: up to three programs, and what their ends mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.export.quantising import rounded, scales_for, with_bytes
from tanul.layers.architecture import Architecture
from tanul.preprocessing.columns import Field
from tanul.preprocessing.formulas import Formula, Known
from tanul.program.axes import SAMPLES, Axes, Axis
from tanul.program.graph import Program, walk
from tanul.program.operations import Delay, Scatter
from tanul.program.values import Arange, Input, Map, Setting, Value

C_MARK = "/* Written by tanul export."  # how its files start

Array = NDArray[Any]


@dataclass
class Part:
    program: Program
    tables: dict[Value, Array]  # the numbers that the program's variables stand for
    double: bool = False  # if not, float32

    @classmethod
    def of(cls, formula: Formula, shape: Sequence[int]) -> Part:
        """Scaling runs in double, where a large offset cancels exactly."""
        result = formula(given := Input(sample_axes(shape)))
        tables: dict[Value, Array] = {v: v.numbers for v in walk([result]) if isinstance(v, Known)}
        return cls(Program([given], [], [result]), tables, double=True)


def sample_axes(shape: Sequence[int]) -> Axes:
    return SAMPLES, *(Axis("input", size) for size in shape)


@dataclass(eq=False)
class Bundle:
    architecture: Architecture
    weights: Sequence[Array]
    # A sample is an array, a table's row, the rows of a sequence, or a forecast's or log's window.
    sample: Literal["array", "row", "sequence", "window", "log"] = "array"
    fields: Sequence[Field] = ()
    encode: Formula | None = None  # from raw numbers to the network's input
    decode: Formula | None = None  # from its output to quantities or probabilities
    targets: Sequence[str] = ()
    labels: Sequence[Any] = ()
    threshold: tuple[int, float] | None = None  # a class, and the probability that it needs
    sequence: Field | None = None  # the column that names each row's sequence
    clock: Field | None = None  # the column that orders the rows
    has_gaps: bool = False  # whether a window keeps the empty cells of its series
    int8: bool = False  # whether large weights are stored as bytes
    remarks: list[str] = field(default_factory=list)  # for whoever calls it

    @property
    def input_shape(self) -> tuple[int, ...]:
        *steps, channels = self.architecture.x.shape
        return *steps, len(self.fields) or channels

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.labels),) if self.labels else self.architecture.output.shape

    @cached_property
    def has_lengths(self) -> bool:
        """Whether a sample is a sequence, which may be shorter than the input."""
        x, values = self.architecture.x, self.architecture.values
        if self.sample != "array" or self.architecture.inputs:
            return self.sample == "sequence"
        reads_in_turn = any(isinstance(v, Delay) and v.time is x.axes[1] for v in values)
        return len(x.shape) == 2 or reads_in_turn or self.architecture.item_count is not None

    @cached_property
    def encoder(self) -> Part | None:
        return Part.of(self.encode, self.input_shape) if self.encode else None

    @cached_property
    def decoder(self) -> Part | None:
        return Part.of(self.decode, self.architecture.output.shape) if self.decode else None

    def network(self, padded: bool) -> Part:
        """Inference, from x, and from the lengths if the sequences may be padded."""
        net = self.architecture
        outputs = [stage.output for stage in net.stages]
        program = net.program(outputs, padded)
        if any(map(_needs_more_than_its_row, walk(program.results[-1:]))):
            culprit = next(
                stage.name
                for stage, output in zip(net.stages, program.results, strict=True)
                if any(map(_needs_more_than_its_row, walk([output])))
            )
            raise TanulError(
                f"The layer {culprit!r} cannot be exported: even in prediction, it uses noise or "
                "the other rows of its batch."
            )
        program.results = program.results[-1:]
        tables: dict[Value, Array] = dict(zip(net.weights, self.weights, strict=True))
        return (
            Part(*with_bytes(program, tables, self._scales)) if self.int8 else Part(program, tables)
        )

    @cached_property
    def _scales(self) -> dict[Value, Array]:
        """Tables that are never learned, like those of a Fourier transform, stay exact."""
        net = self.architecture
        exact: set[Value] = {w for w in net.weights if not net.frozen.get(w, w.rate)}
        tables: dict[Value, Array] = dict(zip(net.weights, self.weights, strict=True))
        return scales_for(net.program([net.output], padded=False), tables, exact)

    def rounded_weights(self) -> list[Array]:
        """What the bytes stand for."""
        each = zip(map(self._scales.get, self.architecture.weights), self.weights, strict=True)
        return [own if scales is None else rounded(own, scales) * scales for scales, own in each]


def _needs_more_than_its_row(value: Value) -> bool:
    return (
        isinstance(value, Setting | Scatter)
        or (isinstance(value, Arange) and SAMPLES in value.axes)
        or (isinstance(value, Map) and value.function == "hash")
        or (SAMPLES in value.input_axes and SAMPLES not in value.axes)
    )
