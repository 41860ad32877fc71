# SPDX-License-Identifier: MIT
"""Cuts a functional ATen graph into braze's regions, and what PyTorch does between them.

Nodes join the open region in order, until PyTorch needs one of its values. A view belongs to no
region: each one that reads it lowers it again, and outside them PyTorch takes it from its base.
So views cost no copy, and alias just as they would without braze.
"""

import logging
import operator
from collections.abc import Mapping, Set
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node

from braze.errors import UnsupportedError
from braze.torch import layout
from braze.torch.graph import DTYPES, MAX_RANK
from braze.torch.operators import lowering_of, tensors_of
from braze.torch.refusals import overflowing_argument
from braze.torch.region import Region, is_size
from braze.torch.sizes import Sizes

_log = logging.getLogger("braze.torch")

aten = torch.ops.aten

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_SIZE_QUERIES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default)


def _is_arithmetic(node: Node) -> bool:
    """Return whether `node` gives a number without reading any element."""
    return node.target in _SIZE_QUERIES or (
        isinstance(node.meta.get("val"), _NUMBERS)
        and not any(map(tensors_of, node.all_input_nodes))
    )


class _Partition:
    def __init__(self, graph: torch.fx.Graph) -> None:
        self._reads_storage = any("as_strided" in str(node.target) for node in graph.nodes)
        self.outer = torch.fx.Graph()
        self.calls: dict[Region, Node] = {}
        self.fallbacks: dict[str, None] = {}
        self._sizes = Sizes()
        self._sizes.learn(graph.find_nodes(op="placeholder"))
        self._open: Region | None = None
        self._copies: dict[Node, Node] = {}  # It maps nodes to their copies in the outer graph.
        self._owners: dict[Node, Region] = {}
        self._views: set[Node] = set()
        self._writes: dict[Node, Node] = {}  # It maps each write to its target.

    def visit(self, node: Node) -> None:
        if node.op == "output":
            self._close()
            self._copy(node)
        elif node.op != "call_function":
            self._copy(node)
        elif node.target is operator.getitem:
            self._visit_item(node)
        elif _is_arithmetic(node):
            if all(source in self._copies for source in node.all_input_nodes):
                self._copy(node)
        elif node.target is not aten._assert_tensor_metadata.default:  # tracing has checked it
            try:
                self._lower(node)
            except UnsupportedError as error:
                self._fall_back(node, str(error))

    def _visit_item(self, node: Node) -> None:
        source = node.all_input_nodes[0]
        if source in self._views:
            self._views.add(node)
        elif source in self._owners:
            self._owners[node] = self._owners[source]
            self._owners[node].take(node)
        else:
            self._copy(node)

    def _lower(self, node: Node) -> None:
        lowering = lowering_of(node)
        if not lowering and node.target is not aten.copy_.default:
            raise UnsupportedError
        device = self._checked_device(node)
        numbers = [
            source
            for source in node.all_input_nodes
            if not tensors_of(source) and not is_size(self._sizes, source)
        ]
        if lowering and lowering.is_view:
            if numbers:
                raise UnsupportedError("a position is no size")
            self._views.add(node)
            return

        for source in numbers:
            self._outside(source)
        if not lowering:
            self._write(node, device)
            return
        assert isinstance(node.target, OpOverload)
        # cuDNN has wgmma and TF32, and braze's convolutions have not been timed against it.
        if device.type == "cuda" and node.target._schema.name.startswith("aten::convolution"):
            raise UnsupportedError("it is left to cuDNN")
        dtype = tensors_of(node)[0].dtype
        if name := overflowing_argument(node.target, node.args, node.kwargs, dtype):
            raise UnsupportedError(f"its {name} overflows {dtype}")
        if not all(map(layout.can_give, tensors_of(node))):
            raise UnsupportedError("its result has gaps of a dynamic size")
        if self._reads_storage and not all(map(layout.fills_storage, tensors_of(node))):
            raise UnsupportedError("as_strided could read around its result")
        region = self._region_on(device)
        region.take(node)
        self._owners[node] = region

    def _write(self, node: Node, device: torch.device) -> None:
        target, source = node.args[:2]
        assert isinstance(target, Node)
        if not isinstance(source, Node) or not tensors_of(source):
            raise UnsupportedError("its source is a number")
        if target.op != "placeholder" or layout.dense_order(target.meta["val"]) is None:
            raise UnsupportedError("its target is no dense input")
        self._region_on(device).write(node, target, source)
        self._writes[node] = target

    def _checked_device(self, node: Node) -> torch.device:
        """Return where `node` runs, if braze can hold the tensors that it reads and gives."""
        results = tensors_of(node)
        if not results or any("val" not in source.meta for source in node.all_input_nodes):
            raise UnsupportedError("a type is unknown")
        device = results[0].device
        for tensor in results + [t for source in node.all_input_nodes for t in tensors_of(source)]:
            is_host_scalar = tensor.device.type == "cpu" and not tensor.dim()
            if device.type not in ("cpu", "cuda"):
                raise UnsupportedError(f"it runs on {device}")
            if tensor.device != device and not is_host_scalar:
                raise UnsupportedError("it crosses devices")
            if tensor.dtype not in DTYPES:
                raise UnsupportedError(f"braze has no {tensor.dtype}")
            if tensor.layout != torch.strided or tensor.is_neg() or tensor.dim() > MAX_RANK:
                raise UnsupportedError("braze has no such layout")
            if not all(map(self._sizes.knows, tensor.shape)):
                raise UnsupportedError("a size is no polynomial of known sizes")
        return device

    def _fall_back(self, node: Node, reason: str) -> None:
        writes = not isinstance(node.target, OpOverload) or node.target._schema.is_mutable
        if writes or (self._open and self._open.written):
            self._close()
        self._copy(node)
        if any(map(tensors_of, [node, *node.all_input_nodes])):
            self.fallbacks[f"{node.target} ({reason})" if reason else str(node.target)] = None

    def _region_on(self, device: torch.device) -> Region:
        if not self._open or self._open.device != device:
            self._close()
            self._open = Region(device, self._sizes, self._views)
        return self._open

    def _close(self) -> None:
        region, self._open = self._open, None
        if region:
            region.close()
            arguments = tuple(map(self._outside, region.arguments))
            self.calls[region] = self.outer.call_function(region, arguments)

    def _outside(self, node: Node) -> Node:
        """Return the node of the outer graph that has the value of `node`."""
        if node in self._copies:
            return self._copies[node]
        if node in self._writes:
            self._close()
            return self._copies[self._writes[node]]
        if node not in self._owners:
            return self._copy(node)
        region = self._owners[node]
        if region is self._open:
            self._close()
        item = (self.calls[region], region.give(node))
        self._copies[node] = self.outer.call_function(operator.getitem, item)
        return self._copies[node]

    def _copy(self, node: Node) -> Node:
        self._copies[node] = self.outer.node_copy(node, self._outside)
        self._sizes.learn([node])
        return self._copies[node]


def partition(module: GraphModule, options: Mapping[str, Any], weights: Set[Node]) -> GraphModule:
    """`options` are for `braze.load`, and the inputs in `weights` become constants."""
    cut = _Partition(module.graph)
    for node in module.graph.nodes:
        cut.visit(node)
    if cut.fallbacks:
        _log.warning("braze leaves to PyTorch: %s", ", ".join(cut.fallbacks))
    for region, call in cut.calls.items():
        if region.is_needed:
            region.compile(options, weights)
        else:
            cut.outer.erase_node(call)
    for node in reversed(cut.outer.nodes):
        if node.op == "call_function" and not node.users and _is_arithmetic(node):
            cut.outer.erase_node(node)
    return GraphModule(module, cut.outer)
