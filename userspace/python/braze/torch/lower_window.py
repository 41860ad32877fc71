# SPDX-License-Identifier: MIT
"""Convolution and pooling. Tensors are [batch, channels, spatial axes...]."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from braze.errors import UnsupportedError
from braze.torch.graph import Value, replaced
from braze.torch.operators import Call, lowers
from braze.torch.sizes import Shape, Size

_Sliding: TypeAlias = dict[str, list[Size]]  # a composite's parameters, in their order


def _per_axis(rank: int, entries: Sequence[Size] | Size) -> list[Size]:
    listed = list(entries) if isinstance(entries, Sequence) else [entries]
    return listed * (rank // len(listed))


def _sliding(rank: int, strides: Any, padding: Any, dilations: Any) -> _Sliding:
    if not all(isinstance(x, int) for each in (strides, dilations) for x in _per_axis(rank, each)):
        raise UnsupportedError("a stride is dynamic")
    return {
        "strides": _per_axis(rank, strides),
        "dilations": _per_axis(rank, dilations),
        "padding": 2 * _per_axis(rank, padding),
    }


def _covering(sliding: _Sliding, taps: Shape, counts: Shape, sizes: Shape) -> _Sliding:
    """Pad or cut the end of each axis, so that exactly `counts` windows cover it."""
    before = sliding["padding"][: len(taps)]
    rows = zip(taps, counts, sizes, before, sliding["strides"], sliding["dilations"], strict=True)
    after = [
        (count - 1) * stride + (tap - 1) * dilation + 1 - size - start
        for tap, count, size, start, stride, dilation in rows
    ]
    return {**sliding, "padding": before + after}


def _convolve(
    x: Value, operands: list[Value], shape: Shape, transposed: bool, groups: int, sliding: _Sliding
) -> Value:
    if transposed:
        sliding = _covering(sliding, operands[0].shape[2:], x.shape[2:], shape[2:])
    composite = "call transposed_convolution" if transposed else "call convolution"
    return x.apply(composite, *operands, shape=shape, groups=groups, **sliding)


@lowers("convolution")
def _convolution(call: Call, x: Value, weights: Value, bias: Value | None, *options: Any) -> Value:
    # PyTorch gives an input with no channels a result with none, whatever the weights are.
    if 0 in call.shape:
        return call.graph.full(0, call.dtype, call.shape)
    strides, padding, dilations, transposed, _, groups = options
    sliding = _sliding(x.rank - 2, strides, padding, dilations)
    x, *operands = map(call.for_product, [x, weights, bias] if bias else [x, weights])
    return _convolve(x, operands, call.shape, transposed, groups, sliding)


def _weights_gradient(x: Value, y: Value, shape: Shape, groups: int, sliding: _Sliding) -> Value:
    """A weight's gradient is `y` times its tap of `x`, summed over the batch and the windows."""
    taps, counts = shape[2:], y.shape[2:]
    windows = x.apply("call windows", shape=(*x.shape[:2], *taps, *counts), taps=taps, **sliding)

    def by_group(z: Value, rows: Size) -> Value:
        z = z.reshape((x.shape[0], groups, rows, math.prod(counts))).permute([1, 2, 0, 3])
        return z.reshape((groups, rows, x.shape[0] * math.prod(counts)))

    left, right = by_group(y, shape[0] // groups), by_group(windows, math.prod(shape[1:]))
    return (left @ right.transposed()).reshape(shape)


@lowers("convolution_backward")
def _convolution_backward(
    call: Call, gradient: Value, x: Value, weights: Value, _bias: Any, *options: Any
) -> list[Value | None]:
    if 0 in gradient.shape:
        return [call.graph.full(0, *result) if result else None for result in call.results]
    strides, padding, dilations, transposed, _extension, groups, wanted = options
    sliding = _sliding(x.rank - 2, strides, padding, dilations)
    large, small = (gradient, x) if transposed else (x, gradient)
    exact = _covering(sliding, weights.shape[2:], small.shape[2:], large.shape[2:])
    sums = gradient.widen().reduce("add", [0, *range(2, x.rank)]) if wanted[2] else None
    return [
        _convolve(gradient, [weights], x.shape, not transposed, groups, exact)
        if wanted[0]
        else None,
        _weights_gradient(large, small, weights.shape, groups, exact) if wanted[1] else None,
        sums,
    ]


def _pooling(shape: Shape, rank: int, x: Value, taps: Any, strides: Any, *options: Any) -> _Sliding:
    """Covering the result's shape takes care of ceil_mode."""
    taps, sliding = _per_axis(rank, taps), _sliding(rank, strides or taps, *options)
    return {"taps": taps, **_covering(sliding, taps, shape[-rank:], x.shape[-rank:])}


def _max_pool(rank: int, call: Call, x: Value, *options: Any) -> list[Value]:
    pooling = _pooling(call.shape, rank, x, *options[:4])
    positions = call.graph.iota((math.prod(x.shape[-rank:]),), 0).reshape(x.shape[-rank:])
    operands = [x, positions.expand(x.shape)]
    return [
        x.apply("call max_pool", shape=call.shape, **pooling),
        call.graph.emit("call max_pool_labels", operands, torch.int64, call.shape, **pooling),
    ]


def _unpool(rank: int, call: Call, x: Value, positions: Value, combiner: str) -> Value:
    """Put the elements of `x` into zeros, at `positions` that count over the last `rank` axes."""

    def flat(y: Value) -> Value:
        return y.reshape((*call.shape[:-rank], math.prod(y.shape[-rank:])))

    zeros = flat(call.wide(0).expand(call.shape))
    operands = flat(positions), flat(x.widen())
    return zeros.apply("call put_along", *operands, axis=zeros.rank - 1, combiner=combiner)


def _max_pool_backward(rank: int, call: Call, gradient: Value, *options: Any) -> Value:
    return _unpool(rank, call, gradient, options[-1], "add")


def _max_unpool(rank: int, call: Call, x: Value, positions: Value, *_options: Any) -> Value:
    return _unpool(rank, call, x, positions.apply("check_index"), "copy")


def _averaging(rank: int, x: Value, shape: Shape, *options: Any) -> _Sliding:
    taps, strides, padding, _ceil, counts_padding, divisor = options
    if divisor is not None:
        raise UnsupportedError("it has a divisor_override")
    counted = 2 * _per_axis(rank, padding if counts_padding else 0)
    return {**_pooling(shape, rank, x, taps, strides, padding, 1), "counted": counted}


def _average_pool(rank: int, call: Call, x: Value, *options: Any) -> Value:
    averaging = _averaging(rank, x, call.shape, *options)
    return x.apply("call average_pool", shape=call.shape, **averaging)


def _average_pool_backward(rank: int, _: Call, gradient: Value, x: Value, *options: Any) -> Value:
    """Each window shares its gradient among the taps that it counts."""
    sliding = _averaging(rank, x, gradient.shape, *options)
    taps, counted = sliding.pop("taps"), sliding.pop("counted")
    graph, shares = x.graph, gradient.widen()
    counts, sizes = gradient.shape[-rank:], x.shape[-rank:]
    for axis in range(rank):
        first = graph.iota(counts, axis) * sliding["strides"][axis] - sliding["padding"][axis]
        end = (first + taps[axis]).binary("min", sizes[axis] + counted[axis])
        shares /= end - first.binary("max", -counted[axis])
    planes, ones = math.prod(x.shape[:-rank]), graph.full(1, shares.dtype, (1, 1, *taps))
    shares = shares.reshape((planes, 1, *counts))
    return _convolve(shares, [ones], (planes, 1, *sizes), True, 1, sliding).reshape(x.shape)


@lowers("_adaptive_avg_pool2d_backward")
def _adaptive_average_pool_backward(call: Call, gradient: Value, x: Value) -> Value:
    """On each axis in turn, a position sums its share of each window that holds it."""
    shares = gradient.widen()
    for axis in (x.rank - 2, x.rank - 1):
        count, size = shares.shape[axis], x.shape[axis]
        window, position = (call.graph.iota((count, size), each) for each in (0, 1))
        first = (window * size).binary("floor_div", count)
        end = (window * size + (size + count - 1)).binary("floor_div", count)
        pairs, places = replaced(shares.shape, axis, count, size), [axis, axis + 1]
        shares = shares.spread(pairs, [a for a in range(len(pairs)) if a != axis + 1])
        shares /= (end - first).spread(pairs, places)
        outside = ((position < first) | (position + 1 > end)).spread(pairs, places)
        shares = shares.unless(outside, 0).reduce("add", [axis]).reshape(shares.without([axis]))
    return shares


for _rank in (2, 3):
    lowers(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    lowers(f"max_pool{_rank}d_with_indices_backward")(functools.partial(_max_pool_backward, _rank))
    lowers(f"max_unpool{_rank}d")(functools.partial(_max_unpool, _rank))
    lowers(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
    lowers(f"avg_pool{_rank}d_backward")(functools.partial(_average_pool_backward, _rank))
