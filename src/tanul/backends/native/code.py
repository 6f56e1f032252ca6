"""Writes LLVM IR as text. Arithmetic on an Int or a Vector adds an instruction."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.lines: list[str] = ["entry:"]
        self.declarations: set[str] = set()
        self._label = "entry"
        self._names = 0

    def name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def emit(self, instruction: str) -> None:
        self.lines.append(instruction)

    def make(self, instruction: str) -> str:
        """Adds an instruction, and gives the name of its result."""
        name = self.name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *arguments: tuple[str, Any]) -> str:
        """Calls an LLVM intrinsic. Each argument comes with its type."""
        types = ", ".join(kind for kind, _ in arguments)
        self.declarations.add(f"declare {result} @llvm.{function}({types})")
        text = f"call {result} @llvm.{function}({', '.join(f'{k} {v}' for k, v in arguments)})"
        if result == "void":
            self.emit(text)
            return ""
        return self.make(text)

    def alloca(self, floats: int) -> str:
        name = self.name()
        self.lines.insert(1, f"{name} = alloca [{floats} x float], align 64")
        return name

    def at(self, pointer: str, offset: Index, kind: str = "float") -> str:
        if offset == 0:
            return pointer
        return self.make(f"getelementptr inbounds {kind}, ptr {pointer}, i64 {offset}")

    def load_int(self, pointer: str, offset: Index = 0) -> Int:
        return Int(self, self.make(f"load i64, ptr {self.at(pointer, offset, 'i64')}"))

    def load_pointer(self, pointer: str, offset: Index = 0) -> str:
        return self.make(f"load ptr, ptr {self.at(pointer, offset, 'i64')}")

    def load(self, pointer: str, width: int, in_order: bool = False) -> Vector:
        """`in_order` stops LLVM from loading early, which would take a register that sums need."""
        instruction = "load volatile" if in_order else "load"
        name = self.make(f"{instruction} <{width} x float>, ptr {pointer}, align 4")
        return Vector(self, name, width)

    def prefetch(self, pointer: str) -> None:
        """Asks for this cache line, and does not wait for it."""
        self.call("void", "prefetch.p0", ("ptr", pointer), ("i32", 0), ("i32", 2), ("i32", 1))

    def constant(self, number: float, width: int) -> Vector:
        with np.errstate(over="ignore"):
            bits = struct.pack(">d", np.float32(number)).hex()
        return Vector(self, f"splat (float 0x{bits})", width)

    def compare(self, a: Index, how: str, b: Index) -> str:
        return self.make(f"icmp {how} i64 {a}, {b}")

    def minimum(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return Int(self, self.call("i64", "smin.i64", ("i64", a), ("i64", b)))

    def maximum(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        return Int(self, self.call("i64", "smax.i64", ("i64", a), ("i64", b)))

    def label(self, name: str) -> None:
        self._label = name[1:]
        self.emit(f"{self._label}:")

    @contextmanager
    def when(self, test: str) -> Iterator[None]:
        body, after = self.name(), self.name()
        self.emit(f"br i1 {test}, label {body}, label {after}")
        self.label(body)
        yield
        self.emit(f"br label {after}")
        self.label(after)

    @contextmanager
    def loop(
        self, start: Index, stop: Index, step: int = 1, carried: list[Vector] | None = None
    ) -> Iterator[Index]:
        """Runs at least once. What the body leaves in `carried` is there at the next iteration."""
        if isinstance(start, int) and isinstance(stop, int) and start + step >= stop:
            yield start
            return
        carried = carried or []
        before, first = self._label, list(carried)
        body, after, index = self.name(), self.name(), Int(self, self.name())
        self.emit(f"br label {body}")
        self.label(body)
        carried[:] = merged = [Vector(self, self.name(), vector.width) for vector in first]
        mark = f"; the values that meet at {body}"
        self.emit(mark)
        yield index
        following = index + step
        # Only now are the values known that come round from the end of the body.
        kinds = ["i64", *(vector.type for vector in first)]
        rows = zip([index, *merged], kinds, [start, *first], [following, *carried], strict=True)
        self.lines[self.lines.index(mark)] = "\n".join(
            f"{name} = phi {kind} [{old}, %{before}], [{new}, %{self._label}]"
            for name, kind, old, new in rows
        )
        self.emit(f"br i1 {self.compare(following, 'slt', stop)}, label {body}, label {after}")
        self.label(after)


@dataclass(eq=False)
class Int:
    """A 64-bit integer that is known only when the code runs."""

    code: Code
    name: str

    def __str__(self) -> str:
        return self.name

    def _with(self, instruction: str, other: Index) -> Int:
        return Int(self.code, self.code.make(f"{instruction} i64 {self}, {other}"))

    def __add__(self, other: Index) -> Int:
        return self if other == 0 else self._with("add nsw", other)

    def __mul__(self, other: Index) -> Index:
        return 0 if other == 0 else self if other == 1 else self._with("mul nsw", other)

    def __sub__(self, other: Index) -> Int:
        return self if other == 0 else self._with("sub nsw", other)

    def __rsub__(self, other: int) -> Int:
        return Int(self.code, self.code.make(f"sub nsw i64 {other}, {self}"))

    def __floordiv__(self, other: Index) -> Int:
        return self if other == 1 else self._with("udiv", other)

    __radd__, __rmul__ = __add__, __mul__


Index = Int | int


@dataclass(eq=False)
class Vector:
    """Some numbers side by side in a register: floats, 32-bit integers or truth values."""

    code: Code
    name: str
    width: int
    kind: str = "float"

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        return f"<{self.width} x {self.kind}>"

    def like(self, other: Vector | float) -> Vector:
        if isinstance(other, Vector):
            return other
        if self.kind == "float":
            return self.code.constant(other, self.width)
        signed = (int(other) + 2**31) % 2**32 - 2**31
        return Vector(self.code, f"splat (i32 {signed})", self.width, self.kind)

    def _made(self, instruction: str, kind: str | None = None) -> Vector:
        return Vector(self.code, self.code.make(instruction), self.width, kind or self.kind)

    def _with(self, instruction: str, other: Vector | float) -> Vector:
        # "contract" lets LLVM join a product and a sum into one instruction, the FMA.
        instruction = f"f{instruction} contract" if self.kind == "float" else instruction
        return self._made(f"{instruction} {self.type} {self}, {self.like(other)}")

    def __add__(self, other: Vector | float) -> Vector:
        return self._with("add", other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._with("sub", other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._with("mul", other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._with("div", other)

    def __rsub__(self, other: float) -> Vector:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Vector:
        return self.like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Vector:
        return self._made(f"fneg {self.type} {self}")

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs")

    def __xor__(self, other: Vector | int) -> Vector:
        return self._with("xor", other)

    def __and__(self, other: Vector | int) -> Vector:
        return self._with("and", other)

    def __lshift__(self, bits: int) -> Vector:
        return self._with("shl", bits)

    def __rshift__(self, bits: int) -> Vector:
        return self._with("lshr", bits)

    def compare(self, how: str, other: Vector | float) -> Vector:
        instruction = "fcmp" if self.kind == "float" else "icmp"
        return self._made(f"{instruction} {how} {self.type} {self}, {self.like(other)}", "i1")

    def __lt__(self, other: Vector | float) -> Vector:
        return self.compare("olt", other)

    def __gt__(self, other: Vector | float) -> Vector:
        return self.compare("ogt", other)

    def choose(self, if_true: Vector | float, if_false: Vector | float) -> Vector:
        floats = Vector(self.code, "", self.width)
        a, b = floats.like(if_true), floats.like(if_false)
        return a._made(f"select {self.type} {self}, {a.type} {a}, {b.type} {b}")

    def intrinsic(self, function: str, *others: Vector | float) -> Vector:
        arguments = [(self.type, self.like(vector)) for vector in (self, *others)]
        name = self.code.call(self.type, f"{function}.v{self.width}f32", *arguments)
        return Vector(self.code, name, self.width)

    def cast(self, instruction: str, kind: str) -> Vector:
        return self._made(f"{instruction} {self.type} {self} to <{self.width} x {kind}>", kind)

    def shuffle(self, lanes: Sequence[int], other: Vector | None = None) -> Vector:
        """A vector of the chosen lanes. Those of `other` are numbered after this one's."""
        choice = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        text = f"shufflevector {self.type} {self}, {self.type} {other or 'poison'}, {choice}"
        return Vector(self.code, self.code.make(text), len(lanes), self.kind)

    def broadcast(self, width: int) -> Vector:
        """This one number in every lane."""
        return self if self.width == width else self.shuffle([0] * width)

    def store(self, pointer: str, mask: Vector | None = None) -> None:
        if mask is None:
            self.code.emit(f"store {self.type} {self}, ptr {pointer}, align 4")
        else:
            arguments = (self.type, self), ("ptr", pointer), ("i32", 4), (mask.type, mask)
            self.code.call("void", f"masked.store.v{self.width}f32.p0", *arguments)


def iota(code: Code, start: Index, width: int, step: int = 1) -> Vector:
    """start, start + step, ... as 32-bit integers."""
    one = code.make(f"bitcast i32 {code.make(f'trunc i64 {start} to i32')} to <1 x i32>")
    lanes = ", ".join(f"i32 {lane * step}" for lane in range(width))
    return Vector(code, one, 1, "i32").broadcast(width) + Vector(code, f"<{lanes}>", width, "i32")
