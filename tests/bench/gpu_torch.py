# SPDX-License-Identifier: MIT
"""Runs the models of gpu_models.py in PyTorch, with its fused function for each ONNX operator.

Dynamo traces through the loop over the nodes, so torch.compile sees one graph. PyTorch has no
MatMulNBits, so int4 weights are dequantised once, to the model's dtype.
"""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from gpu_models import INT4_BLOCK, INT4_ZERO

EPSILON = 1e-5  # ONNX's default, for both normalisations


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    *past: Tensor,
    q_num_heads: int,
    kv_num_heads: int,
    is_causal: int = 0,
) -> tuple[Tensor, ...]:
    """Only a prompt has several causal queries, and its cache is empty."""
    q = q.unflatten(-1, (q_num_heads, -1)).transpose(1, 2)
    k, v = (x.unflatten(-1, (kv_num_heads, -1)).transpose(1, 2) for x in (k, v))
    if past:
        k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
    options = {"enable_gqa": q_num_heads != kv_num_heads}
    if is_causal and q.shape[2] > 1:
        options["is_causal"] = True
    y = functional.scaled_dot_product_attention(q, k, v, mask, **options)
    return y.transpose(1, 2).flatten(2), k, v


def rotate(x: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor, num_heads: int) -> Tensor:
    low, high = x.unflatten(-1, (num_heads, -1)).chunk(2, -1)
    cos, sin = cosines[positions][:, :, None], sines[positions][:, :, None]
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1).flatten(2)


def dequantise(packed: Tensor, scales: Tensor) -> Tensor:
    nibbles = torch.stack([packed & 15, packed >> 4], -1).reshape(-1, INT4_BLOCK)
    return ((nibbles.to(scales.dtype) - INT4_ZERO) * scales[:, None]).reshape(len(packed), -1)


# Each takes only the attributes and the cases that gpu_models.py uses. Sizes are Python lists.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Attention": attention,
    "Cast": lambda x, to: x.bool(),
    "Concat": lambda a, b, axis: a + b,
    "Conv": lambda x, w, b, strides, pads: functional.conv2d(x, w, b, strides, pads[:2]),
    "Expand": lambda x, sizes: x,  # PyTorch's attention broadcasts the mask itself
    "Flatten": lambda x: x.flatten(1),
    "Gather": lambda x, at, axis=0: x[:, at] if axis else functional.embedding(at, x),
    "Gelu": functional.gelu,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "LayerNormalization": lambda x, w, b: functional.layer_norm(x, w.shape, w, b, EPSILON),
    "MatMul": torch.matmul,
    "MatMulNBits": lambda x, w, scales, **sizes: functional.linear(x, w),
    "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "Mul": torch.mul,
    "Relu": torch.relu,
    "RMSNormalization": lambda x, w: functional.rms_norm(x, w.shape, w, EPSILON),
    "RotaryEmbedding": rotate,
    "Shape": lambda x, start: list(x.shape[start:]),
    "Sigmoid": torch.sigmoid,
    "Slice": lambda x, starts, ends, axes: x[starts[0] : ends[0]],
    "Unsqueeze": lambda x, axes: x[:, None, None],
}


def to_function(model: onnx.ModelProto, device: str) -> Callable[[dict[str, Tensor]], list[Tensor]]:
    constants: dict[str, Any] = {"": None}
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        is_size = array.dtype == "int64"
        constants[tensor.name] = array.tolist() if is_size else torch.tensor(array, device=device)
    nodes = []
    for node in model.graph.node:
        if node.op_type == "MatMulNBits":
            constants[node.input[1]] = dequantise(*(constants[name] for name in node.input[1:]))
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        nodes.append((OPERATORS[node.op_type], list(node.input), list(node.output), attributes))
    outputs = [output.name for output in model.graph.output]

    def run(feeds: dict[str, Tensor]) -> list[Tensor]:
        values = {**constants, **feeds}
        for operator, operands, results, attributes in nodes:
            made = operator(*[values[name] for name in operands], **attributes)
            for position, name in enumerate(results):
                values[name] = made[position] if isinstance(made, tuple) else made
        return [values[name] for name in outputs]

    return run
