# SPDX-License-Identifier: MIT
"""Reading and writing elements at positions that come from data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Value, replaced
from braze.torch.operators import Call, lowers
from braze.torch.sizes import Shape

_COMBINERS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


class _Selection(NamedTuple):
    """The operands and attribute of a gather or a scatter."""

    shape: Shape
    indices: list[Value]
    axes: list[int | str]


def _from_the_start(indices: Value) -> Value:
    """Make a negative index fail the run, where PyTorch does not count it from the end."""
    return indices.to(torch.int64).apply("check_index")


def at_least_vector(x: Value) -> Value:
    return x.reshape(x.shape or (1,))


def _select(x: Value, indices: Sequence[Value | None]) -> _Selection:
    """The indices' axes replace those that they index if these are adjacent, or else come first."""
    given = {axis: index for axis, index in enumerate(indices) if index}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise UnsupportedError("a mask selects")
    common = x.graph.common_shape(list(given.values()))
    first = min(given) if max(given) - min(given) + 1 == len(given) else 0
    rest = x.without(list(given))
    shape = (*rest[:first], *common, *rest[first:])
    places = range(first, first + len(common))
    free = (axis for axis in range(len(shape)) if axis not in places)
    return _Selection(
        shape,
        [index.to(torch.int64).expand(common).spread(shape, places) for index in given.values()],
        ["*" if axis in given else next(free) for axis in range(x.rank)],
    )


@lowers("index.Tensor", "_unsafe_index.Tensor")
def _index(_: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    shape, operands, axes = _select(x, indices)
    return x.apply("gather", *operands, shape=shape, axes=axes)


@lowers("index_put", "_unsafe_index_put")
def _index_put(
    _: Call, x: Value, indices: Sequence[Value | None], updates: Value, accumulate: bool
) -> Value:
    mask = indices[-1]
    if mask and mask.dtype == torch.bool and not any(indices[:-1]) and not updates.rank:
        mask = mask.spread(x.shape, range(len(indices) - 1, len(indices) - 1 + mask.rank))
        return x.unless(mask, x + updates if accumulate else updates)
    shape, operands, axes = _select(x, indices)
    updates = updates.to(x.dtype).reshape(updates.shape[max(updates.rank - len(shape), 0) :])
    combiner = _adder(x) if accumulate else "copy"
    return x.apply("scatter", updates.expand(shape), *operands, axes=axes, combiner=combiner)


def _adder(x: Value) -> str:
    return "max" if x.dtype == torch.bool else "add"


def _put_slices(call: Call, x: Value, dim: int, indices: Value, source: Value, add: bool) -> Value:
    if source.dtype != x.dtype:
        raise UnsupportedError("its operands differ in type")
    x, indices = at_least_vector(x), _from_the_start(at_least_vector(indices))
    return _index_put(call, x, [*[None] * x.axis(dim), indices], source, add)


@lowers("index_add")
def _index_add(
    call: Call, x: Value, dim: int, indices: Value, source: Value, alpha: Operand
) -> Value:
    terms = source if alpha == 1 else (source.widen() * alpha).to(source.dtype)
    return _put_slices(call, x, dim, indices, terms, add=True)


@lowers("index_copy")
def _index_copy(call: Call, x: Value, dim: int, indices: Value, source: Value) -> Value:
    return _put_slices(call, x, dim, indices, source, add=False)


@lowers("index_fill.int_Scalar", "index_fill.int_Tensor")
def _index_fill(call: Call, x: Value, dim: int, indices: Value, fill: Operand) -> Value:
    """Unlike `index_copy`, into which PyTorch decomposes it, this takes negative indices."""
    places = [*[None] * x.axis(dim), at_least_vector(indices)]
    return _index_put(call, at_least_vector(x), places, x.like(fill), False)


@lowers("index_select")
def _index_select(_: Call, x: Value, dim: int, indices: Value) -> Value:
    x, indices = at_least_vector(x), _from_the_start(at_least_vector(indices))
    axis = x.axis(dim)
    return x.apply("call take", indices, shape=replaced(x.shape, axis, *indices.shape), axis=axis)


@lowers("embedding")
def _embedding(call: Call, table: Value, indices: Value, *_options: Any) -> Value:
    return table.apply("call take", _from_the_start(indices), shape=call.shape, axis=0)


def take_along(x: Value, indices: Value, axis: int) -> Value:
    axes = replaced(tuple(range(x.rank)), axis, "*")
    return x.apply("gather", indices, shape=indices.shape, axes=axes)


@lowers("gather")
def _gather(call: Call, x: Value, dim: int, indices: Value, _sparse: bool) -> Value:
    if 0 in call.shape:
        return call.graph.full(0, call.dtype, call.shape)
    return take_along(at_least_vector(x), _from_the_start(at_least_vector(indices)), x.axis(dim))


def _put_along(x: Value, dim: int, indices: Value, source: Operand, combiner: str) -> Value:
    if 0 in indices.shape:
        return x
    x, indices = at_least_vector(x), _from_the_start(at_least_vector(indices))
    source = x.like(source)
    updates = source.fit(indices.shape) if source.rank else source.expand(indices.shape)
    return x.apply("call put_along", indices, updates, axis=x.axis(dim), combiner=combiner)


@lowers("scatter.src", "scatter.value")
def _scatter(_: Call, x: Value, dim: int, indices: Value, source: Operand) -> Value:
    return _put_along(x, dim, indices, source, "copy")


@lowers("scatter_add")
def _scatter_add(_: Call, x: Value, dim: int, indices: Value, source: Value) -> Value:
    return _put_along(x.widen(), dim, indices, source, _adder(x))


@lowers("scatter_reduce.two")
def _scatter_reduce(
    _: Call, x: Value, dim: int, indices: Value, source: Value, mode: str, include_self: bool
) -> Value:
    if mode not in _COMBINERS or not include_self or x.dtype == torch.bool:
        raise UnsupportedError(f"mode {mode} with include_self={include_self} on {x.dtype}")
    return _put_along(x.widen(), dim, indices, source, _COMBINERS[mode])
