# SPDX-License-Identifier: MIT
"""Checks of long sums that hold on every device. A subclass gives the fixture `device`."""

import numpy as np
import pytest

import braze
from helpers import build

# Equal terms round the same way in every addition, so the error of one chain grows fastest.
TERM = np.float32(0.1)

# The nodes, the shape of their input, what they give for equal terms, and the error allowed.
SUMS = {
    "rows": ("y = ReduceSum(x, last)", (3, 100_000), 1e5 * float(TERM), 5e-7),
    "columns": ("y = ReduceSum(x, first)", (20_000, 40), 2e4 * float(TERM), 5e-7),
    "squares": ("y = ReduceSumSquare(x, first)", (20_000, 5), 2e4 * float(TERM) ** 2, 5e-7),
    "mean": ("y = ReduceMean(x, first)", (20_000, 17), TERM, 0),
    "scan": ("y = CumSum(x, one)", (1, 50_000), np.arange(1, 50_001)[None] * float(TERM), 6e-8),
    "matmul": ("y = Gemm<transB=1>(x, x)", (5, 30_000), 3e4 * float(TERM) ** 2, 1e-5),
}

NORMS = {
    "layer": "y = LayerNormalization<epsilon=1e-12>(x, wide)",
    "instance": "y = InstanceNormalization<epsilon=1e-12>(x, ones, zeros)",
    "group": "y = GroupNormalization<epsilon=1e-12, num_groups=1>(x, ones, zeros)",
    "spelt out": "m = ReduceMean(x, last) y = Sub(x, m)",
}
AXES = {"first": [0], "last": [-1], "one": 1}


class SumChecks:
    @pytest.mark.parametrize("named", [False, True])
    @pytest.mark.parametrize("name", SUMS)
    def test_the_error_does_not_grow_with_the_length(self, device, name, named):
        body, shape, expected, error = SUMS[name]
        source = build(f"float{'[m, n]' if named else list(shape)} x", body, **AXES)
        (y,) = braze.load(source.SerializeToString(), device).run({"x": np.full(shape, TERM)})
        np.testing.assert_allclose(y, np.broadcast_to(expected, y.shape), error)

    def test_a_long_sum_keeps_an_infinity(self, device):
        x = np.ones((4, 9000), np.float32)
        x[:3, 70], x[1, 8000], x[2] = np.inf, -np.inf, 1e36
        source = build("float[m, n] x", "y = ReduceSum<keepdims=0>(x, last)", **AXES)
        (y,) = braze.load(source.SerializeToString(), device).run({"x": x})
        np.testing.assert_array_equal(y, [np.inf, np.nan, np.inf, 9000])

    @pytest.mark.parametrize("name", NORMS)
    def test_a_norm_of_equal_values_is_zero(self, device, name):
        ones = np.ones(777, np.float32)
        constants = {"wide": ones, "ones": ones[:3], "zeros": 0 * ones[:3]} | AXES
        source = build("float[n, 3, 777] x", NORMS[name], **constants)
        x = np.float32([0.1, -3.3, 1e-3, 12345.678])[:, None, None] * np.ones((3, 777), np.float32)
        assert not braze.load(source.SerializeToString(), device).run({"x": x})[0].any()
