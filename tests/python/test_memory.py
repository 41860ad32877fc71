# SPDX-License-Identifier: MIT
"""What a loaded model keeps in memory."""

import numpy as np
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
    np.testing.assert_allclose(y, x.astype(np.float64) @ w, atol=1e-3)
    np.testing.assert_array_equal(braze.load(tmp_path / "again.bzp", "cpu").run({"x": x})[0], y)


def test_layers_that_share_a_weight_share_its_packed_copy():
    x, w = noise(3, 2048), noise(2048, 2048) / np.float32(45)
    data = build("float[n, 2048] x", "a = MatMul(x, w) b = MatMul(a, w) y = MatMul(b, w)", w=w)
    data, before = data.SerializeToString(), anonymous_bytes()
    model = braze.load(data, "cpu")
    assert anonymous_bytes() - before < w.nbytes * 1.75
    np.testing.assert_allclose(model.run({"x": x})[0], x.astype(float) @ w @ w @ w, atol=1e-4)


# The input, the nodes and the weights of each way in which a weight can be packed.
PACKINGS = {
    "ragged": ("float[n, 200] x", "y = MatMul(x, w)", noise(200, 131)),
    "transposed": ("double[n, 99] x", "y = Gemm<transB=1>(x, w)", noise(210, 99, dtype=float)),
    "batched": ("float[3, n, 70] x", "y = MatMul(x, w)", noise(3, 70, 100)),
    "grouped": ("float[n, 80, 6, 6] x", "y = Conv<group=2>(x, w)", noise(90, 40, 3, 2)),
    "bytes": ("uint8[n, 400] x", "y = MatMulInteger(x, w)", noise(400, 203, dtype=np.int8)),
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
