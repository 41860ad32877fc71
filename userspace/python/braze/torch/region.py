# SPDX-License-Identifier: MIT
"""A run of FX nodes that becomes one braze model."""

import functools
import logging
import operator
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import torch
from torch._C import _to_dlpack
from torch.fx import Node

import braze
from braze.torch import layout
from braze.torch.allocation import Planner
from braze.torch.freezing import Snapshot, frozen_file
from braze.torch.graph import Graph, Type, Value
from braze.torch.operators import Call, arguments_of, lowering_of, results_of
from braze.torch.sizes import Sizes, shape_of, size_of

_log = logging.getLogger("braze.torch")

_SCALAR_TYPES = {
    torch.SymBool: torch.bool,
    torch.SymInt: torch.int64,
    torch.SymFloat: torch.float64,
    float: torch.float64,
}

# For each input of a model: its name, the position of its argument if any, and how it is made.
_Feeds: TypeAlias = list[tuple[str, int | None, layout.Feed]]


def _allows_bf16() -> bool:
    return bool(torch.backends.mkldnn.matmul.fp32_precision == "bf16")  # type: ignore[attr-defined]


class _Compiled(NamedTuple):
    model: braze.Model
    planner: Planner
    feeds: _Feeds
    snapshot: Snapshot  # It covers the arguments that are constants in the model.


def is_size(sizes: Sizes, node: Node) -> bool:
    """Return whether braze can compute the number that `node` gives."""
    value = node.meta.get("val")
    return isinstance(value, int | torch.SymInt) and sizes.knows(value)


