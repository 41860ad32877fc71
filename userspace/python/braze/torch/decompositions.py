# SPDX-License-Identifier: MIT
"""What PyTorch rewrites into simpler operators while it traces, before braze sees the graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._ops import OpOverload
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx.experimental.symbolic_shapes import statically_known_true

from braze.torch.graph import wide_type
from braze.torch.operators import LOWERINGS
from braze.torch.refusals import overflowing_argument

aten = torch.ops.aten

_BEYOND_CORE = [
    aten._adaptive_avg_pool2d,
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._native_batch_norm_legit_no_training,
    aten.addmv,
    aten.batch_norm_backward,
    aten.dist,
    aten.linalg_vector_norm,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
]


def _wide(x: torch.Tensor) -> torch.Tensor:
    return x.to(wide_type(x.dtype))


def _add_term(x: torch.Tensor, term: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
    """Round only the sum, for a step on the way to `term` may overflow a half type."""
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    return (x + term).to(elementwise_dtypes(x, *sources, type_promotion_kind=kind)[1])


# The operators on lists that optimisers use, and what each does to one tensor.
_FOREACH: dict[str, Callable[..., Any]] = {
    "abs": torch.abs,
    "add": torch.add,
    "addcdiv": lambda x, y, z, value=1: _add_term(x, value * (_wide(y) / z), y, z),
    "addcmul": lambda x, y, z, value=1: _add_term(x, value * _wide(y) * z, y, z),
    "clamp_max": torch.clamp_max,
    "clamp_min": torch.clamp_min,
    "copy": aten.copy,
    "div": torch.div,
    "lerp": torch.lerp,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "mul": torch.mul,
    "neg": torch.neg,
    "norm": lambda x, order=2, dtype=None: torch.linalg.vector_norm(x, order, dtype=dtype),
    "pow": torch.pow,
    "reciprocal": torch.reciprocal,
    "rsqrt": torch.rsqrt,
    "sign": torch.sign,
    "sqrt": torch.sqrt,
    "sub": torch.sub,
}


def _for_each(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> list[Any]:
    count = next(len(argument) for argument in arguments if isinstance(argument, list))
    columns = [each if isinstance(each, list) else [each] * count for each in arguments]
    return [function(*row, **keywords) for row in zip(*columns, strict=True)]


def _has_no_windows(_x: torch.Tensor, sizes: Sequence[Any]) -> bool:
    return any(statically_known_true(size == 0) for size in sizes)


def _overflows(operator: OpOverload, *args: Any, **kwargs: Any) -> bool:
    return bool(overflowing_argument(operator, args, kwargs, args[0].dtype))


# The calls that stay whole, and so go to PyTorch's kernels. The first decomposition would divide by
# zero, and the others would convert a number without the kernel's check for overflow.
_EXCEPTIONS: dict[OpOverload, Callable[..., bool]] = {
    aten._adaptive_avg_pool2d.default: _has_no_windows,
    **{
        operator: functools.partial(_overflows, operator)
        for operator in (aten.masked_fill.Scalar, aten.threshold.default)
    },
}


def _unless(
    declines: Callable[..., bool], decompose: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    return NotImplemented if declines(*args, **kwargs) else decompose(*args, **kwargs)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {**_core_aten_decompositions_post_autograd(), **get_decompositions(_BEYOND_CORE)}
    for name, function in _FOREACH.items():
        packet = getattr(aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # A tensor of factors holds one for each entry, where any other is shared by all.
            if not overload.endswith("out") and not (
                name.startswith("addc") and overload == "Tensor"
            ):
                table[getattr(packet, overload)] = functools.partial(_for_each, function)
    for operator, declines in _EXCEPTIONS.items():
        table[operator] = functools.partial(_unless, declines, table[operator])
    return {
        operator: function
        for operator, function in table.items()
        if isinstance(operator, OpOverload) and operator.name() not in LOWERINGS
    }
