# SPDX-License-Identifier: MIT
"""The array namespace of workloads.py as an ONNX writer, so that tests need no framework.

Each traced value carries a NumPy array of its type and shape, which holds no memory.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from workloads import Workload

OPSET, IR_VERSION = 23, 11


def blank(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.zeros((), dtype), shape)


def operator(kind: str, reflected: bool = False) -> Callable:
    if reflected:
        return lambda x, other: x.writer.elementwise(kind, other, x)
    return lambda x, *others: x.writer.elementwise(kind, x, *others)


class Value:
    def __init__(self, writer: "Writer", name: str, like: np.ndarray):
        self.writer, self.name, self.like = writer, name, like
        self.shape, self.dtype = like.shape, like.dtype

    __add__, __radd__ = operator("Add"), operator("Add", reflected=True)
    __sub__, __rsub__ = operator("Sub"), operator("Sub", reflected=True)
    __mul__, __rmul__ = operator("Mul"), operator("Mul", reflected=True)
    __truediv__, __neg__ = operator("Div"), operator("Neg")

    def then(self, kind: str, shape: Sequence[int], *operands: Any, **attributes: Any) -> "Value":
        return self.writer.node(kind, blank(shape, self.dtype), self, *operands, **attributes)

    def __matmul__(self, other: "Value") -> "Value":
        return self.then("MatMul", (*self.shape[:-1], other.shape[-1]), other)

    def __getitem__(self, key: Any) -> "Value":
        parts = [part for part in np.index_exp[key] if part is not None]
        if ... in parts:
            at = parts.index(...)
            parts[at : at + 1] = [slice(None)] * (len(self.shape) + 1 - len(parts))
        slices = [slice(p, p + 1) if isinstance(p, int) else p for p in parts]
        bounds = [part.indices(size)[:2] for part, size in zip(slices, self.shape, strict=False)]
        cut = self.then("Slice", self.like[tuple(slices)].shape, *np.transpose(bounds))
        shape = self.like[key].shape
        return cut.then("Reshape", shape, np.array(shape))


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: np.ndarray) -> Value:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return Value(self, self.constants[-1].name, array)

    def node(self, kind: str, like: np.ndarray, *operands: Any, **attributes: Any) -> Value:
        names = [(x if isinstance(x, Value) else self.constant(x)).name for x in operands]
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return Value(self, name, like)

    def elementwise(self, kind: str, *operands: Any) -> Value:
        dtype = [x for x in operands if isinstance(x, Value)][-1].dtype
        typed = [x if isinstance(x, Value) else np.array(x, dtype) for x in operands]
        return self.node(kind, blank(np.broadcast_shapes(*(x.shape for x in typed)), dtype), *typed)


def reduction(kind: str) -> Callable:
    return lambda x, axis: x.then(kind, np.delete(x.shape, axis), np.array([axis]), keepdims=0)


def concat(parts: list[Value], axis: int) -> Value:
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return parts[0].then("Concat", shape, *parts[1:], axis=axis)


def cast_like(x: Value, like: Value) -> Value:
    return x.writer.node("CastLike", blank(x.shape, like.dtype), x, like)


def pad2d(x: Value, n: int) -> Value:
    sides = np.array([0] * (len(x.shape) - 2) + [n, n])
    return x.then("Pad", x.shape + 2 * sides, np.tile(sides, 2))


def permute(x: Value, axes: Sequence[int]) -> Value:
    return x.then("Transpose", x.like.transpose(axes).shape, perm=axes)


def attention(q: Value, k: Value, v: Value) -> Value:
    return NAMESPACE.softmax(q @ permute(k, (0, 1, 3, 2)) * q.shape[-1] ** -0.5) @ v


SAME_NAME = "tanh exp log sqrt sin cos abs erf sigmoid relu gelu softmax"
NAMESPACE = SimpleNamespace(
    **{name: operator(name.capitalize()) for name in SAME_NAME.split()},
    minimum=operator("Min"),
    maximum=operator("Max"),
    where=operator("Where"),
    log_softmax=operator("LogSoftmax"),
    layer_norm=operator("LayerNormalization"),
    sum=reduction("ReduceSum"),
    mean=reduction("ReduceMean"),
    amin=reduction("ReduceMin"),
    amax=reduction("ReduceMax"),
    flip=lambda x, axis: x.then("Slice", x.shape, *np.array([[-1], [-(1 << 62)], [axis], [-1]])),
    take_last=lambda x, index: x.then("GatherElements", index.shape, index, axis=-1),
    concat=concat,
    cast_like=cast_like,
    pad2d=pad2d,
    permute=permute,
    attention=attention,
)


def port(value: Value) -> onnx.ValueInfoProto:
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, dtype, [int(size) for size in value.shape])


def to_onnx(workload: Workload) -> bytes:
    writer = Writer()
    inputs = {name: Value(writer, name, array) for name, array in workload.inputs.items()}
    weights = {name: writer.constant(array) for name, array in workload.weights.items()}
    outputs = workload.fn(NAMESPACE, **inputs, **weights)
    ports = [list(map(port, values)) for values in (inputs.values(), outputs)]
    graph = helper.make_graph(writer.nodes, "workload", *ports, initializer=writer.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
