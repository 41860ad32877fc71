# SPDX-License-Identifier: MIT
"""Winograd's algorithm gives what the plain convolution does, special values included."""

import functools

import numpy as np
import pytest

import braze
from helpers import CPUS, build, noise

BODY = "c = Conv<pads=[1, 1, 1, 1]>(x, w, b) y = Relu(c)"
SOFT = "y = Conv<pads=[1, 1, 1, 1]>(x, w, b)"


def weights(outputs, inputs):
    w = noise(outputs, inputs, 3, 3) / np.float32(inputs)
    w[1, 3] = 0
    return w


@functools.cache
def load(device, outputs, inputs, body):
    constants = {"w": weights(outputs, inputs), "b": noise(outputs)}
    model = braze.load(
        build(f"float[n, {inputs}, h, v] x", body, **constants).SerializeToString(), device
    )
    assert " any " in model.emit("kernel"), "only Winograd's kernel tests its results"
    return model


@np.errstate(all="ignore")
def convolve(x, outputs):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    y = np.einsum("nchwij,ocij->nohw", windows, weights(outputs, x.shape[1]).astype(float))
    return y + noise(outputs)[:, None, None]


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize(("outputs", "inputs"), [(64, 64), (75, 37), (33, 400)])
def test_any_size(device, outputs, inputs):
    model = load(device, outputs, inputs, BODY)
    for n, h, w in [(1, 1, 1), (2, 7, 10), (1, 16, 17), (3, 11, 1), (0, 4, 4)]:
        x = noise(n, inputs, h, w)
        expected = np.maximum(convolve(x, outputs), 0)
        np.testing.assert_allclose(model.run({"x": x})[0], expected, atol=1e-5)


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("values", [[np.inf], [-np.inf, np.inf], [np.nan], [3e38, 3e38, -3e38]])
def test_values_that_the_transforms_cannot_take(device, values):
    x = noise(1, 37, 9, 12)
    x[0, 3, 4, 5 : 5 + len(values)] = values
    x[0, 36, 8, 0] = values[0]
    (y,) = load(device, 75, 37, SOFT).run({"x": x})
    expected = convolve(x, 75)
    if np.isfinite(values).all():
        np.testing.assert_allclose(y / 3e38, expected / 3e38, atol=1e-7)
    else:
        np.testing.assert_allclose(y, expected, atol=1e-5)
