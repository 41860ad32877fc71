# SPDX-License-Identifier: MIT
"""Takes a run's outputs and workspace from PyTorch's allocator, so they are ordinary tensors."""

import ctypes
import functools
import math
import mmap
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import torch
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]

import braze

# Plans are remembered for so many sets of input sizes.
_MAX_PLANS = 256

# From this size on, malloc() may give an output fresh pages. NumPy has the same threshold.
_LARGE_BYTES = 4 << 20

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

Allocate: TypeAlias = Callable[[], torch.Tensor]


class Allocations(NamedTuple):
    outputs: dict[str, Allocate]
    workspace: Allocate | None


def _with_huge_pages(allocate: Allocate) -> torch.Tensor:
    """Faulting in small pages takes several times as long as a memory-bound kernel does."""
    tensor = allocate()
    lead = -tensor.data_ptr() % mmap.PAGESIZE
    length = (tensor.nbytes - lead) // mmap.PAGESIZE * mmap.PAGESIZE
    _madvise(tensor.data_ptr() + lead, length, mmap.MADV_HUGEPAGE)  # A refusal costs only speed.
    return tensor


def _allocate(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Allocate:
    if device.type != "cpu":
        return functools.partial(torch.empty, shape, dtype=dtype, device=device)
    # Inductor allocates like this too: it is torch.empty() without the dispatcher's microsecond.
    strides = tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))
    allocate: Allocate = functools.partial(_empty_strided_cpu, shape, strides, dtype)
    is_large = math.prod(shape) * dtype.itemsize >= _LARGE_BYTES
    return functools.partial(_with_huge_pages, allocate) if is_large else allocate


class Planner:
    """Asks a model what a run needs, once for each set of input sizes."""

    def __init__(self, model: braze.Model, device: torch.device, sizes: list[str]) -> None:
        """The inputs named in `sizes` give a size by their value."""
        self._model, self._device, self._sizes = model, device, sizes
        self._dynamic = [
            port.name for port in model.inputs if any(isinstance(n, str) for n in port.shape)
        ]
        self._plans: dict[tuple[object, ...], Allocations] = {}

    def plan(
        self, tensors: Mapping[str, torch.Tensor], inputs: Mapping[str, object]
    ) -> Allocations:
        """`inputs` holds the `tensors` as the model takes them."""
        key: tuple[object, ...] = ()
        if self._dynamic or self._sizes:
            shapes = [tensors[name].shape for name in self._dynamic]
            key = (*shapes, *[tensors[name].item() for name in self._sizes])
        allocations = self._plans.get(key)
        if allocations is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            allocations = self._plans[key] = self._ask(inputs)
        return allocations

    def _ask(self, inputs: Mapping[str, object]) -> Allocations:
        plan, device = self._model.plan(inputs), self._device
        outputs = {
            name: _allocate(shape, getattr(torch, dtype), device)
            for name, dtype, shape in plan.outputs
        }
        # On the CPU, PyTorch keeps no freed blocks, so the device's shared workspace is faster.
        if not plan.workspace_bytes or device.type == "cpu":
            return Allocations(outputs, None)
        return Allocations(outputs, _allocate((plan.workspace_bytes,), torch.uint8, device))
