# SPDX-License-Identifier: MIT
"""Compares a compiled function with eager PyTorch, in all that a caller can observe."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

Arguments = Callable[[], tuple[Any, ...]]


def numbers(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Small multiples of 1/4, or whole numbers, so that sums are exact in any order."""
    whole = torch.randint(-20, 21, shape)
    return (whole / 4 if dtype.is_floating_point else whole).to(dtype)


def observe(function: Callable[..., Any], make: Arguments) -> tuple[list[Tensor], list[Any]]:
    """Return the outputs and inputs after a call, and the layout and sharing of their memory."""
    torch.manual_seed(1)
    arguments = make()
    leaves = tree_leaves([function(*arguments), arguments])
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    memory = [
        (
            storages.index(storage),
            tensor.storage_offset(),
            [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1],
        )
        for tensor, storage in zip(tensors, storages, strict=True)
        if tensor.numel()
    ]
    return tensors, memory


def assert_as_eager(function: Callable[..., Any], *calls: Arguments, **settings: Any) -> None:
    """Each of `calls` makes its arguments twice, for a clone would lose strides and aliasing."""
    compiled = torch.compile(function, backend="braze", **{"fullgraph": True, **settings})
    for make in calls:
        (got, got_memory), (want, want_memory) = observe(compiled, make), observe(function, make)
        assert_close(got, want, equal_nan=True)
        assert got_memory == want_memory


def with_gradients(function: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    y = function(*leaves)
    torch.manual_seed(2)
    return [y, *torch.autograd.grad(y, [x for x in leaves if x.requires_grad], numbers(*y.shape))]
