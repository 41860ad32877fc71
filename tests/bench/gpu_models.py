# SPDX-License-Identifier: MIT
"""Whole ONNX models with seeded weights, for a machine that can download none.

They have the shapes of MiniLM-L6, SmolLM2-135M and ResNet-18. Every format of a model has the same
weights, which float16 holds exactly, so ONNX Runtime's float32 result is the reference for all.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]

INT4_BLOCK = 32  # weights along K that share a scale
INT4_ZERO = 8
POSITIONS = 2048
CACHE = {"present_*": "past_*"}


class Transformer(NamedTuple):
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    inner: int
    vocabulary: int

    @property
    def width(self) -> int:
        return self.heads * self.head_size


class ResNet(NamedTuple):
    widths: tuple[int, ...]  # of the stages
    blocks: int  # in each stage
    classes: int


MINILM = Transformer(6, 12, 12, 32, 1536, 30522)
SMOLLM2 = Transformer(30, 9, 3, 64, 1536, 49152)
RESNET18 = ResNet((64, 128, 256, 512), 2, 1000)


class Builder:
    """Collects an ONNX graph's nodes. A value is its name."""

    def __init__(self, dtype: str, int4: bool = False) -> None:
        self.dtype, self.int4 = np.dtype(dtype), int4
        self.element = onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        self.rng = np.random.default_rng(0)
        imports = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
        self.model = onnx.ModelProto(ir_version=10, opset_import=imports)
        self.graph = self.model.graph
        self.graph.name = "seeded"

    def input(self, name: str, *shape: int | str, element: int = 0) -> str:
        port = onnx.helper.make_tensor_value_info(name, element or self.element, shape)
        self.graph.input.append(port)
        return name

    def node(self, op: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        """Returns the first output, which has a fresh name. `outputs` names any others."""
        name = f"{op}_{len(self.graph.node)}"
        node = onnx.helper.make_node(op, inputs, [name, *outputs], name, **attributes)
        self.graph.node.append(node)
        return name

    def constant(self, values: Array | list[int] | int) -> str:
        array = np.asarray(values)
        if array.dtype.kind == "f":
            array = array.astype(np.float16).astype(self.dtype)
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def weights(self, *shape: int, deviation: float = 0.04, mean: float = 0) -> str:
        return self.constant(self.rng.standard_normal(shape, np.float32) * deviation + mean)

    def matmul(self, x: str, k: int, n: int) -> str:
        if not self.int4:
            return self.node("MatMul", x, self.weights(k, n, deviation=k**-0.5))
        blocks = k // INT4_BLOCK
        # Each nibble is from 1 to 15, so that the weights have a mean of zero.
        low, high = self.rng.integers(1, 16, (2, n, blocks, INT4_BLOCK // 2), np.uint8)
        scale = k**-0.5 / 4
        packed = self.constant(low | high << 4)
        scales = self.weights(n * blocks, deviation=scale / 8, mean=scale)
        sizes = {"K": k, "N": n, "bits": 4, "block_size": INT4_BLOCK}
        return self.node("MatMulNBits", x, packed, scales, domain="com.microsoft", **sizes)

    def linear(self, x: str, k: int, n: int) -> str:
        return self.node("Add", self.matmul(x, k, n), self.weights(n))

    def finish(self, *outputs: str) -> bytes:
        for name in outputs:
            self.graph.output.append(onnx.helper.make_tensor_value_info(name, self.element, None))
        return bytes(self.model.SerializeToString())


def encoder(size: Transformer, dtype: str) -> bytes:
    """BERT, from `ids` and a `mask` that is zero at padding, to the last hidden states."""
    b, width = Builder(dtype), size.width

    def add_and_normalise(x: str, y: str) -> str:
        gain, shift = b.weights(width, mean=1), b.weights(width)
        return b.node("LayerNormalization", b.node("Add", x, y), gain, shift)

    ids, mask = (
        b.input(n, "batch", "seq", element=onnx.TensorProto.INT64) for n in ("ids", "mask")
    )
    length = b.node("Shape", ids, start=1)
    places = b.node("Slice", b.weights(POSITIONS, width), b.constant([0]), length, b.constant([0]))
    x = add_and_normalise(b.node("Gather", b.weights(size.vocabulary, width), ids), places)
    keep = b.node("Unsqueeze", b.node("Cast", mask, to=onnx.TensorProto.BOOL), b.constant([1, 2]))
    # ONNX Runtime wants a row of the mask for each query.
    keep = b.node("Expand", keep, b.node("Concat", length, length, axis=0))
    for _ in range(size.layers):
        q, k, v = (b.linear(x, width, width) for _ in "qkv")
        y = b.node("Attention", q, k, v, keep, q_num_heads=size.heads, kv_num_heads=size.heads)
        x = add_and_normalise(x, b.linear(y, width, width))
        y = b.node("Gelu", b.linear(x, width, size.inner))
        x = add_and_normalise(x, b.linear(y, size.inner, width))
    return b.finish(x)


def decoder(size: Transformer, dtype: str, int4: bool = False) -> bytes:
    """Llama, from `ids`, `positions` and a KV cache, to the last token's logits and the cache."""
    b, width, kv_width = Builder(dtype, int4), size.width, size.kv_heads * size.head_size
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.arange(0, 1, 2 / size.head_size))
    tables = b.constant(np.cos(angles)), b.constant(np.sin(angles))
    ids, positions = (
        b.input(name, "batch", "seq", element=onnx.TensorProto.INT64)
        for name in ("ids", "positions")
    )

    def normalise(x: str) -> str:
        return b.node("RMSNormalization", x, b.weights(width, mean=1))

    def rotated(x: str, heads: int) -> str:
        y = b.matmul(x, width, heads * size.head_size)
        return b.node("RotaryEmbedding", y, *tables, positions, num_heads=heads)

    x = b.node("Gather", b.weights(size.vocabulary, width, deviation=1), ids)
    caches: list[str] = []
    for layer in range(size.layers):
        names = f"key_{layer}", f"value_{layer}"
        past = [b.input(f"past_{n}", "batch", size.kv_heads, "past", size.head_size) for n in names]
        present = tuple(f"present_{name}" for name in names)
        y = normalise(x)
        q, k, v = rotated(y, size.heads), rotated(y, size.kv_heads), b.matmul(y, width, kv_width)
        heads = {"q_num_heads": size.heads, "kv_num_heads": size.kv_heads}
        y = b.node("Attention", q, k, v, "", *past, outputs=present, is_causal=1, **heads)
        x = b.node("Add", x, b.matmul(y, width, width))
        y = normalise(x)
        gate, up = (b.matmul(y, width, size.inner) for _ in range(2))
        y = b.node("Mul", b.node("Mul", gate, b.node("Sigmoid", gate)), up)
        x = b.node("Add", x, b.matmul(y, size.inner, width))
        caches += present
    last = b.node("Gather", x, b.constant(-1), axis=1)
    return b.finish(b.matmul(normalise(last), width, size.vocabulary), *caches)


def resnet(size: ResNet, dtype: str) -> bytes:
    """From `images` to logits, with batch normalisation folded into the weights as exporters do."""
    b = Builder(dtype)

    def convolve(x: str, inputs: int, outputs: int, taps: int, stride: int) -> str:
        kernel = b.weights(outputs, inputs, taps, taps, deviation=(inputs * taps * taps) ** -0.5)
        steps = {"strides": [stride] * 2, "pads": [taps // 2] * 4}
        return b.node("Conv", x, kernel, b.weights(outputs), **steps)

    channels = size.widths[0]
    x = b.node("Relu", convolve(b.input("images", "batch", 3, "side", "side"), 3, channels, 7, 2))
    x = b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width in np.repeat(size.widths, size.blocks).tolist():
        stride = 1 if width == channels else 2
        y = convolve(b.node("Relu", convolve(x, channels, width, 3, stride)), width, width, 3, 1)
        skip = x if stride == 1 else convolve(x, channels, width, 1, stride)
        x, channels = b.node("Relu", b.node("Add", y, skip)), width
    features = b.node("Flatten", b.node("GlobalAveragePool", x))
    return b.finish(b.linear(features, channels, size.classes))


def sentences(size: Transformer, batch: int, length: int, seed: int = 0) -> dict[str, Array]:
    """Returns an encoder's inputs. Each sentence is one token shorter than the one before."""
    ids = np.random.default_rng(seed).integers(0, size.vocabulary, (batch, length))
    lengths = np.maximum(length - np.arange(batch), 1)
    return {"ids": ids, "mask": (np.arange(length) < lengths[:, None]).astype(np.int64)}
