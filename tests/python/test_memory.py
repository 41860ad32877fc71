# SPDX-License-Identifier: MIT
"""What loaded models keep in memory, and what they share."""

import os

import numpy as np
import onnx
import pytest

import braze
from helpers import CPUS, anonymous_bytes, build, noise


@pytest.mark.parametrize("source", ["onnx", "bzp", "bytes"])
def test_packed_weights_are_not_held_twice_and_not_lost(source, tmp_path):
    x, w = noise(3, 1024), noise(1024, 16384)
    data = build("float[n, 1024] x", "y = MatMul(x, w)", w=w).SerializeToString()
    path = tmp_path / f"model.{source}"
    if source == "bzp":
        braze.load(data).save(path)
    else:
        path.write_bytes(data)

    before = anonymous_bytes()
    model = braze.load(data if source == "bytes" else path, device="cpu")
    [y] = model.run({"x": x})
    model.explain()
    assert anonymous_bytes() - before < w.nbytes * 1.25

    model.save(tmp_path / "again.bzp")
    assert anonymous_bytes() - before < w.nbytes * 1.25
    np.testing.assert_allclose(y, x.astype(np.float64) @ w, atol=1e-3)
    np.testing.assert_array_equal(braze.load(tmp_path / "again.bzp", "cpu").run({"x": x})[0], y)


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("rows", [1, 7])
def test_16_bit_weights_stay_that_narrow(rows, half, device):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, half.upper()))
    x, w = noise(rows, 1027), noise(1027, 8195).astype(dtype)
    w[0, :4] = [np.inf, np.nan, 6e-8, -65504]
    inputs = f"float[{rows}, 1027] x"
    body = "wide = Cast<to=1>(w) y = MatMul(x, wide)"
    data, before = build(inputs, body, w=w).SerializeToString(), anonymous_bytes()
    model = braze.load(data, device)
    [y] = model.run({"x": x})
    if (device, half) != ("cpu:baseline", "float16"):
        assert anonymous_bytes() - before < w.nbytes * 1.5
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(y, x.astype(float) @ w.astype(float), 1e-5, 1e-3)


def test_layers_that_share_a_weight_share_its_packed_copy():
    x, w = noise(3, 2048), noise(2048, 2048) / np.float32(45)
    data = build("float[n, 2048] x", "a = MatMul(x, w) b = MatMul(a, w) y = MatMul(b, w)", w=w)
    data, before = data.SerializeToString(), anonymous_bytes()
    model = braze.load(data, "cpu")
    assert anonymous_bytes() - before < w.nbytes * 1.75
    np.testing.assert_allclose(model.run({"x": x})[0], x.astype(float) @ w @ w @ w, atol=1e-4)


def test_variants_add_no_copy_of_the_weights():
    x, w = noise(2, 3, 2048), noise(2048, 8192)
    body = "s = ReduceSum<keepdims=0>(x, axes) y = MatMul(s, w)"
    data = build("float[a, b, 2048] x, int64[1] axes", body, w=w, axes=[0]).SerializeToString()
    before = anonymous_bytes()
    model = braze.load(data, "cpu")
    for rows in (3, 1):
        model.run({"x": x[:, :rows]})
    model.specialize()
    for axis in (0, 1, -2, -3):
        for rows in (3, 1):
            feeds = {"x": x[:, :rows]} | ({"axes": np.int64([axis])} if axis else {})
            np.testing.assert_allclose(model.run(feeds)[0], feeds["x"].sum(axis) @ w, atol=2e-3)
    assert anonymous_bytes() - before < w.nbytes * 1.5


def test_a_variant_can_read_weights_that_the_model_had_released():
    w = noise(512, 512)
    body = "t = Slice(w, zero, ends) y = MatMul(x, w) z = Neg(t)"
    source = build("float[n, 512] x, int64[1] ends", body, "y, z", w=w, zero=[0], ends=[0])
    model = braze.load(source.SerializeToString(), "cpu")
    for end in (300, 512, 300):
        [_, z] = model.run({"x": w[:1], "ends": np.int64([end])})
        np.testing.assert_array_equal(z, -w[:end])


