# SPDX-License-Identifier: MIT
"""Arithmetic that a GPU does in 16 bits gives what float32 does, rounded after each operation."""

import ml_dtypes
import numpy as np
import pytest

import braze
from graphs import rotary


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_every_value_is_rounded_at_each_step(half):
    rng = np.random.default_rng(0)
    x = np.arange(1 << 16, dtype=np.uint16).view(half).reshape(-1, 64)
    cos, sin = rng.standard_normal((2, 64)).astype(half)
    turned = np.roll(x, 1)
    model = braze.load(rotary(np.dtype(half).name), "cuda")
    (y,) = model.run({"x": x, "turned": turned, "cos": cos, "sin": sin})
    with np.errstate(all="ignore"):
        expected = x * cos - turned * sin
    np.testing.assert_array_equal(y.astype(np.float32), expected.astype(np.float32))
