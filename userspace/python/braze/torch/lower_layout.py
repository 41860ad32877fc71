# SPDX-License-Identifier: MIT
"""Views, and the operators that move elements to fixed places."""

import itertools
from collections.abc import Sequence
from typing import Any

import sympy

from braze.torch.graph import Operand, Value, replaced
from braze.torch.operators import Call, lowers
from braze.torch.sizes import Size

_UNEVALUATED = {"evaluate": False}  # braze simplifies, and SymPy is slow to


def _position(index: Size, size: Size) -> Size:
    """Resolve an `index` that may count from the end."""
    if sympy.sympify(index).is_nonnegative:
        return index
    if sympy.sympify(index).is_negative:
        return index + size
    return index + size * sympy.Min(1, sympy.Max(0, -index, **_UNEVALUATED), **_UNEVALUATED)


def _start(index: Size | None, size: Size) -> Size:
    """A slice that starts past the end is empty, so only the lower bound matters."""
    start = _position(index or 0, size)
    return max(0, start) if isinstance(start, int) else sympy.Max(0, start, **_UNEVALUATED)


@lowers("view", "_unsafe_view", "squeeze.dim", "squeeze.dims", "unsqueeze", view=True)
@lowers("alias", "detach", "lift_fresh", "prims::view_of", view=True)
def _view(call: Call, x: Value, *_sizes: Any) -> Value:
    return x.reshape(call.shape)


@lowers("expand", view=True)
def _expand(call: Call, x: Value, *_sizes: Any) -> Value:
    return x.expand(call.shape)


@lowers("prims::broadcast_in_dim", view=True)
def _broadcast(call: Call, x: Value, _shape: Any, axes: Sequence[int]) -> Value:
    return x.spread(call.shape, axes)


@lowers("permute", view=True)
def _permute(_: Call, x: Value, dims: Sequence[int]) -> Value:
    return x.permute([x.axis(dim) for dim in dims])


@lowers("slice.Tensor", view=True)
def _slice(call: Call, x: Value, dim: int, start: Size, _end: Size, step: Size) -> Value:
    axis = x.axis(dim)
    start, size = _start(start, x.shape[axis]), call.shape[axis]
    if isinstance(step, int):
        return x.narrow(axis, start, size, step if size != 1 else 1)
    return x.apply(
        "call take", call.graph.iota((size,), 0) * step + start, shape=call.shape, axis=axis
    )


@lowers("select.int", view=True)
def _select(_: Call, x: Value, dim: int, index: Size) -> Value:
    axis = x.axis(dim)
    return x.narrow(axis, _position(index, x.shape[axis]), 1)


@lowers("split_with_sizes", view=True)
def _split(_: Call, x: Value, sizes: Sequence[Size], dim: int) -> list[Value]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.narrow(x.axis(dim), start, size) for start, size in zip(starts, sizes, strict=False)]


@lowers("flip")
def _flip(_: Call, x: Value, dims: Sequence[int]) -> Value:
    for axis in map(x.axis, dims if x.rank else ()):
        x = x.narrow(axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@lowers("repeat")
def _repeat(call: Call, x: Value, counts: Sequence[Size]) -> Value:
    x = x.reshape((1,) * (len(counts) - x.rank) + x.shape)
    for axis, count in enumerate(counts):
        if count != 1:
            shape = replaced(x.shape, axis, count, x.shape[axis])
            x = x.spread(shape, [a for a in range(len(shape)) if a != axis])
            x = x.reshape((*shape[:axis], call.shape[axis], *shape[axis + 2 :]))
    return x


@lowers("cat")
def _cat(call: Call, parts: Sequence[Value], dim: int) -> Value:
    if 0 in call.shape:
        return call.graph.full(0, call.dtype, call.shape)
    axis = dim % len(call.shape)
    # An empty vector may stand among tensors of any rank.
    parts = [
        part.to(call.dtype).fit(replaced(call.shape, axis, part.shape[axis]))
        for part in parts
        if 0 not in part.shape
    ]
    # A dynamic total may have a name of its own, so it is spelt from the parts.
    sizes = [part.shape[axis] for part in parts]
    is_fixed = all(isinstance(size, int) for size in sizes)
    total = sum(sizes) if is_fixed else " + ".join(map(call.graph.spell, sizes))
    shape = replaced(call.shape, axis, total)
    return call.graph.emit("concat", parts, call.dtype, shape, axis=axis)


@lowers("constant_pad_nd")
def _pad(call: Call, x: Value, amounts: Sequence[Size], fill: Operand) -> Value:
    starts = [0] * (x.rank - len(amounts) // 2) + list(amounts[::2])[::-1]
    return x.apply("pad", x.like(fill), shape=call.shape, starts=starts)


@lowers("slice_scatter")
def _slice_scatter(
    _: Call, x: Value, part: Value, dim: int, start: Size, _end: Size, step: int
) -> Value:
    axis = x.axis(dim)
    part = part.to(x.dtype).fit(replaced(x.shape, axis, part.shape[axis]))
    starts, steps = x.along(axis, _start(start, x.shape[axis]), 0), x.along(axis, step, 1)
    return x.apply("call update", part, starts=starts, steps=steps)
