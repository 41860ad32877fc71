# SPDX-License-Identifier: MIT
"""The quantised and fused operators of files on model hubs, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import braze
from helpers import CPUS, assert_agrees, build, noise

TOKENS = ({"n": 1, "s": 1}, {"n": 2, "s": 7})


def scales(*shape):
    return np.abs(noise(*shape)) / 50 + np.float32(0.001)


def small_bytes(*shape):
    """Halved, for ONNX Runtime saturates pairs of products on some processors."""
    return noise(*shape, dtype=np.int8) // 2


@pytest.mark.parametrize("depth", [41, 700])
@pytest.mark.parametrize("left", [np.uint8, np.int8])
@pytest.mark.parametrize("right", [np.uint8, np.int8])
def test_integer_product_is_exact(depth, left, right):
    x, w = noise(9, depth, dtype=left), noise(depth, 33, dtype=right)
    zero, zeros = noise(dtype=left), noise(33, dtype=right)
    x[0], w[:, 0], zeros[0] = np.iinfo(left).max, np.iinfo(right).min, np.iinfo(right).max
    inputs = f"{x.dtype}[n, {depth}] x, {x.dtype} zero"
    model = build(inputs, "y = MatMulInteger(x, w, zero, zeros)", w=w, zeros=zeros)
    expected = (x.astype(np.int32) - zero) @ (w.astype(np.int32) - zeros)
    for device in CPUS:
        [y] = braze.load(model.SerializeToString(), device=device).run({"x": x, "zero": zero})
        np.testing.assert_array_equal(y, expected, device)


@pytest.mark.parametrize(
    "body",
    [
        "q, k, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z, zero)",
        "q, k, z = DynamicQuantizeLinear(x) y = ms.MatMulIntegerToFloat(q, w, k, scale, z, zero)",
        "y = ms.DynamicQuantizeMatMul(x, w, scale, zero, scale)",
        "real = DequantizeLinear(w, scale, zero) y = MatMul(x, real)",
    ],
)
def test_product_with_bytes(body):
    constants = {"w": small_bytes(300, 60), "scale": scales(60), "zero": small_bytes(60) // 8}
    assert_agrees(build("float[n, s, 300] x", body, **constants), *TOKENS)


def test_quantised_convolutions():
    body = """y = ConvInteger<pads=[1, 1, 1, 1]>(x, w, zero, zero)
        z = QLinearConv<group=1, strides=[2, 2]>(x, a, zero, w, b, zero, c, zero, bias)"""
    constants = {"w": noise(5, 3, 3, 3, dtype=np.uint8), "bias": noise(5, dtype=np.int32) >> 18}
    numbers = {"a": np.float32(0.25), "b": np.float32(0.125), "c": np.float32(16)}
    model = build("uint8[1, 3, h, 9] x", body, "y, z", zero=np.uint8(120), **constants, **numbers)
    assert_agrees(model, {"h": 3}, {"h": 8})


def packed_product(bits, depth, with_zeros, columns=24):
    blocks = -(-depth // 32)
    constants = {
        "w": noise(columns, blocks, 4 * bits, dtype=np.uint8),
        "k": scales(columns * blocks),
    }
    if with_zeros:
        constants["z"] = noise(columns, -(-blocks * bits // 8), dtype=np.uint8)
    node = f"ms.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size=32>"
    body = f"y = {node}(x, w, k{', z' * with_zeros})"
    return build(f"float[n, s, {depth}] x", body, **constants)


@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize(("bits", "depth"), [(4, 96), (4, 70), (8, 64)])
def test_product_with_fields(bits, depth, with_zeros):
    assert_agrees(packed_product(bits, depth, with_zeros), *TOKENS)


def test_weights_are_widened_inside_the_one_kernel():
    body = "real = DequantizeLinear(w, scale) y = MatMul(x, real)"
    model = build("float[n, 300] x", body, w=small_bytes(300, 200), scale=scales(200))
    compiled = braze.load(model.SerializeToString(), "cpu")
    assert len(compiled.explain()["kernels"]) == 1
    assert "pack" not in compiled.emit("kernel")


@pytest.mark.parametrize("code_book", [0, 1])
def test_product_with_a_code_book(code_book):
    body = f"y = ms.MatMulBnb4<K=48, N=10, block_size=32, quant_type={code_book}>(x, w, k)"
    model = build("float[n, s, 48] x", body, w=noise(240, dtype=np.uint8), k=scales(15) * 50)
    assert_agrees(model, *TOKENS)


@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.UINT4, TensorProto.UINT8])
def test_table_of_nibbles(kind):
    body = "y = ms.GatherBlockQuantized<block_size=16>(table, i, k)"
    if kind != TensorProto.UINT8:
        body += " z = DequantizeLinear<block_size=16>(table, k)"
    model = build("int64[n] i", body, "y" if kind == TensorProto.UINT8 else "y, z", k=scales(9, 2))
    shape = (9, 16 if kind == TensorProto.UINT8 else 32)
    data = noise(9, 16, dtype=np.uint8).tobytes()
    model.graph.initializer.append(helper.make_tensor("table", kind, shape, data, raw=True))
    assert_agrees(model, {"i": [8, 0, 3, 3]})


def test_nibbles_cannot_be_quantised_to():
    model = build("float[4] x", "y = QuantizeLinear(x, k, zero)", k=np.float32(1))
    model.graph.initializer.append(onnx.helper.make_tensor("zero", TensorProto.INT4, [], [0]))
    with pytest.raises(braze.UnsupportedError, match="4-bit"):
        braze.load(model.SerializeToString())


def test_quantised_lstm():
    model = build(
        "float[s, n, 6] x",
        "y = ms.DynamicQuantizeLSTM<hidden_size=4>(x, w, r, b, , , , , k, zero, k, zero)",
        w=small_bytes(1, 6, 16),
        r=small_bytes(1, 4, 16),
        b=noise(1, 32),
        k=scales(1),
        zero=np.int8([0]),
    )
    assert_agrees(model, *TOKENS)


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ("y, sum", 'y, "", "", sum = ms.SkipLayerNormalization(x, skip, a, b, b)'),
        ("y, sum", 'y, "", "", sum = ms.SkipSimplifiedLayerNormalization(x, skip, a, b)'),
        ("y", "y = SimplifiedLayerNormalization(x, a)"),
        ("y, z", "y = ms.BiasGelu(x, b) z = ms.FastGelu(x, b)"),
        ("y, z", "y = ms.Gelu(x) z = ms.QuickGelu(x)"),
        ("y", "y = ms.FusedMatMul<transB=1, alpha=0.5>(x, skip)"),
    ],
)
def test_fused_layer(outputs, body):
    inputs = "float[n, s, 16] x, float[n, s, 16] skip, float[16] a"
    assert_agrees(build(inputs, body, outputs, b=noise(2, 16)[0]), *TOKENS)


@pytest.mark.parametrize(
    "attention",
    [
        "ms.Attention<num_heads=2>(x, w, bias, lengths)",
        "ms.Attention<num_heads=2, unidirectional=1>(x, w, bias, mask)",
        "ms.QAttention<num_heads=2>(q, bytes, bias, scale, k, mask, zero)",
        "ms.MultiHeadAttention<num_heads=2>(x, x, x, bias, mask)",
    ],
)
def test_optimised_encoder(attention):
    model = build(
        "int32[n, s] ids, int32[n, s] mask",
        f"""x, lengths = ms.EmbedLayerNormalization(ids, mask, words, places, kinds, a, a, mask)
            q, scale, zero = DynamicQuantizeLinear(x) y = {attention}""",
        words=noise(9, 8),
        places=noise(5, 8),
        kinds=noise(2, 8),
        a=noise(8),
        w=noise(8, 24) / 3,
        bytes=small_bytes(8, 24),
        k=np.float32(0.01),
        bias=noise(24),
    )
    assert_agrees(model, {"ids": [[1, 8, 3, 2], [4, 5, 0, 0]], "mask": [[1] * 4, [1, 1, 0, 0]]})


ROTARY = {"cos": np.cos(noise(20, 8)), "sin": np.sin(noise(20, 8))}


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    body = f"y = ms.RotaryEmbedding<interleaved={interleaved}>(x, at, cos, sin)"
    model = build("float[n, s, 32] x, int64[n, s] at", body, **ROTARY)
    assert_agrees(model, {"n": 2, "s": 3, "at": [[4, 5, 6], [0, 19, 2]]})