def test_the_least_recently_used_variant_goes(monkeypatch, tmp_path):
    """Compiling makes the cache's folder, so a missing folder shows that a run compiled nothing."""
    source = build("float[2, 2, 2, 2, 2] x, int64[k] axes", "y = ReduceSum(x, axes)")
    model, x = braze.load(source.SerializeToString(), "cpu"), noise(2, 2, 2, 2, 2)
    choices = [[axis for axis in range(5) if mask >> axis & 1] for mask in range(1, 32)]
    folders = (tmp_path / str(number) for number in range(100))

    def compiles(axes):
        folder = next(folders)
        monkeypatch.setenv("BRAZE_CACHE_DIR", str(folder))
        [y] = model.run({"x": x, "axes": np.int64(axes)})
        np.testing.assert_allclose(y, x.sum(tuple(axes), keepdims=True), atol=1e-5)
        return folder.exists()

    assert [compiles(axes) for axes in choices[:3]] == [True] * 3
    for axes in choices[3:]:
        assert (compiles(axes), compiles(axes), compiles(choices[1])) == (True, False, False)
    assert compiles(choices[2])


def two_layers():
    w = noise(4, 512)
    body = "a = MatMul(x, w) r = Relu(a) y = MatMul(r, v)"
    return build("float[n, 4] x", body, w=w, v=w.T).SerializeToString()


def test_models_share_one_workspace_and_give_it_back():
    models, x = [braze.load(two_layers(), "cpu") for _ in range(4)], noise(50_000, 4)
    before, needed = anonymous_bytes(), models[0].plan({"x": x}).workspace_bytes
    for model in models:
        model.run({"x": x})
    assert needed / 2 < anonymous_bytes() - before < needed * 1.5
    for _ in range(600):
        models[0].run({"x": x[:8]})
    assert anonymous_bytes() - before < needed / 4


def test_models_share_one_pool_of_threads():
    before = len(os.listdir("/proc/self/task"))
    models = [braze.load(two_layers(), "cpu", threads) for threads in (61, 64, 62, 64)]
    for model in models:
        model.run({"x": noise(5000, 4)})
    assert 0 < len(os.listdir("/proc/self/task")) - before < 64


# The input, the nodes and the weights of each way in which a weight can be packed.
PACKINGS = {
    "ragged": ("float[n, 200] x", "y = MatMul(x, w)", noise(200, 131)),
    "transposed": ("double[n, 99] x", "y = Gemm<transB=1>(x, w)", noise(210, 99, dtype=float)),
    "batched": ("float[3, n, 70] x", "y = MatMul(x, w)", noise(3, 70, 100)),
    "grouped": ("float[n, 80, 6, 6] x", "y = Conv<group=2>(x, w)", noise(90, 40, 3, 2)),
    "bytes": ("uint8[n, 400] x", "y = MatMulInteger(x, w)", noise(400, 203, dtype=np.int8)),
    "halves": ("float16[n, 200] x", "y = MatMul(x, w)", noise(200, 131, dtype=np.float16)),
    "bytes in windows": (
        "uint8[n, 64, 14, 14] x",
        "y = ConvInteger(x, w)",
        noise(41, 64, 3, 3, dtype=np.int8),
    ),
    "read by runs": (
        "float[n, 200] x",
        "p = MatMul(x, w) y = Concat<axis=0>(p, w)",
        noise(200, 131),
    ),
}


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("packing", PACKINGS)
def test_a_saved_program_has_the_weights_bit_for_bit(packing, device, tmp_path):
    inputs, body, w = PACKINGS[packing]
    data = build(inputs, body, w=w).SerializeToString()
    model = braze.load(data, device)
    (port,) = model.inputs
    feeds = {"x": noise(*(5 if size == "n" else size for size in port.shape), dtype=port.dtype)}
    (y,) = model.run(feeds)
    model.save(tmp_path / "model.bzp")
    assert w.tobytes() in (tmp_path / "model.bzp").read_bytes()
    np.testing.assert_array_equal(model.run(feeds)[0], y)
