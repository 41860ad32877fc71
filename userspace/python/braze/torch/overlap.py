# SPDX-License-Identifier: MIT
"""Runs a call eagerly if it writes to an input that overlaps another.

Dynamo has no guard on where tensors lie in their storage, and AOTAutograd's functional graph is
right only for the overlap that it saw while tracing. No back end can mend that in its own graph.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from typing import Any

import torch

from braze.torch.layout import span_length

_log = logging.getLogger("braze.torch")


def _byte_range(tensor: torch.Tensor) -> tuple[int, int]:
    return tensor.data_ptr(), tensor.data_ptr() + span_length(tensor) * tensor.element_size()


def _writes_overlap(arguments: Sequence[Any], written: Set[int]) -> bool:
    sharers = defaultdict(list)
    for i, x in enumerate(arguments):
        if type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided:
            sharers[x.untyped_storage()._cdata].append(i)
    for positions in sharers.values():
        if len(positions) > 1 and _ranges_overlap(arguments, positions, written):
            return True
    return False


def _ranges_overlap(arguments: Sequence[Any], positions: list[int], written: Set[int]) -> bool:
    """Sweep in order of address, because an optimiser may pass hundreds of slices of one buffer."""
    any_end = written_end = 0
    for (start, end), i in sorted((_byte_range(arguments[i]), i) for i in positions):
        if start < end and start < (any_end if i in written else written_end):
            return True
        any_end = max(any_end, end)
        written_end = max(written_end, end) if i in written else written_end
    return False


class OverlapGuard:
    """Learns from AOTAutograd which inputs a graph writes to, and chooses how each call runs."""

    def __init__(self, input_count: int) -> None:
        self._input_count = input_count
        self._written = set[int]()
        self._is_merged = False
        self._has_warned = False

    def learn(self) -> None:
        """Call this while AOTAutograd compiles the forward graph."""
        traced = torch._guards.TracingContext.get().fw_metadata
        assert traced
        self._written = {i for i, info in enumerate(traced.input_info) if info.mutates_data}
        # AOTAutograd merges inputs that may overlap. Its graph is then wrong even for later inputs
        # that lie apart, so it is never used.
        self._is_merged = len(traced.input_info) < self._input_count

    def wrap(self, compiled: Callable[..., Any], eager: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            if not self._is_merged and not _writes_overlap(arguments, self._written):
                return compiled(*arguments)
            if not self._has_warned:
                self._has_warned = True
                _log.warning("braze leaves to PyTorch a call that writes to overlapping inputs")
            return eager(*arguments)

        return run if self._written else compiled
