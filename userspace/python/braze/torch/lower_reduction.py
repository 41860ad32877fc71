# SPDX-License-Identifier: MIT
"""Reductions, normalisations, scans and sorts."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Type, Value, replaced
from braze.torch.lower_indexing import at_least_vector, take_along
from braze.torch.operators import Call, lowers
from braze.torch.sizes import Size

_Dims: TypeAlias = Sequence[int] | int | None


def _axes(x: Value, dims: _Dims) -> list[int]:
    """An empty list of dims means every axis."""
    listed = [dims] if isinstance(dims, int) else dims
    return sorted(map(x.axis, listed)) if listed and x.rank else list(range(x.rank))


def _mean(x: Value, axes: Sequence[int]) -> Value:
    return x.apply("call mean", shape=x.without(axes), axes=axes).reshape(x.keeping(axes))


def _reduction(combiner: str, whole: bool) -> Callable[..., Value]:
    def build(call: Call, x: Value, dims: _Dims = None, *_options: Any) -> Value:
        x = x.to(call.dtype).widen()
        axes = _axes(x, None if whole else dims)
        if combiner in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
            raise UnsupportedError("it has no elements to choose from")
        if x.dtype == torch.bool:
            return x.reduce({"add": "max", "mul": "min"}.get(combiner, combiner), axes)
        return _mean(x, axes) if combiner == "mean" else x.reduce(combiner, axes)

    return build


def _scan(combiner: str) -> Callable[..., Value]:
    def build(call: Call, x: Value, dim: int, _dtype: Any) -> Value:
        x = x.to(call.dtype).widen()
        return x.apply("scan", axis=x.axis(dim), combiner=combiner) if x.rank else x

    return build


def _extreme(combiner: str, x: Value, dim: int | None, *_options: Any) -> list[Value]:
    """Return the greatest or least elements, and the first position of each. A NaN wins."""
    if dim is None or not x.rank:
        x, dim = x.reshape((math.prod(x.shape),)), 0
    axis = x.axis(dim)
    best = x.reduce(combiner, [axis])
    loses = x.differs(best) & x.equals(x)
    return [best, x.graph.iota(x.shape, axis).unless(loses, x.shape[axis]).reduce("min", [axis])]


for _whole, _by_axes, _combiner in [
    ("sum", "sum.dim_IntList", "add"),
    ("prod", "prod.dim_int", "mul"),
    ("mean", "mean.dim", "mean"),
    ("max", "amax", "max"),
    ("min", "amin", "min"),
]:
    lowers(_whole)(_reduction(_combiner, whole=True))
    lowers(_by_axes)(_reduction(_combiner, whole=False))
lowers("prims::sum")(_reduction("add", whole=False))
lowers("cumsum")(_scan("add"))
lowers("cumprod")(_scan("mul"))
lowers("max.dim")(lambda _, *arguments: _extreme("max", *arguments))
lowers("min.dim")(lambda _, *arguments: _extreme("min", *arguments))
lowers("argmax")(lambda _, *arguments: _extreme("max", *arguments)[1])
lowers("argmin")(lambda _, *arguments: _extreme("min", *arguments)[1])


@lowers("any", "any.dim", "any.dims")
def _any(_: Call, x: Value, dims: _Dims = None, _keep: bool = False) -> Value:
    return x.to(torch.bool).reduce("max", [] if dims in ([], ()) else _axes(x, dims))


@lowers("var_mean.correction")
def _var_mean(_: Call, x: Value, dims: _Dims, correction: Operand, _keep: bool) -> list[Value]:
    x, axes = x.widen(), _axes(x, dims)
    mean = _mean(x, axes)
    centred = x - mean
    count = x.like(math.prod(x.shape[axis] for axis in axes))
    freedom = (count - (1 if correction is None else correction)).binary("max", 0)
    return [(centred * centred).reduce("add", axes) / freedom, mean]


@lowers("var.correction")
def _var(call: Call, *arguments: Any) -> Value:
    return _var_mean(call, *arguments)[0]


@lowers("_softmax")
def _softmax(_: Call, x: Value, dim: int, _to_float: bool) -> Value:
    return x.widen().apply("call softmax", axes=_axes(x, dim))


@lowers("_log_softmax")
def _log_softmax(_: Call, x: Value, dim: int, _to_float: bool) -> Value:
    return x.widen().apply("call log_softmax", axes=_axes(x, dim))


def _normalise(x: Value, count: int, epsilon: Operand) -> list[Value]:
    """Return `x` normalised over its last `count` axes, the means and the inverse deviations."""
    if not isinstance(epsilon, int | float):
        raise UnsupportedError("its epsilon is dynamic")
    x, axes = x.widen(), range(x.rank - count, x.rank)
    types = [Type(x.dtype, x.shape)] + [Type(x.dtype, x.without(axes))] * 2
    return x.graph.emit_many("call normalise", [x], types, axes=axes, epsilon=epsilon)


def _affine(x: Value, axes: Sequence[int], weight: Value | None, bias: Value | None) -> Value:
    x = x * weight.spread(x.shape, axes) if weight else x
    return x + bias.spread(x.shape, axes) if bias else x


@lowers("native_layer_norm")
def _layer_norm(_: Call, x: Value, shape: Sequence[Size], *options: Any) -> list[Value]:
    weight, bias, epsilon = options
    y, *statistics = _normalise(x, len(shape), epsilon)
    return [_affine(y, range(x.rank - len(shape), x.rank), weight, bias), *statistics]


@lowers("native_group_norm")
def _group_norm(
    _: Call, x: Value, weight: Value | None, bias: Value | None, *options: Any
) -> list[Value]:
    batch, channels, positions, groups, epsilon = options
    y, *statistics = _normalise(
        x.reshape((batch, groups, channels // groups, positions)), 2, epsilon
    )
    return [_affine(y.reshape(x.shape), [1], weight, bias), *statistics]


@lowers("sort")
def _sort(call: Call, x: Value, dim: int, descending: bool) -> list[Value]:
    x = at_least_vector(x)
    axis = x.axis(dim)
    order = call.graph.emit(
        "call order", [x], torch.int64, x.shape, axis=axis, descending=descending
    )
    return [take_along(x, order, axis), order]


@lowers("sort.stable")
def _stable_sort(call: Call, x: Value, _stable: bool, dim: int, descending: bool) -> list[Value]:
    return _sort(call, x, dim, descending)


@lowers("topk")
def _topk(call: Call, x: Value, count: Size, dim: int, largest: bool, _sorted: bool) -> list[Value]:
    return [y.fit(replaced(y.shape, y.axis(dim), count)) for y in _sort(call, x, dim, largest)]
