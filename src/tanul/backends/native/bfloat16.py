"""Large products in bfloat16, of which a processor can do two in the time of one in float32.

A word of 32 bits holds two factors: that of a term in the first half of the sum, and that of its
partner in the second half. One instruction multiplies both pairs and adds them to a float32 sum.
"""

from dataclasses import replace

from tanul.backends.native.code import Vector
from tanul.backends.schedule.blocks import view_base
from tanul.program import math
from tanul.program.axes import Axis, PositionLike, as_position, count, without
from tanul.program.graph import Program, remade
from tanul.program.operations import Contract, View
from tanul.program.values import Map, Value

FEWEST_USES = 24  # of each packed number; with fewer, packing takes back the gain
FEWEST_TERMS = 16  # of a sum that is worth packing


class Packed(Map):
    """Two numbers, each rounded to its upper 16 bits, in one word."""

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and all(value.axes == self.axes for value in self.inputs)


class PairedContract(Contract):
    """A sum of products of packed pairs."""


def with_paired_products(program: Program, block: Axis) -> Program:
    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        value = remade(value, inputs)
        axis = _axis_to_halve(value, block) if isinstance(value, Contract) else None
        if axis is None:
            return value
        half = Axis(axis.name, axis.size // 2)
        total: Value = PairedContract(value.axes, tuple(_packed(v, axis, half) for v in inputs))
        if axis.size % 2:  # the last term has no partner
            last = tuple(math.view(v, {axis: axis.size - 1}) for v in inputs)
            total = Contract(value.axes, last) + total
        return total

    return program.rewritten(change)


def _axis_to_halve(product: Contract, block: Axis) -> Axis | None:
    stored = [view_base(value) for value in product.inputs]
    summed = without(product.input_axes, [*product.axes, block])
    moved = [axis for v in product.inputs if isinstance(v, View) for axis in v.index_map]
    shared = [axis for axis in without(summed, moved) if all(axis in v.axes for v in stored)]
    is_reused = count(product.input_axes) >= FEWEST_USES * sum(count(v.axes) for v in stored)
    if not is_reused or count(summed) < FEWEST_TERMS:
        return None
    return next((axis for axis in shared if axis.size > 1), None)


def _packed(value: Value, axis: Axis, half: Axis) -> Value:
    """Windows overlap, so it is what they look at that is packed."""

    def halved(whole: Value) -> tuple[Axis, ...]:
        return tuple(half if other is axis else other for other in whole.axes)

    def part(index: PositionLike) -> Value:
        return View(halved(stored), (stored,), index_map={axis: as_position(index)})

    stored = view_base(value)
    packed = Packed(halved(stored), (part(half), part(half + half.size)), function="pack")
    return packed if value is stored else replace(value, axes=halved(value), inputs=(packed,))


def pack(low: Vector, high: Vector) -> Vector:
    low, high = (vector.cast("bitcast", "i32") + 0x8000 for vector in (low, high))  # this rounds
    return ((low >> 16) ^ (high & 0xFFFF0000)).cast("bitcast", "float")


def add_paired_products(a: Vector, b: Vector, total: Vector) -> Vector:
    code, width = total.code, total.width
    if width < 4:  # the instruction's narrowest form
        lanes = [lane % width for lane in range(4)]
        return add_paired_products(*(v.shuffle(lanes) for v in (a, b, total))).shuffle(range(width))
    kind = f"<{2 * width} x bfloat>"
    factors = [(kind, code.make(f"bitcast {v.type} {v} to {kind}")) for v in (a, b)]
    name = f"x86.avx512bf16.dpbf16ps.{32 * width}"
    return Vector(code, code.call(total.type, name, (total.type, total), *factors), width)
