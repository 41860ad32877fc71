# SPDX-License-Identifier: MIT
"""Calls that PyTorch's kernels refuse, although its tracing accepts them.

braze leaves such a call to PyTorch, which then raises its own error when the call runs. So a test
here may be too strict, which costs only speed.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload

from braze.torch.graph import DTYPES

# Kernels convert these arguments with a check for overflow, whereas arithmetic operands wrap.
_CONVERTED = {
    "alpha",
    "beta",
    "exponent",
    "fill_value",
    "max",
    "max_val",
    "min",
    "min_val",
    "value",
}


def _overflows(number: object, dtype: torch.dtype) -> bool:
    if not isinstance(number, int | float) or dtype not in DTYPES or dtype == torch.bool:
        return False
    if dtype.is_floating_point:
        return torch.finfo(dtype).max < abs(number) < math.inf
    limits = torch.iinfo(dtype)
    # PyTorch lets a negative number wrap into an unsigned type.
    return not (limits.min or -limits.max) <= number <= limits.max


def overflowing_argument(
    operator: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any], dtype: torch.dtype
) -> str | None:
    """Return the name of an argument whose number does not fit `dtype`, if there is one."""
    names = (argument.name for argument in operator._schema.arguments)
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    return next((n for n, x in given.items() if n in _CONVERTED and _overflows(x, dtype)), None)
