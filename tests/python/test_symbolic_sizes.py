# SPDX-License-Identifier: MIT
"""An operator gives one answer, whether its sizes are symbolic or fixed."""

import numpy as np
import pytest

import braze
from helpers import assert_agrees, build, noise

SCALES = [0.53, 0.7, 1 / 3, 0.1, 1.1, 2.35, 0.75, 1.5, 3, 100 / 77]


@pytest.mark.parametrize("scale", np.float32(SCALES))
def test_resize_rounds_its_size_as_float32_does(scale, tmp_path):
    def load(width):
        source = build(f"float[{width}] x", "y = Resize(x, , s)", s=[scale])
        return braze.load(source.SerializeToString())

    load("n").save(tmp_path / "model.bzp")
    named = braze.load(tmp_path / "model.bzp", fusion="loop")
    for width in [*range(10, 400), 77_000, 999_990]:
        (y,) = named.run({"x": np.zeros(width, np.float32)})
        assert len(y) == int(np.float32(width) * scale), width
    for width in (77, 100):
        feeds = {"x": noise(width)}
        np.testing.assert_array_equal(named.run(feeds)[0], load(width).run(feeds)[0])


@pytest.mark.parametrize("declared", ["", "[1]", "[1, 1]"])
def test_a_loops_counter_and_condition_keep_their_declared_rank(declared):
    body = f"""rows, flags = Loop<body = b (int64{declared} i, bool{declared} on)
        => (again, row, flag) {{
        again = Identity(on) row = Gather(x, i) flag = Identity(on) }}>(trips, yes)"""
    x, ones = noise(5, 2), (1,) * declared.count("1")
    source = build("float[5, 2] x, int64 trips", body, "rows, flags", yes=True)
    rows, flags = braze.load(source.SerializeToString()).run({"x": x, "trips": np.int64(3)})
    np.testing.assert_array_equal(rows, x[:3].reshape(3, *ones, 2), strict=True)
    assert flags.shape == (3, *ones)


@pytest.mark.parametrize(
    ("rest", "sizes"),
    [
        ([6], {"n": 3, "k": 6}),
        ([-1], {"n": 3, "k": 6}),
        ([2, -1], {"n": 3, "k": 4}),
        ([0], {"n": 3, "k": 0}),
    ],
)
def test_a_computed_zero_in_a_reshape_copies_the_size(rest, sizes):
    body = "s = Shape(e) t = Concat<axis=0>(s, rest) y = Reshape(x, t)"
    source = build("float[n, k] x, float[m] e", body, rest=rest)
    assert_agrees(source, sizes | {"m": 0}, sizes | {"m": 3})
