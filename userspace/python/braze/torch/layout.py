# SPDX-License-Identifier: MIT
"""Strided tensors at a region's edges. braze takes and gives dense, row-major memory only."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch

from braze.torch.graph import Graph, Value
from braze.torch.sizes import Size, shape_of, size_of

# A feed turns an argument of a region into the dense tensor for one input of its model.
Feed: TypeAlias = Callable[[Any], torch.Tensor]
# A finish turns a dense output of the model into a tensor with eager PyTorch's strides.
Finish: TypeAlias = Callable[[torch.Tensor], torch.Tensor]


class Entrance(NamedTuple):
    value: Value
    feeds: dict[str, Feed]


def _plain(size: Size) -> Size:
    """Undo the max(1, size) that PyTorch puts in strides, which matters only without elements."""
    if isinstance(size, int):
        return size
    return size.replace(
        lambda part: type(part).__name__ == "Max" and len(part.args) == 2 and part.args[0] == 1,
        lambda part: part.args[1],
    ).expand()


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _repeated_axes(example: torch.Tensor) -> list[int]:
    pairs = zip(shape_of(example), map(size_of, example.stride()), strict=True)
    return [axis for axis, (size, stride) in enumerate(pairs) if stride == 0 and size not in (0, 1)]


def dense_order(example: torch.Tensor, ignored: Sequence[int] = ()) -> list[int] | None:
    """Return the axes from the outermost in memory, or None if it has gaps or overlaps."""
    shape = [1 if axis in ignored else size for axis, size in enumerate(shape_of(example))]
    strides = [_plain(size_of(stride)) for stride in example.stride()]
    waiting, order, reach = list(range(len(shape))), list[int](), 1
    if 0 in shape:
        return waiting
    while waiting:
        fitting = [axis for axis in waiting if strides[axis] == reach]
        # An axis of size 1 may go anywhere, so it goes where its stride comes out as PyTorch's.
        units = [axis for axis in fitting or waiting if shape[axis] == 1]
        if not fitting and not units:
            return None
        order.insert(0, (units or fitting)[-1])
        waiting.remove(order[0])
        reach = _plain(reach * shape[order[0]])
    return order


def can_give(example: torch.Tensor) -> bool:
    """Return whether a region can give a tensor with the strides of `example`."""
    fixed = all(isinstance(size_of(stride), int) for stride in example.stride())
    return dense_order(example) is not None or (fixed and not _repeated_axes(example))


def fills_storage(example: torch.Tensor) -> bool:
    return size_of(example.storage_offset()) == 0 and dense_order(example) is not None


def resolved(argument: Any) -> Any:
    """Return a tensor whose bytes are its values, in place of a lazily negated or zero one.

    Tracing does not foresee these: autograd passes them as gradients, and no guard sees those. A
    lazily conjugated tensor is complex, so it never enters a region.
    """
    if not isinstance(argument, torch.Tensor):
        return argument
    if argument._is_zerotensor():
        return torch.zeros(argument.shape, dtype=argument.dtype, device=argument.device)
    return argument.resolve_neg() if argument.is_neg() else argument


def span_length(tensor: torch.Tensor) -> int:
    """Return how many elements of memory there are from the tensor's first to its last."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in pairs) if tensor.numel() else 0


def _span(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_strided([span_length(tensor)], [1])


def _restride(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    if tensor.stride() == tuple(strides):
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def _enter_gapped(graph: Graph, name: str, example: torch.Tensor, repeated: list[int]) -> Entrance:
    shape = [1 if axis in repeated else size for axis, size in enumerate(shape_of(example))]
    strides = [size_of(stride) for stride in example.stride()]
    span = graph.input(name, example.dtype, [None])
    if all(isinstance(stride, int) for stride in strides):
        steps, axes = [max(stride, 1) for stride in strides], [0] * len(shape)
        value = span.apply("window", shape=tuple(shape), axes=axes, steps=steps)
        return Entrance(value, {name: lambda tensor: _span(_restride(tensor, strides))})

    given = graph.input(f"{name}_strides", torch.int64, [len(shape)])
    offsets = graph.value(0, torch.int64)
    for axis in range(len(shape)):
        offsets += graph.iota(tuple(shape), axis) * given.narrow(0, axis, 1)
    return Entrance(
        span.apply("gather", offsets, shape=offsets.shape, axes=["*"]),
        {name: _span, f"{name}_strides": lambda t: torch.tensor(t.stride(), device=t.device)},
    )


def enter(graph: Graph, name: str, example: torch.Tensor) -> Entrance:
    """Declare an input that reads a tensor like `example` where it lies."""
    shape, repeated = shape_of(example), _repeated_axes(example)
    order = dense_order(example, repeated)
    if order is None:
        value, feeds = _enter_gapped(graph, name, example, repeated)
        return Entrance(value.expand(shape), feeds)

    first = tuple(slice(1 if axis in repeated else None) for axis in range(len(shape)))
    stored = graph.input(name, example.dtype, [1 if a in repeated else shape[a] for a in order])

    # contiguous() copies only where one of PyTorch's kernels departs from its traced strides.
    def feed(tensor: torch.Tensor) -> torch.Tensor:
        return (tensor[first] if repeated else tensor).permute(order).contiguous()

    is_row_major = not repeated and order == sorted(order)
    value = stored.permute(_inverse(order)).expand(shape)
    return Entrance(value, {name: torch.Tensor.contiguous if is_row_major else feed})


def leave(graph: Graph, name: str, value: Value, example: torch.Tensor) -> Finish:
    """Declare an output. Return what turns its dense tensor into one like `example`."""
    order = dense_order(example)
    graph.output(name, value.permute(order or range(value.rank)))

    if order is None:
        strides = [size_of(stride) for stride in example.stride()]
        return lambda tensor: _restride(tensor, strides)
    if order == sorted(order):
        return lambda tensor: tensor
    inverse = _inverse(order)
    # Autograd would not let the caller change a view in place.
    return lambda tensor: tensor.permute(inverse).detach()
