# SPDX-License-Identifier: MIT
"""Arithmetic, comparisons and activations."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Value
from braze.torch.operators import Call, is_many, lowers


def _rounding(op: str) -> Callable[[Value], Value]:
    return lambda x: x.apply(op) if x.dtype.is_floating_point else x


def _truncate(x: Value) -> Value:
    return _rounding("floor")(x).unless(x < 0, _rounding("ceil")(x))


def _reciprocal(x: Value) -> Value:
    return x.like(1) / x


def _rsqrt(x: Value) -> Value:
    return _reciprocal(x.apply("sqrt"))


def _sign(x: Value) -> Value:
    return x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0)


def _divisor(y: Value) -> Value:
    """PyTorch raises an error for an integer divisor of zero, whereas braze's primitives give 0."""
    return y if y.dtype.is_floating_point else y.apply("check_divisor")


def _remainder(x: Value, y: Value) -> Value:
    if not x.dtype.is_floating_point:
        return x.binary("mod", _divisor(y))
    rest = x.binary("rem", y)
    return rest.unless(rest.differs(0) & (rest < 0).differs(y < 0), rest + y)


def _floor_divide(x: Value, y: Value) -> Value:
    """As Python's //, which is not floor(x / y) where the division rounds up to a whole number."""
    if not x.dtype.is_floating_point:
        return x.binary("floor_div", _divisor(y))
    rest, ratio = x.binary("rem", y), x / y
    whole = ((x - rest) / y - (rest.differs(0) & (rest < 0).differs(y < 0))).apply("round")
    return whole.unless(whole.equals(0), ratio * 0).unless(y.equals(0), ratio)


def _ignoring_nan(op: str) -> Callable[[Value, Value], Value]:
    return lambda x, y: x.unless(x.differs(x), y).binary(op, y.unless(y.differs(y), x))


def _primitive(op: str) -> Callable[..., Value]:
    return lambda x, y=None: x.apply(op) if y is None else x.binary(op, y)


# Each is computed in the type of its result, and has no arguments but its operands.
_FORMULAS: dict[str, Callable[..., Value]] = {
    **{op: _primitive(op) for op in ("neg", "sqrt", "exp", "log", "tanh", "erf", "sin", "cos")},
    **{op: _primitive(f"call {op}") for op in ("log1p", "expm1", "relu", "sigmoid")},
    **{op: _rounding(op) for op in ("floor", "ceil", "round")},
    "abs": lambda x: x.apply("abs") if x.dtype.is_signed else x,
    "tan": lambda x: x.apply("sin") / x.apply("cos"),
    "trunc": _truncate,
    "sign": _sign,
    "reciprocal": _reciprocal,
    "rsqrt": _rsqrt,
    "bitwise_not logical_not": _primitive("not"),
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": _remainder,
    "fmod.Tensor fmod.Scalar": lambda x, y: x.binary("rem", _divisor(y)),
    "prims::fma": lambda x, y, z: x * y + z,
    "maximum": _primitive("max"),
    "minimum": _primitive("min"),
    "fmax": _ignoring_nan("max"),
    "fmin": _ignoring_nan("min"),
    **{
        f"bitwise_{op}.Tensor bitwise_{op}.Scalar logical_{op}": _primitive(op)
        for op in ("and", "or", "xor")
    },
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar": _primitive("shl"),
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar": _primitive("shr"),
    "__lshift__.Tensor __lshift__.Scalar": _primitive("shl"),
    "__rshift__.Tensor __rshift__.Scalar": _primitive("shr"),
    "hardtanh": lambda x, low, high: x.binary("max", low).binary("min", high),
}

# These are like the formulas, but the arguments after the first keep their precision.
_SCALINGS: dict[str, Callable[..., Value]] = {
    "mul.Tensor mul.Scalar": Value.__mul__,
    "div.Tensor div.Scalar true_divide.Tensor": Value.__truediv__,
    "floor_divide floor_divide.Scalar": _floor_divide,
    "leaky_relu": lambda x, slope: x.apply("call leaky_relu", x.like(slope)),
    "elu": lambda x, alpha, scale, input_scale: (
        x.apply("call elu", x * input_scale, x.like(alpha)) * scale
    ),
}

# Each entry has the primitive, and whether the operands change places.
_COMPARISONS = {
    "eq": ("eq", False),
    "ne": ("ne", False),
    "lt": ("lt", False),
    "le": ("le", False),
    "gt": ("lt", True),
    "ge": ("le", True),
}

