# SPDX-License-Identifier: MIT
"""What PyTorch rewrites into simpler operators while it traces, before braze sees the graph."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._ops import OpOverload
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from braze.torch.graph import wide_type
from braze.torch.operators import LOWERINGS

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
    return {
        operator: function
        for operator, function in table.items()
        if isinstance(operator, OpOverload) and operator.name() not in LOWERINGS
    }
