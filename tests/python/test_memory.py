# SPDX-License-Identifier: MIT
"""What a loaded model keeps in memory."""

import re
from pathlib import Path

import numpy as np
import pytest

import braze
from helpers import build, noise


def resident_bytes(path):
    maps = Path("/proc/self/smaps").read_text()
    sizes = re.findall(rf"{re.escape(str(path))}\n.*?^Rss: *(\d+) kB", maps, re.M | re.S)
    assert sizes
    return 1024 * sum(map(int, sizes))


@pytest.mark.parametrize("source", ["onnx", "bzp", "bytes"])
def test_packed_weights_are_not_held_twice_and_not_lost(source, tmp_path):
    x, w = noise(3, 1024), noise(1024, 4096)
    data = build("float[n, 1024] x", "y = MatMul(x, w)", w=w).SerializeToString()
    path = tmp_path / f"model.{source}"
    if source == "bzp":
        braze.load(data).save(path)
    else:
        path.write_bytes(data)

    model = braze.load(data if source == "bytes" else path, device="cpu")
    [y] = model.run({"x": x})
    assert source == "bytes" or resident_bytes(path) < w.nbytes / 4

    model.save(tmp_path / "again.bzp")
    np.testing.assert_allclose(y, x.astype(np.float64) @ w, atol=1e-3)
    np.testing.assert_array_equal(braze.load(tmp_path / "again.bzp", "cpu").run({"x": x})[0], y)