# PyTorch's own special cases, which differ from pow() at -0 and -inf.
_POWERS: dict[float, Callable[[Value], Value]] = {
    -2: lambda x: _reciprocal(x * x),
    -1: _reciprocal,
    -0.5: _rsqrt,
    0: lambda x: x.like(1).expand(x.shape),
    0.5: _primitive("sqrt"),
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}


def _formula(compute: Callable[..., Value]) -> Callable[..., Value]:
    return lambda call, *operands: compute(*map(call.promoted, operands))


def _scaling(compute: Callable[..., Value]) -> Callable[..., Value]:
    return lambda call, x, *factors: compute(call.promoted(x), *map(call.factor, factors))


def _comparison(op: str, swaps: bool) -> Callable[..., Value]:
    def build(call: Call, *operands: Operand) -> Value:
        examples: Any = torch.fx.map_arg(call.node.args, lambda node: node.meta["val"])
        kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
        dtype = elementwise_dtypes(*examples, type_promotion_kind=kind)[1]
        x, y = (
            call.graph.value(x, torch.uint8 if dtype == torch.bool else dtype) for x in operands
        )
        return y.binary(op, x) if swaps else x.binary(op, y)

    return build


for _names, _compute in _FORMULAS.items():
    lowers(*_names.split())(_formula(_compute))
for _names, _compute in _SCALINGS.items():
    lowers(*_names.split())(_scaling(_compute))
for _name, (_op, _swaps) in _COMPARISONS.items():
    lowers(f"{_name}.Tensor", f"{_name}.Scalar")(_comparison(_op, _swaps))


def scaled(x: Value, factor: Operand) -> Value:
    return x if factor == 1 else x * factor


def _term(call: Call, x: Operand) -> Value:
    """Only the CPU's kernels round a scalar before they add it."""
    return call.factor(x) if call.is_cuda else call.promoted(x)


@lowers("add.Tensor", "add.Scalar")
def _add(call: Call, x: Operand, y: Operand, alpha: Operand) -> Value:
    return _term(call, x) + scaled(_term(call, y), alpha)


@lowers("sub.Tensor", "sub.Scalar")
def _sub(call: Call, x: Operand, y: Operand, alpha: Operand) -> Value:
    return _term(call, x) - scaled(_term(call, y), alpha)


@lowers("div.Tensor_mode", "div.Scalar_mode")
def _divide(call: Call, x: Operand, y: Operand, mode: str | None) -> Value:
    if mode == "floor":
        return _floor_divide(call.promoted(x), call.factor(y))
    ratio = call.promoted(x) / _divisor(call.factor(y))
    return _truncate(call.promoted(ratio) if is_many(y) else ratio) if mode else ratio


@lowers("pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar")
def _pow(call: Call, x: Operand, y: Operand) -> Value:
    is_real = call.dtype.is_floating_point
    # PyTorch raises an error for a negative power of integers.
    if isinstance(y, int | float) and y in _POWERS and (is_real or y >= 0):
        return _POWERS[y](call.wide(x))
    if not is_real:
        raise UnsupportedError("a power of integers")
    return call.promoted(x).binary("pow", call.promoted(y) if isinstance(y, Value) else y)


@lowers("clamp", "clamp.Tensor")
def _clamp(call: Call, x: Value, low: Operand, high: Operand) -> Value:
    x = call.wide(x) if low is None else call.wide(x).binary("max", low)
    return x if high is None else x.binary("min", high)


@lowers("where.self")
def _where(call: Call, condition: Value, x: Value, y: Value) -> Value:
    return y.to(call.dtype).unless(condition.to(torch.bool), x)


@lowers("isnan")
def _isnan(_: Call, x: Value) -> Value:
    return x.differs(x)


@lowers("isinf")
def _isinf(call: Call, x: Value) -> Value:
    if not x.dtype.is_floating_point:
        return call.graph.full(False, torch.bool, x.shape)
    return x.apply("abs").equals(math.inf)


@lowers("gelu")
def _gelu(_: Call, x: Value, approximate: str) -> Value:
    return x.widen().apply("call gelu" if approximate == "none" else "call tanh_gelu")


@lowers("clone", "lift_fresh_copy", "_to_copy", "prims::convert_element_type")
def _convert(_: Call, x: Value, *_options: Any) -> Value:
    return x


@lowers("copy")
def _copy(call: Call, _target: Value, source: Operand, *_options: Any) -> Value:
    return call.graph.full(source, call.dtype, call.shape)
