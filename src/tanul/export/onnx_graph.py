"""ONNX nodes over tensors that know their axes, so that each is transposed only if it must be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from tanul.program.axes import SAMPLES, Axes, count


@dataclass(frozen=True)
class Tensor:
    name: str
    axes: Axes  # in the order in which they lie


@dataclass
class Graph:
    names: Iterator[str]  # fresh ones
    nodes: list[onnx.NodeProto]
    constants: dict[tuple[Any, ...], onnx.TensorProto]
    rows: str = ""  # a tensor that holds the batch's size

    def inner(self) -> Graph:
        """For the body of a loop, which sees all that lies outside it."""
        return replace(self, nodes=[])

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self.names)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, numbers: ArrayLike, kind: DTypeLike = np.int64) -> str:
        with np.errstate(over="ignore"):  # as in machine code, what is too large is infinite
            array = np.asarray(numbers).astype(kind)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, next(self.names))
        return self.constants[key].name

    def cast(self, name: str, kind: DTypeLike) -> str:
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def shape(self, groups: Sequence[Axes]) -> str:
        """The sizes of dimensions that each span a group of axes."""
        sizes = self.constant([count(group) for group in groups])
        by_row = [SAMPLES in group for group in groups]
        if not any(by_row):
            return sizes
        rows = self.node("Where", self.constant(by_row, bool), self.rows, self.constant(1))
        return self.node("Mul", sizes, rows)

    def aligned(self, tensor: Tensor, axes: Axes) -> str:
        """With its axes in the wanted order, and a size of 1 for those that it lacks."""
        name, order = tensor.name, [tensor.axes.index(a) for a in axes if a in tensor.axes]
        if order != sorted(order):
            name = self.node("Transpose", name, perm=order)
        first = next((k for k, axis in enumerate(axes) if axis in tensor.axes), len(axes))
        # Broadcasting adds those in front by itself.
        if new := [k for k, axis in enumerate(axes[first:]) if axis not in tensor.axes]:
            name = self.node("Unsqueeze", name, self.constant(new))
        return name

    def expanded(self, tensor: Tensor, axes: Axes) -> Tensor:
        """Repeated along the axes that it lacks."""
        name = self.aligned(tensor, axes)
        if len(axes) > len(tensor.axes):
            name = self.node("Expand", name, self.shape([(axis,) for axis in axes]))
        return Tensor(name, axes)

    def grouped(self, tensor: Tensor, groups: Sequence[Axes]) -> str:
        """With one dimension for each group of axes."""
        return self._reshaped(self.aligned(tensor, sum(groups, ())), groups, groups)

    def ungrouped(self, name: str, groups: Sequence[Axes]) -> Tensor:
        axes = sum(groups, ())
        return Tensor(self._reshaped(name, [(axis,) for axis in axes], groups), axes)

    def _reshaped(self, name: str, wanted: Sequence[Axes], groups: Sequence[Axes]) -> str:
        if all(len(group) == 1 for group in groups):
            return name
        sizes = [-1 if SAMPLES in group else count(group) for group in wanted]
        return self.node("Reshape", name, self.constant(sizes))

    def reduced(self, function: str, tensor: Tensor, kept: Axes) -> Tensor:
        gone = [k for k, axis in enumerate(tensor.axes) if axis not in kept]
        if not gone:
            return tensor
        operator = {"add": "ReduceSum", "maximum": "ReduceMax", "minimum": "ReduceMin"}[function]
        name = self.node(operator, tensor.name, self.constant(gone), keepdims=0)
        return Tensor(name, tuple(axis for axis in tensor.axes if axis in kept))


def declared(name: str, kind: DTypeLike, axes: Axes) -> onnx.ValueInfoProto:
    sizes = ["rows" if axis is SAMPLES else axis.size for axis in axes]
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), sizes
    )
