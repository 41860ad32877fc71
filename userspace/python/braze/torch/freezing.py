# SPDX-License-Identifier: MIT
"""Weights as constants of a model, which braze folds and packs once instead of in every run."""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

from braze.torch.graph import Graph

_ALIGNMENT = 64


def weights_of(graph: torch.fx.Graph) -> set[Node]:
    """Return the parameters and buffers that the graph in compilation reads, but never changes."""
    traced = torch._guards.TracingContext.get().fw_metadata
    assert traced
    inputs = graph.find_nodes(op="placeholder")
    return {inputs[i] for i in traced.static_input_indices if not traced.input_info[i].mutates_data}


def _stamp(tensor: torch.Tensor) -> tuple[int, int]:
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


class Snapshot:
    """Tells whether the arguments at some positions are still the same, unchanged tensors."""

    def __init__(self, arguments: Sequence[Any], positions: Sequence[int]) -> None:
        self._seen = [(i, weakref.ref(arguments[i]), _stamp(arguments[i])) for i in positions]

    def holds(self, arguments: Sequence[Any]) -> bool:
        return all(
            tensor() is arguments[i] and _stamp(arguments[i]) == stamp
            for i, tensor, stamp in self._seen
        )


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def frozen_file(graph: Graph, constants: Mapping[str, torch.Tensor]) -> bytearray:
    """Return the text of `graph`, and after it the dense `constants` that replace its inputs."""
    offsets, size = {}, 0
    for name, tensor in constants.items():
        offsets[name] = size
        size += _aligned(tensor.nbytes)
    text = graph.text(offsets).encode()
    start = _aligned(len(text) + 1)
    file = bytearray(start + size)
    file[: start - 1] = text.ljust(start - 1, b"\n")
    for name, tensor in constants.items():
        if tensor.numel():
            at = start + offsets[name]
            place = torch.frombuffer(file, dtype=tensor.dtype, count=tensor.numel(), offset=at)
            place.copy_(tensor.detach().flatten())
    return file