class Region:
    """It takes in nodes, then gives outputs, and once compiled is called on its `arguments`."""

    __name__ = "braze_region"  # FX's generated code calls it by this name.

    def __init__(self, device: torch.device, sizes: Sizes, views: set[Node]) -> None:
        self.device = device
        self._is_cuda = device.type == "cuda"
        self.arguments: dict[Node, int] = {}
        self.written: set[str] = set()
        self._sizes, self._views = sizes, views
        self._graph = Graph(sizes)
        self._values: dict[Node, Any] = {}
        self._names: dict[Node, str] = {}
        self._feeds: _Feeds = []
        self._finishes: list[layout.Finish] = []
        self._size_inputs: list[str] = []

    @property
    def is_needed(self) -> bool:
        return bool(self._finishes or self.written)

    def take(self, node: Node) -> None:
        """Lower `node`, or raise UnsupportedError."""
        if node.target is operator.getitem:
            self._values[node] = self._operand(node.all_input_nodes[0])[node.args[1]]
            return
        lowering = lowering_of(node)
        assert lowering
        arguments: Any = torch.fx.map_arg(arguments_of(node), self._operand)
        types = [None if x is None else Type(x.dtype, shape_of(x)) for x in results_of(node)]
        self._graph.origin = node.name
        built = lowering.build(Call(self._graph, node, types, self._draw_seed), *arguments)
        values = [
            self._conform(value, wanted, lowering.is_view) if value and wanted else None
            for value, wanted in zip(
                [built] if isinstance(built, Value) else built, types, strict=True
            )
        ]
        self._values[node] = values[0] if isinstance(node.meta["val"], torch.Tensor) else values

    def write(self, node: Node, target: Node, source: Node) -> None:
        """Lower `node`, which copies into the dense input `target`."""
        old, new = self._operand(target), self._operand(source)
        self._graph.origin = node.name
        old.apply("write", new.to(old.dtype).expand(old.shape))
        self._values[node] = old
        self.written.add(self._names[target])

    def close(self) -> None:
        """Add an input for each size that none of the tensors gives."""
        self._size_inputs = sorted(self._graph.symbols_used - self._graph.symbols_given)
        for name in self._size_inputs:
            node, axis, _ = self._sizes.sources[name]
            self._graph.declare_size(name)
            self._add_feed(name, node, functools.partial(self._feed_size, axis))

    def give(self, node: Node) -> int:
        """Make an output of `node`, and return its position."""
        name, self._graph.origin = f"y{len(self._finishes)}", node.name
        self._finishes.append(layout.leave(self._graph, name, self._values[node], node.meta["val"]))
        return len(self._finishes) - 1

    def compile(self, options: Mapping[str, Any], weights: Set[Node]) -> None:
        """If it reads any of the `weights`, this waits for the first call, which brings them."""
        self._options: dict[str, Any] = {
            "device": str(self.device),
            "threads": torch.get_num_threads(),
            "tf32": self._is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32",
            "precision": "bf16" if _allows_bf16() else "float32",
            **options,
        }
        self._weights = {
            name: self.arguments[node]
            for node, name in self._names.items()
            if node in weights and name in self._graph.fixed_inputs
        }
        self._compiled = None if self._weights else self._load((), {})
        del self._values, self._names, self._views

    def _load(self, arguments: Sequence[Any], frozen: Mapping[str, int]) -> _Compiled:
        """Compile with constants for the `frozen` inputs, from those positions in `arguments`."""
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("compiling for %s:\n%s", self.device, self._graph.text({}))
        constants = {
            name: feed(layout.resolved(arguments[frozen[name]]))
            for name, _, feed in self._feeds
            if name in frozen
        }
        model = braze.load(frozen_file(self._graph, constants), **self._options)
        return _Compiled(
            model,
            Planner(model, self.device, self._size_inputs),
            [entry for entry in self._feeds if entry[0] not in frozen],
            Snapshot(arguments, [*frozen.values()]),
        )

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        compiled = self._compiled
        if not compiled:
            compiled = self._compiled = self._load(arguments, self._weights)
        elif not compiled.snapshot.holds(arguments):
            _log.warning("a frozen weight has changed, so braze now reads the weights in each run")
            compiled = self._compiled = self._load(arguments, {})
        tensors = {
            name: feed(None if index is None else layout.resolved(arguments[index]))
            for name, index, feed in compiled.feeds
        }
        if self.written:
            self._separate(tensors)
        outputs = self._run(compiled, tensors)
        return [finish(output) for finish, output in zip(self._finishes, outputs, strict=True)]

    def _run(self, compiled: _Compiled, tensors: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        inputs = {name: _to_dlpack(tensor) for name, tensor in tensors.items()}
        allocations = compiled.planner.plan(tensors, inputs)
        outputs, out = [], {}
        for name, allocate in allocations.outputs.items():
            outputs.append(allocate())
            out[name] = _to_dlpack(outputs[-1])
        # PyTorch reuses a freed block only in the order of its stream, so this may go at once.
        workspace = allocations.workspace and _to_dlpack(allocations.workspace())
        if self._is_cuda:
            stream = torch.cuda.current_stream(self.device).cuda_stream
            compiled.model.run_on_stream(inputs, stream, out=out, workspace=workspace)
        else:
            compiled.model.run(inputs, out=out, workspace=workspace)
        return outputs

    def _separate(self, tensors: dict[str, torch.Tensor]) -> None:
        """Copy what shares storage with a written input, for braze refuses an overlap."""
        storages = {tensors[name].untyped_storage().data_ptr() for name in self.written}
        for name, tensor in tensors.items():
            if name not in self.written and tensor.untyped_storage().data_ptr() in storages:
                tensors[name] = tensor.clone()

    def _conform(self, value: Value, wanted: Type, is_view: bool) -> Value:
        value = value.to(wanted.dtype)
        same_rank = value.rank == len(wanted.shape)
        value = value.expand(wanted.shape) if same_rank else value.reshape(wanted.shape)
        return value.apply("copy") if value.is_view and not is_view else value

    def _operand(self, node: Node) -> Any:
        if is_size(self._sizes, node):
            return size_of(node.meta["val"])
        if node not in self._values:
            if node in self._views:
                self._take_views(node)
            else:
                self._values[node] = self._enter(node)
        return self._values[node]

    def _take_views(self, node: Node) -> None:
        chain = []
        while node in self._views and node not in self._values:
            chain.append(node)
            node = node.all_input_nodes[0]
        for view in reversed(chain):
            self.take(view)

    def _enter(self, node: Node) -> Value:
        example = node.meta["val"]
        name = self._names[node] = f"x{len(self._feeds)}"
        self._graph.origin = node.name
        if not isinstance(example, torch.Tensor):
            dtype = _SCALAR_TYPES[type(example)]
            self._add_feed(name, node, lambda x: torch.full((), x, dtype=dtype, device=self.device))
            return self._graph.input(name, dtype, ())
        value, feeds = layout.enter(self._graph, name, example)
        for input_name, feed in feeds.items():
            self._add_feed(input_name, node, feed)
        return value

    def _add_feed(self, name: str, node: Node, feed: layout.Feed) -> None:
        self._feeds.append((name, self.arguments.setdefault(node, len(self.arguments)), feed))

    def _feed_size(self, axis: int | None, source: Any) -> torch.Tensor:
        size = source if axis is None else source.shape[axis]
        return torch.full((), size, dtype=torch.int64, device="cpu")

    def _draw_seed(self) -> Value:
        """Each run draws from PyTorch's generator, so torch.manual_seed() repeats it."""
        name = f"seed{len(self._feeds)}"
        self._feeds.append((name, None, lambda _: torch.randint(2**63 - 1, (), device=self.device)))
        return self._graph.input(name, torch.int64, ())
