# SPDX-License-Identifier: MIT
"""PyTorch's symbolic sizes, spelt as the text form has them."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from braze.errors import UnsupportedError

Size: TypeAlias = Any  # an int or a SymPy expression
Shape: TypeAlias = tuple[Size, ...]

_TEMPLATES = {
    "Add": "({} + {})",
    "Mul": "({} * {})",
    "Min": "min({}, {})",
    "Max": "max({}, {})",
    "FloorDiv": "floor_div({}, {})",
    "CleanDiv": "floor_div({}, {})",
    "Mod": "({0} - {1} * floor_div({0}, {1}))",
    "PythonMod": "({0} - {1} * floor_div({0}, {1}))",
}


class Source(NamedTuple):
    """A run finds a symbolic dimension here: in a number, or on an `axis` of a tensor."""

    node: torch.fx.Node
    axis: int | None
    least: int


def size_of(size: int | torch.SymInt) -> Size:
    if isinstance(size, int):
        return size
    expression = size.node.expr
    return int(expression) if expression.is_Integer else expression


def shape_of(tensor: torch.Tensor) -> Shape:
    return tuple(map(size_of, tensor.shape))


class Sizes:
    """The sizes of one FX graph. One that braze cannot compute from others gets a symbol."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self._spellings: dict[Size, tuple[str, frozenset[str]]] = {}
        self._examples: dict[Size, int | None] = {}

    def learn(self, nodes: Iterable[torch.fx.Node]) -> None:
        """Name the new sizes in the values of `nodes`, which PyTorch computes."""
        found: list[tuple[int | torch.SymInt, torch.fx.Node, int | None]] = []
        for node in nodes:
            value = node.meta.get("val")
            if isinstance(value, torch.SymInt) and statically_known_true(value >= 0):
                found.append((value, node, None))
            elif isinstance(value, torch.Tensor):
                found += [(size, node, axis) for axis, size in enumerate(value.shape)]
        # A sum that got a name before its terms would lose its relation to them.
        for entry in sorted(found, key=lambda each: not isinstance(size_of(each[0]), sympy.Symbol)):
            self._name(*entry)

    def knows(self, size: int | torch.SymInt) -> bool:
        if isinstance(size, torch.SymInt):
            self._examples[size_of(size)] = size.node.hint
        try:
            self.spell(size_of(size))
        except UnsupportedError:
            return False
        return True

    def example(self, size: Size) -> int | None:
        """Return what `size` was while PyTorch traced."""
        return size if isinstance(size, int) else self._examples.get(size)

    def spell(self, size: Size) -> tuple[str, frozenset[str]]:
        """Return the text of `size`, and the names in it."""
        if isinstance(size, int | sympy.Integer):
            return str(size), frozenset()
        if not isinstance(size, sympy.Expr):
            raise UnsupportedError("a size depends on data")
        if size not in self._spellings:
            self._spellings[size] = self._compose(size)
        return self._spellings[size]

    def _name(self, size: int | torch.SymInt, node: torch.fx.Node, axis: int | None) -> None:
        if not self.knows(size):
            name = f"n{len(self.sources)}"
            # PyTorch traces 0 and 1 apart, and that bound lets braze simplify slices.
            self.sources[name] = Source(node, axis, 2 if statically_known_true(size >= 2) else 0)
            self._spellings[size_of(size)] = name, frozenset([name])

    def _compose(self, size: Size) -> tuple[str, frozenset[str]]:
        kind, parts = type(size).__name__, size.args
        if kind in ("Pow", "PowByNatural") and size.args[1].is_Integer and size.args[1] > 0:
            kind, parts = "Mul", [size.args[0]] * int(size.args[1])
        if kind not in _TEMPLATES:
            raise UnsupportedError(f"the size {size} is no polynomial of known sizes")
        text, names = self.spell(parts[0])
        for part_text, part_names in map(self.spell, parts[1:]):
            text, names = _TEMPLATES[kind].format(text, part_text), names | part_names
        return text, names
