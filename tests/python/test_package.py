# SPDX-License-Identifier: MIT
"""The Python interface."""

import gc
import importlib.metadata
import sys
import tomllib
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import braze
from helpers import ROOT, WIDTH, identity, onnx_model, reference, tokens

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", ml_dtypes.bfloat16),
]
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


class Foreign:
    """An array of another library: it speaks DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("fusion", ["full", "none"])
@pytest.mark.parametrize("device", [d.name for d in braze.devices() if d.usable])
def test_one_model_serves_every_size(encoder, device, fusion):
    model = braze.load(encoder, device=device, threads=2, fusion=fusion)
    assert model.device == device
    for size in [(1, 1), (3, 7), (64, 16), (3, 7)]:
        feeds = tokens(*size)
        np.testing.assert_allclose(model.run(feeds)[0], reference(encoder, feeds), atol=1e-5)
    assert model.run(tokens(0, 5))[0].shape == (0, 5, WIDTH)


def test_signature(encoder):
    model = braze.load(encoder)
    assert [port.name for port in model.inputs] == list(tokens(1, 1))
    assert model.inputs[0] == ("input_ids", "int64", ("batch", "seq"), False, False)
    assert model.outputs == [("states", "float32", ("batch", "seq", WIDTH), False, False)]


@pytest.mark.parametrize("dtype", [np.dtype(dtype) for dtype in DTYPES], ids=str)
def test_every_element_type(dtype):
    x = MATRIX.astype(dtype)
    for given in (x, x.T):
        (y,) = braze.load(identity(dtype.name, "n, m")).run({"x": given})
        assert (y.dtype, y.shape, y.tobytes()) == (dtype, given.shape, given.tobytes())


@pytest.mark.parametrize("wrap", [lambda x: x, Foreign], ids=["numpy", "dlpack"])
@pytest.mark.parametrize(
    "x",
    [MATRIX, MATRIX.T, MATRIX[::-1, 1::2], MATRIX[:0], MATRIX[1:], read_only(MATRIX)],
    ids=["dense", "transposed", "strided", "empty", "offset", "read-only"],
)
def test_any_layout(x, wrap):
    (y,) = braze.load(identity("float32", "n, m")).run({"x": wrap(x)})
    np.testing.assert_array_equal(y, x, strict=True)


def test_constants_after_the_text():
    text = (
        b"braze-graph 1\n"
        b"input x: float32[200]\n"
        b"%w: float32[200, 200] = constant segment(0, 3)\n"
        b"%wide: float32[200, 200] = broadcast %x axes=[1]\n"
        b"%y: float32[200, 200] = add %w, %wide\n"
        b"output y = %y\n"
    )
    weights = np.arange(40000, dtype=np.float32).reshape(200, 200)
    file = text + bytes(4) + weights.tobytes()
    (y,) = braze.load(file).run({"x": weights[1]})
    np.testing.assert_array_equal(y, weights + weights[1], strict=True)
    with pytest.raises(braze.ModelError, match=r"line 3: 160000 bytes at 3 do not fit"):
        braze.load(file[:-1])


def test_a_dlpack_capsule():
    (y,) = braze.load(identity("float32", "n, m")).run({"x": MATRIX.__dlpack__()})
    np.testing.assert_array_equal(y, MATRIX, strict=True)


@pytest.mark.parametrize("x", [MATRIX.astype(">f4"), unaligned(MATRIX), memoryview(MATRIX)])
def test_unusual_buffers(x):
    (y,) = braze.load(identity("float32", "n, m")).run({"x": x})
    np.testing.assert_array_equal(y, MATRIX, strict=True)


@pytest.mark.parametrize("x", [2.5, np.float64(2.5), np.array(2.5), np.array(2.5, ">f8")])
def test_scalars(x):
    (y,) = braze.load(identity("float64", "")).run({"x": x})
    np.testing.assert_array_equal(y, np.array(2.5), strict=True)


def test_outputs_are_independent_of_the_model():
    model = braze.load(identity("float32", "n"))
    first, second = (model.run({"x": np.full(100_000, v, np.float32)})[0] for v in (1, 2))
    del model
    gc.collect()
    second += 1
    assert (first == 1).all()
    assert (second == 3).all()
    assert first.ctypes.data % 64 == 0


def test_many_inputs_in_any_order_and_mapping():
    lines = [f"input x{i}: int64[]" for i in range(20)]
    lines += [f"output y{i} = %x{i}" for i in range(20)]
    model = braze.load("\n".join(["braze-graph 1", *lines, ""]).encode())
    feeds = types.MappingProxyType({f"x{i}": np.int64(i) for i in reversed(range(20))})
    assert model.run(feeds) == list(range(20))


def test_an_input_with_a_default_is_optional():
    source = onnx_model(
        "g (float[2] x, float[2] b) => (float[2] y) <float[2] b = {1, 2}> {y = Add(x, b)}"
    )
    model, x = braze.load(source.SerializeToString()), np.float32([10, 20])
    assert [port.optional for port in model.inputs] == [False, True]
    assert model.run({"x": x, "b": x})[0].tolist() == [20, 40]
    assert model.run({"x": x})[0].tolist() == [11, 22]


def test_runs_keep_no_references():
    model, x = braze.load(identity("float32", "3, 4")), MATRIX.copy()
    before = sys.getrefcount(x)
    for _ in range(10):
        model.run({"x": x})
        model.run({"x": Foreign(x)})
        with pytest.raises(braze.ArgumentError):
            model.run({"x": x.T})
    gc.collect()
    assert sys.getrefcount(x) == before


def test_threads_share_a_model(encoder):
    model = braze.load(encoder)
    batches = [tokens(1 + i % 40, 1 + i % 16) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.run, batches))
    for feeds, (states,) in zip(batches, together, strict=True):
        np.testing.assert_array_equal(states, model.run(feeds)[0])


def test_explain(encoder):
    fused, unfused = (braze.load(encoder, fusion=level).explain() for level in ("full", "none"))
    assert fused["nodes"] == unfused["nodes"] == 11
    assert len(fused["kernels"]) < len(unfused["kernels"])
    assert set(fused["kernels"][0]) >= set(braze.Kernel.__annotations__)
    assert set(fused["decisions"][0]) >= set(braze.Decision.__annotations__)
    assert any(decision["fused"] for decision in fused["decisions"])


def test_a_saved_model_keeps_its_results_and_its_level(encoder, tmp_path):
    model, feeds, path = braze.load(encoder, fusion="none"), tokens(2, 9), tmp_path / "a.bzp"
    model.save(path)
    for source in (path, str(path), path.read_bytes()):
        loaded = braze.load(source)
        np.testing.assert_array_equal(loaded.run(feeds)[0], model.run(feeds)[0])
        assert loaded.explain() == model.explain()

    recompiled = braze.load(path, fusion="full")
    recompiled.save(path)
    assert len(braze.load(path).explain()["kernels"]) < len(model.explain()["kernels"])
    np.testing.assert_allclose(recompiled.run(feeds)[0], model.run(feeds)[0], atol=1e-5)


def test_the_cache_is_used_and_may_be_damaged(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    feeds = tokens(2, 9)
    (expected,) = braze.load(encoder).run(feeds)
    entries = {path: path.stat().st_ino for path in (tmp_path / "cache").glob("*.bzk")}
    assert entries

    np.testing.assert_array_equal(braze.load(encoder).run(feeds)[0], expected)
    assert {path: path.stat().st_ino for path in (tmp_path / "cache").glob("*.bzk")} == entries

    for path in entries:
        path.write_bytes(path.read_bytes()[:-8] + b"damaged!")
    np.testing.assert_array_equal(braze.load(encoder).run(feeds)[0], expected)


@pytest.mark.parametrize(
    ("feeds", "error", "words"),
    [
        ([MATRIX], TypeError, "mapping"),
        ({0: MATRIX}, TypeError, "must be a str"),
        ({"x\0": MATRIX}, ValueError, "null character"),
        ({"x": MATRIX.astype(np.complex64)}, braze.ArgumentError, "x: .* complex64"),
        ({"x": None}, braze.ArgumentError, "x: .* object"),
        ({"x": [[1], [2, 3]]}, braze.ArgumentError, "x: not usable"),
        ({"x": np.zeros((1,) * 20, np.float32)}, braze.ArgumentError, "2 axes, got 20"),
    ],
)
def test_what_is_no_tensor(feeds, error, words):
    with pytest.raises(error, match=words):
        braze.load(identity("float32", "n, m")).run(feeds)


def test_the_version_is_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert braze.__version__ == project["version"]
    in_place = importlib.metadata.distribution("braze")
    assert in_place.version == project["version"]
    points = {point.group: {point.name: point.value} for point in in_place.entry_points}
    assert points == project["entry-points"]


def test_the_placement_of_the_latest_run(encoder):
    model = braze.load(encoder, device="cpu", priority="low", fallback=False)
    assert model.placement is None
    model.run(tokens(1, 2))
    assert model.placement == braze.Placement(False, None, "ran on the CPU")
    with pytest.raises(braze.ArgumentError, match="unknown priority top"):
        braze.load(encoder, priority="top")


@pytest.mark.skipif(not braze.devices()[0].name.startswith("cpu:"), reason="there is a GPU")
def test_auto_without_fallback_needs_a_gpu(encoder):
    with pytest.raises(braze.DeviceError, match="there is no GPU, and fallback is forbidden"):
        braze.load(encoder, fallback=False)
