# SPDX-License-Identifier: MIT
"""QDQ and QOperator layers run on integers, exactly, on every instruction set."""

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from helpers import BUILD, MATMUL_CPUS, assert_agrees, build, cli_run, noise, output_of

U8, I8 = np.uint8, np.int8
NAMES = {U8: "uint8", I8: "int8"}


def run(model, device, **feeds):
    return braze.load(model.SerializeToString(), device).run(feeds)[0]


def convolve(x, w, group=1, pads=(0, 0, 0, 0), strides=(1, 1), dilations=(1, 1)):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    spans = [(taps - 1) * step + 1 for taps, step in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *part) for part in parts], 1)


def spelt(attributes):
    return ", ".join(f"{name}={value}" for name, value in ({"group": 1} | attributes).items())


# Each has its input channels, the shape of its weights and its attributes.
CONVOLUTIONS = {
    "stem": (3, (19, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    "pointwise": (37, (83, 37, 1, 1), {}),
    "strided": (16, (24, 16, 1, 1), {"strides": [2, 2]}),
    "wide": (64, (72, 64, 3, 3), {"pads": [1, 1, 1, 1]}),
    "wide and odd": (74, (35, 74, 3, 3), {"pads": [1, 2, 1, 0]}),
    "dilated": (8, (5, 8, 2, 3), {"pads": [1, 2, 1, 2], "dilations": [2, 2]}),
    "grouped": (18, (21, 6, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}),
    "depthwise": (21, (21, 1, 3, 3), {"group": 21, "pads": [1, 1, 1, 1]}),
    "multiplier": (5, (10, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
    "one output": (6, (1, 6, 3, 3), {"pads": [1, 1, 1, 1]}),
}


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize(("kind", "weight_kind"), [(U8, I8), (I8, U8)])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_integer_convolutions_are_exact(name, kind, weight_kind, device):
    channels, shape, attributes = CONVOLUTIONS[name]
    w, zeros = noise(*shape, dtype=weight_kind), noise(shape[0], dtype=weight_kind)
    zeros *= weight_kind is U8
    body = f"y = ConvInteger<{spelt(attributes)}>(x, w, a, b)"
    inputs = f"{NAMES[kind]}[n, {channels}, h, v] x, {NAMES[kind]} a"
    model = braze.load(build(inputs, body, w=w, b=zeros).SerializeToString(), device)
    for n, h, v in [(1, 1, 1), (2, 7, 10), (1, 19, 17), (0, 4, 4)]:
        x = noise(n, channels, h, v, dtype=kind)
        centred = w.astype(int) - zeros[:, None, None, None]
        expected = convolve(x.astype(int) - 77, centred, **attributes)
        np.testing.assert_array_equal(model.run({"x": x, "a": np.array(77, kind)})[0], expected)


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize("weight", [-128, 127, -64])
@pytest.mark.parametrize("channels", [512, 1824, 2048])
def test_no_sum_saturates(channels, weight, device):
    x, w = np.full((1, channels, 14, 14), 255, U8), np.full((32, channels, 3, 3), weight, I8)
    y = run(build(f"uint8{list(x.shape)} x", "y = ConvInteger(x, w)", w=w), device, x=x)
    np.testing.assert_array_equal(y, np.full((1, 32, 12, 12), 255 * weight * channels * 9))


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize("name", ["stem", "pointwise", "wide and odd", "grouped"])
def test_weights_of_seven_bits(name, device):
    channels, shape, attributes = CONVOLUTIONS[name]
    x, w = noise(2, channels, 13, 15, dtype=U8), noise(*shape, dtype=I8) // 2
    model = build(f"uint8{list(x.shape)} x", f"y = ConvInteger<{spelt(attributes)}>(x, w)", w=w)
    np.testing.assert_array_equal(run(model, device, x=x), convolve(x.astype(int), w, **attributes))


@pytest.mark.skipif("cpu:baseline" not in MATMUL_CPUS, reason="only x86 multiplies whole int16s")
@pytest.mark.parametrize("name", ["wide", "wide and odd"])
def test_winograd_takes_fewer_multiplications(name):
    channels, shape, attributes = CONVOLUTIONS[name]
    body = f"y = ConvInteger<{spelt(attributes)}>(x, w)"
    data = build(f"uint8[1, {channels}, 20, 20] x", body, w=noise(*shape, dtype=I8))
    kernels = braze.load(data.SerializeToString(), "cpu:baseline").explain()["kernels"]
    assert sum(kernel["operations"] for kernel in kernels) < 20 * 20 * np.prod(shape) * 1.25


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize(("m", "k", "n"), [(2, 1, 2), (7, 45, 17), (301, 132, 300)])
@pytest.mark.parametrize("transposed", [False, True])
def test_operands_that_arrive_with_the_run(transposed, m, k, n, device):
    x, w = noise(m, k, dtype=U8), noise(k, n, dtype=I8)
    body = f"t = {'Transpose' if transposed else 'Identity'}(x) y = MatMulInteger(t, w)"
    model = build("uint8[a, b] x, int8[k, n] w", body)
    y = run(model, device, x=x.T.copy() if transposed else x, w=w)
    np.testing.assert_array_equal(y, x.astype(int) @ w)


def qdq(shape, layer, w, axis, kind=U8, **constants):
    """The scales are powers of two, so that integers give the float result with one rounding."""
    count = () if axis is None else w.shape[axis]
    scales = np.float32(0.5 ** (noise(*np.atleast_1d(count or 1), dtype=U8) % 4)).reshape(count)
    zeros = np.full(count, 128 if w.dtype == U8 else 3, w.dtype)
    body = f"""a = DequantizeLinear(x, s, z)
        b = DequantizeLinear<axis={axis or 0}>(w, t, u)
        y = {layer}"""
    constants |= {"s": np.float32(0.5), "z": kind(9), "w": w, "t": scales, "u": zeros}
    along = [-1 if i == axis else 1 for i in range(w.ndim)]
    floats = (w.astype(float) - zeros.reshape(along)) * scales.reshape(along)
    return build(f"{NAMES[kind]}{list(shape)} x", body, **constants), floats


def multiplies_integers(model):
    text = braze.load(model.SerializeToString(), "cpu").emit("kernel")
    return " dot " in text or " dot_pairs " in text


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize(("kind", "weight_kind", "axis"), [(U8, I8, 0), (I8, U8, None)])
@pytest.mark.parametrize("name", ["stem", "wide", "grouped", "depthwise"])
def test_qdq_convolutions(name, kind, weight_kind, axis, device):
    channels, shape, attributes = CONVOLUTIONS[name]
    x, bias = noise(2, channels, 9, 11, dtype=kind), np.arange(shape[0], dtype=np.float32)
    layer = f"Conv<{spelt(attributes)}>(a, b, c)"
    model, w = qdq(x.shape, layer, noise(*shape, dtype=weight_kind), axis, kind, c=bias)
    expected = convolve((x - 9.0) / 2, w, **attributes) + bias[:, None, None]
    np.testing.assert_array_equal(run(model, device, x=x), expected)
    assert multiplies_integers(model) == (name != "depthwise")


@pytest.mark.parametrize(
    ("layer", "shape", "weights", "axis", "on_integers", "reference"),
    [
        ("MatMul(a, b)", (2, 5, 33), (33, 19), 1, True, np.matmul),
        ("MatMul(a, b)", (5, 33), (33, 19), None, True, np.matmul),
        ("Gemm<transB=1, alpha=2.0>(a, b)", (5, 33), (19, 33), 0, True, lambda a, b: 2 * a @ b.T),
        ("Gemm<transA=1>(a, b)", (33, 5), (33, 19), 1, True, lambda a, b: a.T @ b),
        # A scale that changes along K cannot come off after the sum.
        ("MatMul(a, b)", (5, 19), (19, 19), 0, False, np.matmul),
        ("Gemm<transB=1>(a, b)", (5, 19), (19, 19), 1, False, lambda a, b: a @ b.T),
        ("Conv(a, b)", (1, 8, 5, 5), (8, 8, 1, 1), 1, False, convolve),
    ],
)
def test_qdq_products(layer, shape, weights, axis, on_integers, reference):
    x = noise(*shape, dtype=U8)
    model, w = qdq(shape, layer, noise(*weights, dtype=I8), axis)
    np.testing.assert_array_equal(run(model, "cpu", x=x), reference((x - 9.0) / 2, w))
    assert multiplies_integers(model) == on_integers


def test_a_qdq_sum_too_long_for_int32_stays_in_floats():
    x = np.full((2, 70000), 255, U8)
    model, w = qdq(x.shape, "MatMul(a, b)", np.full((70000, 2), -128, I8), None)
    np.testing.assert_allclose(run(model, "cpu", x=x), (x - 9.0) / 2 @ w, rtol=1e-5)


def residual_block():
    def requantised(name, layer):
        return f"""{name}_f = {layer} {name}_q = QuantizeLinear({name}_f, s, z)
            {name} = DequantizeLinear({name}_q, s, z)"""

    body = [
        "a = DequantizeLinear(x, s, z) u = DequantizeLinear(w, t) v = DequantizeLinear(p, t)",
        requantised("b", "Conv(a, v)"),
        requantised("c", "MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(b)"),
        requantised("d", "Conv(c, v)"),
        requantised("e", "Conv<pads=[1, 1, 1, 1]>(d, u)"),
        requantised("f", "Conv(d, v)"),
        "sum = Add(e, f)",
        requantised("g", "Relu(sum)"),
        "h = Conv(g, v) y = QuantizeLinear(h, s, z)",
    ]
    weights = {"w": noise(16, 16, 3, 3, dtype=I8), "p": noise(16, 16, 1, 1, dtype=I8)}
    scales = {"s": np.float32(0.25), "t": np.float32(2**-9), "z": U8(120)}
    return build("uint8[1, 16, 64, 64] x", " ".join(body), **weights, **scales)


def test_only_bytes_pass_between_layers():
    assert_agrees(residual_block())
    kernels = braze.load(residual_block().SerializeToString(), "cpu").explain()["kernels"]
    for kernel in kernels:
        if not kernel["once"]:
            assert kernel["nodes"][-1].startswith("QuantizeLinear") or kernel["name"] == "pad"
    # The residual sum is an epilogue, and only the pool and a padded copy are not.
    assert len([kernel for kernel in kernels if not kernel["once"]]) == 5 + 2


def test_a_target_without_an_int8_matmul(monkeypatch, tmp_path):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    x, w = noise(1, 70, 5, 6, dtype=U8), noise(6, 70, 3, 3, dtype=I8)
    model, floats = qdq(x.shape, "Conv<pads=[1, 1, 1, 1]>(a, b)", w, 0)
    onnx.save(model, tmp_path / "model.onnx")
    printed = output_of(cli_run(tmp_path / "model.onnx", {"x": x}, tmp_path, "--device", "cuda"))
    assert "ran on the GPU" in printed
    expected = convolve((x - 9.0) / 2, floats, pads=(1, 1, 1, 1))
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy"), expected)


def test_layers_that_differ_only_in_their_scales_compile_once():
    def code(*scales):
        body = [f"v{i + 1} = QLinearConv(v{i}, s, z, w, t, u, s{i}, z)" for i in range(len(scales))]
        constants = {f"s{i}": np.float32(scale) for i, scale in enumerate(scales)}
        constants |= {"s": np.float32(0.3), "z": U8(0), "u": I8(0), "w": noise(8, 8, 1, dtype=I8)}
        constants["t"] = np.float32(0.01)
        model = build("uint8[1, 8, 9] v0", " ".join(body), f"v{len(scales)}", **constants)
        return braze.load(model.SerializeToString(), "cpu").emit("kernel").count("# kernel")

    assert code(0.5, 0.7, 0.9, 1.1, 1.3) == code(0.5, 0.7, 0.9) > 0


def scales_and_zeros(kind):
    middle = 0 if kind is I8 else 128
    scales = {"s": 0.031, "t": 0.017, "r": 0.043, "p": 1 / 256}
    zeros = {"a": middle - 9, "b": middle + 20, "c": middle + 3, "low": middle - 128}
    constants = {name: np.float32(value) for name, value in scales.items()}
    return constants | {name: kind(value) for name, value in zeros.items()}


@pytest.mark.parametrize("kind", [U8, I8])
@pytest.mark.parametrize(
    "layer",
    [
        "QLinearAdd(x, s, a, v, t, b, r, c)",
        "QLinearMul(x, s, a, v, t, b, r, c)",
        "QLinearSigmoid(x, s, a, p, low)",
        "QLinearLeakyRelu<alpha=0.2>(x, s, a, t, b)",
        "QLinearSoftmax<axis=1, opset=13>(x, s, a, p, low)",
        "QLinearSoftmax<axis=2, opset=11>(x, s, a, p, low)",
        "QLinearConcat<axis=-3>(r, c, x, s, a, x, r, c, x, t, b)",
        "QLinearWhere(mask, x, s, a, v, t, b, r, c)",
        "QLinearGlobalAveragePool(x, s, a, t, b)",
        "QLinearGlobalAveragePool<channels_last=1>(x, s, a, t, b)",
        "QLinearAveragePool<kernel_shape=[3, 2], pads=[1, 0, 1, 1]>(x, s, a, t, b)",
        "QLinearAveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1, "
        "strides=[2, 2], channels_last=1>(x, s, a, t, b)",
    ],
)
def test_qlinear_operators(layer, kind):
    constants = {"v": noise(7, 1, 5, dtype=kind), "mask": noise(9, 5) > 0} | scales_and_zeros(kind)
    assert_rounds_alike(f"y = ms.{layer}", noise(2, 7, 9, 5, dtype=kind), constants)


def assert_rounds_alike(body, x, constants):
    """ONNX Runtime orders its arithmetic otherwise, so a value near a tie may differ by one."""
    data = build(f"{NAMES[x.dtype.type]}{list(x.shape)} x", body, **constants).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    [expected] = onnxruntime.InferenceSession(data, options).run(None, {"x": x})
    for device in MATMUL_CPUS:
        [y] = braze.load(data, device).run({"x": x})
        assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
        errors = np.abs(y.astype(float) - expected)
        assert errors.max() <= 1
        assert (errors > 1e-3).mean() < 0.02


@pytest.mark.parametrize(("kind", "weight_kind"), [(U8, U8), (U8, I8), (I8, I8)])
@pytest.mark.parametrize("rest", ["", ", bias", ", bias, big, c", ', "", big, c'])
@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm(transposed, rest, kind, weight_kind):
    # Larger weights would saturate in ONNX Runtime without VNNI.
    w = noise(*((13, 37) if transposed else (37, 13)), dtype=weight_kind) // 2
    constants = scales_and_zeros(kind) | {
        "w": w,
        "ws": np.linspace(0.01, 0.02, 13, dtype=np.float32),
        "wz": noise(13, dtype=weight_kind) // 8,
        "bias": noise(13, dtype=np.int16).astype(np.int32),
        "big": np.float32(0.4),
    }
    attributes = f"transA={transposed}, transB={transposed}, alpha=0.75"
    x = noise(*((37, 9) if transposed else (9, 37)), dtype=kind)
    assert_rounds_alike(f"y = ms.QGemm<{attributes}>(x, s, a, w, ws, wz{rest})", x, constants)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("QLinearAdd(x, s, a)", "input 4 is missing"),
        ('QLinearAdd(x, s, a, "", t, b, r, c)', "input 3 is missing"),
        ("QLinearSigmoid(x, s, a)", "input 3 is missing"),
        ("QLinearConcat<axis=0>(r, c, x, s, a, x)", "each part needs a scale and a zero point"),
    ],
)
def test_missing_inputs_are_named(layer, message):
    model = build("uint8[4] x", f"y = ms.{layer}", **scales_and_zeros(U8))
    with pytest.raises(braze.Error, match=message):
        braze.load(model.SerializeToString())
