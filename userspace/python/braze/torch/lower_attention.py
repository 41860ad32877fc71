# SPDX-License-Identifier: MIT
"""The CPU's scaled dot-product attention. Tensors are [batch, heads, positions, features].

PyTorch's decomposition of it gives no log-sum-exp, and has no backward half.
"""

import math

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Value
from braze.torch.operators import Call, lowers


def _by_key_heads(x: Value, key: Value) -> Value:
    """Put the query heads that share a key head after one another, as further positions."""
    batch, heads, positions, features = x.shape
    if heads == key.shape[1]:
        return x
    return x.reshape((batch, key.shape[1], heads // key.shape[1] * positions, features))


def _product(x: Value, y: Value) -> Value:
    """Multiply `x`, which has the query's heads, by `y`, which has the key's."""
    return (_by_key_heads(x, y) @ y).reshape((*x.shape[:-1], y.shape[-1]))


def _factor(query: Value, scale: Operand) -> Value:
    if scale is None:
        return query.like(1) / query.like(query.shape[-1]).apply("sqrt")
    return query.like(scale)


def _scores(
    query: Value, key: Value, dropout: float, causal: bool, mask: Value | None, scale: Operand
) -> Value:
    if dropout:
        raise UnsupportedError("it has dropout")
    scores = _product(query, key.transposed()) * _factor(query, scale)
    if causal:
        rows, columns = (query.graph.iota(scores.shape[-2:], axis) for axis in (0, 1))
        scores = scores.unless(rows < columns, -math.inf)
    return scores + mask if mask else scores


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _attend(_: Call, query: Value, key: Value, value: Value, *options: Operand) -> list[Value]:
    scores = _scores(query.widen(), key.widen(), *options)
    top = scores.reduce("max", [3])
    powers = (scores - top).apply("exp")
    total = powers.reduce("add", [3])
    # A fully masked row gives zeros. Fusion knows this form of softmax, and skips what is masked.
    weights = (powers / total).unless(top.equals(-math.inf), 0)
    log_total = (top + total.apply("log")).unless(top.equals(-math.inf), 0)
    return [_product(weights, value.widen()), log_total]


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attend_backward(_: Call, *arguments: Operand) -> list[Value]:
    gradient, query, key, value, output, log_total = (x.widen() for x in arguments[:6])
    scores = _scores(query, key, *arguments[6:])
    weights = (scores - log_total.spread(scores.shape, range(3))).apply("exp")
    slopes = _product(gradient, value.transposed()) - (gradient * output).reduce("add", [3])
    slopes = weights * slopes * _factor(query, arguments[-1])
    return [
        _product(slopes, key),
        _by_key_heads(slopes, key).transposed() @ _by_key_heads(query, key),
        _by_key_heads(weights, key).transposed() @ _by_key_heads(gradient, key),
    ]
