# SPDX-License-Identifier: MIT
"""Operators that need an algorithm, at sizes where the plain definition would be far too slow."""

import numpy as np
import pytest

import braze
from helpers import assert_agrees_on, build, noise


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1:].sum(-1, dtype=float)


def assert_close(got, wanted, tolerance=2e-6):
    assert got.shape == wanted.shape
    assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted)


@pytest.mark.parametrize("inverse", [0, 1])
def test_one_dft_serves_every_length(inverse):
    source = build("float[b, n, 2] x", f"y = DFT<inverse={inverse}>(x)")
    model = braze.load(source.SerializeToString())
    for length in (1, 2, 7, 32, 33, 96, 1009, 4096, 48017, 65536):
        x = noise(2, length, 2)
        wanted = (np.fft.ifft if inverse else np.fft.fft)(as_complex(x))
        assert_close(as_complex(model.run({"x": x})[0]), wanted)


@pytest.mark.parametrize(
    ("length", "dtype"),
    [(129, "float"), (131, "float"), (400, "float"), (48000, "float"), (262, "double")],
)
def test_half_spectra_of_fixed_lengths_go_there_and_back(length, dtype):
    body = "s = DFT<onesided=1>(x, n) y = DFT<onesided=1, inverse=1>(s, n)"
    source = build(f"{dtype}[b, m, 1] x", body, "s, y", opset=27, n=np.int64(length))
    x = noise(3, length - 5, 1, dtype=np.float32 if dtype == "float" else np.float64)
    spectrum, back = braze.load(source.SerializeToString()).run({"x": x})
    tolerance = 16 * np.finfo(x.dtype).eps
    assert_close(as_complex(spectrum), np.fft.rfft(as_complex(x).real, length), tolerance)
    assert_close(back, np.pad(x, ((0, 0), (0, 5), (0, 0))), 2 * tolerance)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_keeps_ties_in_order_at_any_k(largest):
    source = build("float[n, b] x, int64[1] k", f"v, y = TopK<axis=0, largest={largest}>(x, k)")
    model = braze.load(source.SerializeToString())
    for length, counts in ((1, (0, 1)), (9, range(10)), (5000, (1, 7, 64, 4999, 5000))):
        x = np.round(3 * noise(length, 3))
        x[:, 0].sort()
        order = np.argsort(-x if largest else x, axis=0, kind="stable")
        for k in counts:
            np.testing.assert_array_equal(model.run({"x": x, "k": [k]})[0], order[:k])


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_each_region_has_its_own_samples(mode):
    node = f'RoiAlign<output_height=2, output_width=3, mode="{mode}">'
    source = build("float[2, 3, h, w] x, float[r, 4] b, int64[r] i", f"y = {node}(x, b, i)")
    boxes = np.float32(
        [[0, 0, 29, 19], [3, 4, 5, 6], [-4, 2, 40, 3], [7, 7, 7, 7], [25, 15, 31, 21]]
    )
    feeds = {"x": noise(2, 3, 20, 30), "b": boxes, "i": np.int64([0, 1, 1, 0, 1])}
    assert_agrees_on(source, feeds, feeds | {"b": boxes[:0], "i": feeds["i"][:0]})
