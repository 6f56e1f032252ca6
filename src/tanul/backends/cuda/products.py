"""Finds the contractions that are large enough for cuBLAS, and makes them matrix products."""

from dataclasses import dataclass

from tanul.backends.schedule.kernels import Buffer, Kernel
from tanul.program.axes import Axes, count, without
from tanul.program.graph import Program, Recurrence, in_running_order, needs, remade, walk
from tanul.program.operations import Contract, Delay, View
from tanul.program.values import Value, Variable, copy_of

# In multiplications. cuBLAS splits a step into many kernels, which only a large product repays.
WORTH_SPLITTING = 1 << 28
WORTH_A_CALL = 1 << 24
NARROWEST = 32  # a thinner product waits for memory anyway, and is better fused with its formulas


def with_matrix_products(program: Program, bfloat16: bool) -> tuple[Program, set[Value]]:
    """The program with plain matrices on both sides of each large product, and those products."""
    order = in_running_order(program.roots)
    large = [value for value in order if not isinstance(value, Recurrence) and _is_large(value)]
    if max((count(value.input_axes) for value in large), default=0) < WORTH_SPLITTING:
        return program, set()
    delayed = {needs(value)[0] for value in walk(program.roots) if isinstance(value, Delay)}
    products: set[Value] = set()
    copies: dict[tuple[Value, Axes], Value] = {}

    def as_matrix(old: Value, new: Value, own: Axes, summed: Axes) -> Value:
        # The master weights stay in float32, so bfloat16 needs a copy of them too.
        is_plain = not isinstance(old, View | Delay) and old not in delayed
        is_plain = is_plain and not (bfloat16 and isinstance(old, Variable))
        if is_plain and new.axes in (own + summed, summed + own):
            return new
        axes = own + summed if old.axes[0] in own else summed + own
        return copies.setdefault((old, axes), copy_of(new, axes))

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        if value not in large:
            return remade(value, inputs)
        summed = without(value.input_axes, value.axes)
        sides = [without(operand.axes, summed) for operand in value.inputs]
        matrices = tuple(map(as_matrix, value.inputs, inputs, sides, [summed] * 2, strict=True))
        if value.axes[0] in sides[1]:
            sides, matrices = sides[::-1], matrices[::-1]
        products.add(product := Contract(sides[0] + sides[1], matrices))
        return product if product.axes == value.axes else View(value.axes, (product,), index_map={})

    return program.rewritten(change), products


def _is_large(value: Value) -> bool:
    if not isinstance(value, Contract) or count(value.input_axes) < WORTH_A_CALL:
        return False
    a, b = (set(operand.axes) for operand in value.inputs)
    is_plain = set(value.axes) == a ^ b  # every axis is on exactly two of the three
    return is_plain and min(count(a - b), count(b - a), count(a & b)) >= NARROWEST


@dataclass
class Product:
    """C (rows, columns) = A (rows, depth) · B (depth, columns). A or B may lie transposed."""

    a: Buffer
    b: Buffer
    c: Buffer
    rows: int
    columns: int
    depth: int
    a_is_transposed: bool
    b_is_transposed: bool

    @classmethod
    def of(cls, kernel: Kernel) -> Product:
        assert kernel.total is not None
        a, b = (kernel.loads[value].buffer for value in kernel.total.inputs)
        depth = count(kernel.summed)
        sizes = count(a.axes) // depth, count(b.axes) // depth, depth
        transposed = a.axes[0] in kernel.summed, b.axes[0] not in kernel.summed
        return cls(a, b, kernel.stores[0].access.buffer, *sizes, *transposed)
