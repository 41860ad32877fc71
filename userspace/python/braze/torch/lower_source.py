# SPDX-License-Identifier: MIT
"""Tensors made from numbers: fills, ranges and random draws."""

from typing import Any

import torch

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Value
from braze.torch.operators import Call, lowers


@lowers("empty.memory_format", "empty_strided", "empty_permuted", "new_empty_strided")
def _empty(call: Call, *_options: Any) -> Value:
    return call.graph.full(0, call.dtype, call.shape)


@lowers("full", "full_like", "fill.Scalar", "fill.Tensor")
def _full(call: Call, _shape: Any, fill: Operand, *_options: Any) -> Value:
    return call.graph.full(fill, call.dtype, call.shape)


@lowers("scalar_tensor")
def _scalar(call: Call, value: Operand, *_options: Any) -> Value:
    return call.graph.value(value, call.dtype)


@lowers("arange.start_step")
def _arange(call: Call, start: Operand, _end: Operand, step: Operand, *_options: Any) -> Value:
    dtype = torch.float64 if call.dtype.is_floating_point else torch.int64
    return call.graph.iota(call.shape, 0).to(dtype).binary("mul", step).binary("add", start)


@lowers("prims::iota")
def _iota(call: Call, length: Operand, start: Operand, step: Operand, *_options: Any) -> Value:
    return _arange(call, start, length, step)


@lowers("rand", "rand_like")
def _uniform(call: Call, *_options: Any) -> Value:
    return call.graph.emit("call uniform", [call.draw_seed()], call.dtype, call.shape)


@lowers("randn", "randn_like")
def _normal(call: Call, *_options: Any) -> Value:
    return call.graph.emit("call normal", [call.draw_seed()], call.dtype, call.shape)


@lowers("native_dropout")
def _dropout(call: Call, x: Value, probability: Operand, train: bool | None) -> list[Value]:
    if train is False:
        return [x, call.graph.full(True, torch.bool, call.shape)]
    if isinstance(probability, int | float) and not 0 <= probability <= 1:
        raise UnsupportedError("its probability is out of range")
    share = call.graph.value(1, torch.float64) - probability
    keep = call.graph.emit("call uniform", [call.draw_seed()], torch.float32, call.shape) < share
    return [x.widen() * keep * (share.like(1) / share).unless(share.equals(0), 0), keep]
