# SPDX-License-Identifier: MIT
"""Operators on probabilities. PyTorch's decompositions of them drop its kernels' range checks."""

import torch

from braze.torch.graph import Value
from braze.torch.operators import Call, lowers

_NO_REDUCTION, _MEAN = 0, 1
_LEAST_LOGARITHM = -100


def _probabilities(x: Value, name: str) -> Value:
    x = x.widen()
    in_range = x.like(0).binary("le", x) & x.binary("le", 1)
    return x.checked(in_range, f"{name} must be between 0 and 1")


@lowers("binary_cross_entropy")
def _binary_cross_entropy(
    _: Call, x: Value, target: Value, weight: Value | None, reduction: int
) -> Value:
    x, target = _probabilities(x, "input"), _probabilities(target, "target")
    hit = x.apply("log").binary("max", _LEAST_LOGARITHM)
    miss = x.apply("neg").apply("call log1p").binary("max", _LEAST_LOGARITHM)
    loss = (target - 1) * miss - target * hit
    loss, axes = loss * weight if weight else loss, range(x.rank)
    if reduction == _NO_REDUCTION:
        return loss
    if reduction == _MEAN:
        return loss.apply("call mean", shape=(), axes=axes)
    return loss.reduce("add", axes)


@lowers("bernoulli")
def _bernoulli(call: Call, x: Value, _generator: None) -> Value:
    draws = call.graph.emit("call uniform", [call.draw_seed()], torch.float32, call.shape)
    return _probabilities(x, "input") > draws
