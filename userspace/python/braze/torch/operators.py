# SPDX-License-Identifier: MIT
"""The table of ATen operators that braze has. The lower_* modules fill it, a family each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch._ops import OpOverload

from braze.torch.graph import Graph, Operand, Type, Value, wide_type
from braze.torch.sizes import Shape


@dataclass(frozen=True)
class Call:
    """One use of an operator. `results` are as PyTorch gives them, or None if not asked for."""

    graph: Graph
    node: torch.fx.Node
    results: Sequence[Type | None]
    draw_seed: Callable[[], Value]

    @property
    def dtype(self) -> torch.dtype:
        return next(filter(None, self.results)).dtype

    @property
    def shape(self) -> Shape:
        return next(filter(None, self.results)).shape

    @property
    def is_cuda(self) -> bool:
        return bool(results_of(self.node)[0].is_cuda)

    def wide(self, x: Operand) -> Value:
        """Return `x` in the type in which the first result is computed."""
        return self.graph.value(x, wide_type(self.dtype))

    def promoted(self, x: Operand) -> Value:
        """As `wide`, but rounded to the result's type first, as PyTorch's operands are."""
        is_exact = isinstance(x, Value) and x.dtype == self.dtype
        return self.wide(x if is_exact else self.wide(x).to(self.dtype))

    def factor(self, x: Operand) -> Value:
        """As `promoted`, but a scalar keeps its precision."""
        return self.promoted(x) if is_many(x) else self.wide(x)

    def for_product(self, x: Value) -> Value:
        """Widen `x`, so that a matmul and its bias are rounded once. cuBLASLt needs it as is."""
        return x if self.is_cuda else x.widen()


def is_many(x: Operand) -> bool:
    """Return whether `x` is neither a number nor a tensor of one element."""
    return isinstance(x, Value) and any(size != 1 for size in x.shape)


class Lowering(NamedTuple):
    """`build` takes the call and every argument of the schema, in order.

    Its results are then cast and reshaped to what PyTorch gives. It may raise UnsupportedError,
    which leaves the call to PyTorch, unless the result is a view of the first argument.
    """

    build: Callable[..., Value | Sequence[Value | None]]
    is_view: bool


LOWERINGS: dict[str, Lowering] = {}

_Build = TypeVar("_Build", bound=Callable[..., Any])


def lowers(*names: str, view: bool = False) -> Callable[[_Build], _Build]:
    def register(build: _Build) -> _Build:
        for name in names:
            LOWERINGS[name if "::" in name else f"aten::{name}"] = Lowering(build, view)
        return build

    return register


def lowering_of(node: torch.fx.Node) -> Lowering | None:
    return LOWERINGS.get(node.target.name()) if isinstance(node.target, OpOverload) else None


def arguments_of(node: torch.fx.Node) -> list[Any]:
    assert isinstance(node.target, OpOverload)
    omitted = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in omitted)]


def results_of(node: torch.fx.Node) -> Sequence[Any]:
    """Return the fake tensors, and whatever else, that `node` gave while it was traced."""
    value = node.meta.get("val")
    return value if isinstance(value, list | tuple) else [value]


def tensors_of(node: torch.fx.Node) -> list[torch.Tensor]:
    return [result for result in results_of(node) if isinstance(result, torch.Tensor)]
