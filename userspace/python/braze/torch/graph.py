# SPDX-License-Identifier: MIT
"""Writes a graph in the text form. Values broadcast as in NumPy, but never change type unasked."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch

from braze.errors import UnsupportedError
from braze.torch.sizes import Shape, Size, Sizes

MAX_RANK = 12
DTYPES = {
    getattr(torch, name): name
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "bfloat16", "float32", "float64"),
    )
}

_COMPARISONS = {"eq", "ne", "lt", "le"}
_VIEWS = {"reshape", "transpose", "slice", "broadcast", "write"}

Operand: TypeAlias = Any  # a Value, a number or a size


class Type(NamedTuple):
    dtype: torch.dtype
    shape: Shape


def wide_type(dtype: torch.dtype) -> torch.dtype:
    """Return the type in which PyTorch computes on `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class Graph:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.origin = ""  # New lines stand for this FX node.
        self.symbols_used: set[str] = set()
        self.symbols_given: set[str] = set()
        self.fixed_inputs: set[str] = set()  # These inputs have no symbolic dimension.
        self._inputs: dict[str, str] = {}  # It maps each input's name to its type.
        self._lines: list[str] = []

    def text(self, offsets: Mapping[str, int]) -> str:
        """The inputs in `offsets` become constants, which lie there in segment 0."""
        inputs = [f"input {n}: {kind}" for n, kind in self._inputs.items() if n not in offsets]
        constants = [
            f"%{name}: {self._inputs[name]} = constant segment(0, {offset})"
            for name, offset in offsets.items()
        ]
        guards = [f"guard {self.sizes.sources[n].least} <= {n}" for n in sorted(self.symbols_used)]
        return "\n".join(["braze-graph 1", *inputs, *guards, *constants, *self._lines, ""])

    def input(self, name: str, dtype: torch.dtype, shape: Sequence[Size | None]) -> Value:
        """Declare an input. Its dimensions must be plain symbols, so any other size is a slice."""
        declared = []
        for axis, size in enumerate(shape):
            text = "" if size is None else self.spell(size)
            declared.append(text if text.isalnum() else f"{name}_{axis}")
        self.symbols_given.update(declared)
        self._inputs[name] = f"{DTYPES[dtype]}[{', '.join(declared)}]"
        if all(map(str.isdigit, declared)):
            self.fixed_inputs.add(name)
        value = Value(self, f"%{name}", dtype, tuple(declared), is_view=True)
        if None in shape:
            return value
        exact = all(text == self.spell(size) for text, size in zip(declared, shape, strict=True))
        return Value(self, value.label, dtype, tuple(shape), True) if exact else value.fit(shape)

    def declare_size(self, name: str) -> None:
        """Declare an input whose value is the size `name`."""
        self._inputs[name] = f"int64[] = size {name}"

    def output(self, name: str, value: Value) -> None:
        self._lines.append(f"output {name} = {value.label}")

    def emit_many(
        self, op: str, operands: Iterable[Value], types: Sequence[Type], **attributes: Any
    ) -> list[Value]:
        if any(len(shape) > MAX_RANK for _, shape in types):
            raise UnsupportedError(f"a tensor has more than {MAX_RANK} axes")
        values = [
            Value(self, f"%v{len(self._lines)}_{index}", dtype, tuple(shape), op in _VIEWS)
            for index, (dtype, shape) in enumerate(types)
        ]
        words = [
            ", ".join(f"{v.label}: {DTYPES[v.dtype]}{self.spell(v.shape)}" for v in values),
            f"= {op}",
            ", ".join(operand.label for operand in operands),
            *(f"{key}={self.spell(value)}" for key, value in attributes.items()),
            f"from {json.dumps(self.origin)}",
        ]
        self._lines.append(" ".join(filter(None, words)))
        return values

    def emit(
        self,
        op: str,
        operands: Iterable[Value],
        dtype: torch.dtype,
        shape: Shape,
        **attributes: Any,
    ) -> Value:
        return self.emit_many(op, operands, [Type(dtype, shape)], **attributes)[0]

    def value(self, x: Operand, dtype: torch.dtype) -> Value:
        """Return `x` as a value of `dtype`. A number or a size has rank 0."""
        if isinstance(x, Value):
            return x.to(dtype)
        if isinstance(x, complex) or (isinstance(x, int) and not -(2**63) <= x < 2**63):
            raise UnsupportedError(f"braze has no constant {x}")
        if not isinstance(x, int | float):
            return self.emit(f"sizes [{self.spell(x)}]", [], torch.int64, ()).to(dtype)
        if dtype.is_floating_point:
            return self.emit(f"constant [{float(x)}]", [], dtype, ())
        if isinstance(x, float):
            return self.value(x, torch.float64).to(dtype)
        return self.emit(f"constant [{int(x)}]", [], torch.int64, ()).to(dtype)

    def full(self, x: Operand, dtype: torch.dtype, shape: Shape) -> Value:
        return self.value(x, dtype).expand(shape)

    def iota(self, shape: Shape, axis: int) -> Value:
        return self.emit("iota", [], torch.int64, shape, axis=axis)

    def common_shape(self, values: Sequence[Value]) -> Shape:
        shape = [1] * max(value.rank for value in values)
        for value in values:
            for axis, size in enumerate(value.shape, len(shape) - value.rank):
                if size != 1 and self.sizes.example(shape[axis]) == 1:
                    shape[axis] = size
        return tuple(shape)

    def spell(self, item: Any) -> str:
        if isinstance(item, list | tuple | range):
            return f"[{', '.join(map(self.spell, item))}]"
        if isinstance(item, str | float | bool):
            return str(item).lower()
        text, names = self.sizes.spell(item)
        self.symbols_used |= names
        return text


@dataclass(frozen=True, eq=False)
class Value:
    graph: Graph
    label: str
    dtype: torch.dtype
    shape: Shape
    is_view: bool  # A write to an input may reach this value.

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def apply(
        self, op: str, *operands: Value, shape: Shape | None = None, **attributes: Any
    ) -> Value:
        """Emit `op` on this and any further operands. By default the result has this type."""
        shape = self.shape if shape is None else shape
        return self.graph.emit(op, [self, *operands], self.dtype, shape, **attributes)

    def to(self, dtype: torch.dtype) -> Value:
        return self if dtype == self.dtype else self.graph.emit("cast", [self], dtype, self.shape)

    def widen(self) -> Value:
        return self.to(wide_type(self.dtype))

    def reshape(self, shape: Shape) -> Value:
        return self if shape == self.shape else self.apply("reshape", shape=shape)

    def permute(self, axes: Sequence[int]) -> Value:
        if list(axes) == list(range(self.rank)):
            return self
        return self.apply("transpose", shape=tuple(self.shape[a] for a in axes), axes=axes)

    def transposed(self) -> Value:
        """Exchange the last two axes."""
        return self.permute([*range(self.rank - 2), self.rank - 1, self.rank - 2])

    def along(self, axis: int, entry: Any, others: Any) -> Shape:
        """Return an attribute that has `entry` for `axis`, and `others` for the rest."""
        return replaced((others,) * self.rank, axis, entry)

    def narrow(self, axis: int, start: Size, size: Size, step: int = 1) -> Value:
        starts, steps = self.along(axis, start, 0), self.along(axis, step, 1)
        return self.apply(
            "slice", shape=replaced(self.shape, axis, size), starts=starts, steps=steps
        )

    def fit(self, shape: Sequence[Size]) -> Value:
        """Keep the start of each axis. This also reconciles equal sizes that are spelt apart."""
        if tuple(shape) == self.shape:
            return self
        return self.apply(
            "slice", shape=tuple(shape), starts=[0] * self.rank, steps=[1] * self.rank
        )

    def spread(self, shape: Shape, axes: Sequence[int]) -> Value:
        """Broadcast to `shape`, of which this has the `axes`."""
        example = self.graph.sizes.example
        source = self.fit(
            [
                1 if size == 1 or example(size) == 1 != example(shape[axis]) else shape[axis]
                for size, axis in zip(self.shape, axes, strict=True)
            ]
        )
        return (
            source if source.shape == shape else source.apply("broadcast", shape=shape, axes=axes)
        )

    def expand(self, shape: Shape) -> Value:
        return self.spread(shape, range(len(shape) - self.rank, len(shape)))

    def without(self, axes: Sequence[int]) -> Shape:
        return tuple(size for axis, size in enumerate(self.shape) if axis not in axes)

    def keeping(self, axes: Sequence[int]) -> Shape:
        """Return the shape with size 1 on the `axes`."""
        return tuple(1 if axis in axes else size for axis, size in enumerate(self.shape))

    def reduce(self, combiner: str, axes: Sequence[int]) -> Value:
        """Fold the `axes`, which stay with size 1."""
        if not axes:
            return self
        folded = self.apply("reduce", shape=self.without(axes), combiner=combiner, axes=axes)
        return folded.reshape(self.keeping(axes))

    def binary(self, op: str, other: Operand) -> Value:
        y = self.graph.value(other, self.dtype)
        shape = self.graph.common_shape([self, y])
        dtype = torch.bool if op in _COMPARISONS else self.dtype
        return self.graph.emit(op, [self.expand(shape), y.expand(shape)], dtype, shape)

    def like(self, x: Operand) -> Value:
        return self.graph.value(x, self.dtype)

    def unless(self, condition: Value, other: Operand) -> Value:
        """Return this, but `other` where `condition` holds."""
        operands = [condition, self.like(other), self]
        shape = self.graph.common_shape(operands)
        return self.graph.emit("select", [x.expand(shape) for x in operands], self.dtype, shape)

    def checked(self, holds: Value, rule: str) -> Value:
        """Return this, but fail the run with a message that quotes `rule` unless `holds`."""
        origin = self.graph.origin
        self.graph.origin = f"{origin}, whose {rule}"
        holds = holds.apply("check")
        self.graph.origin = origin
        return self.like(0).unless(holds, self)

    def equals(self, other: Operand) -> Value:
        return self.binary("eq", other)

    def differs(self, other: Operand) -> Value:
        return self.binary("ne", other)

    def __add__(self, other: Operand) -> Value:
        return self.binary("or" if self.dtype == torch.bool else "add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.binary("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.binary("and" if self.dtype == torch.bool else "mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("div", other)

    def __and__(self, other: Value) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Value) -> Value:
        return self.binary("or", other)

    def __lt__(self, other: Operand) -> Value:
        return self.binary("lt", other)

    def __gt__(self, other: Operand) -> Value:
        return self.like(other) < self

    def __matmul__(self, other: Value) -> Value:
        right = other.fit([*self.shape[: other.rank - 2], self.shape[-1], other.shape[-1]])
        return self.apply("contract", right, shape=(*self.shape[:-1], other.shape[-1]))
