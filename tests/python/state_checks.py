# SPDX-License-Identifier: MIT
"""A check of a state's edits that holds on every device."""

import numpy as np

import braze
from helpers import build


def caching(axis, device="auto"):
    """A cache with a batch first, which grows along `axis` and is given back whole."""
    dims = ["n", "2", "3", "4"]
    past, new = (", ".join([*dims[:axis], size, *dims[axis + 1 :]]) for size in "ps")
    body = f"present = Concat<axis={axis}>(past, x) y = Neg(present)"
    source = build(f"float[{past}] past, float[{new}] x", body, "y, present")
    return braze.load(source.SerializeToString(), device, state={"present": "past"})


def assert_edits_follow_numpy(model, axis):
    generator, state = np.random.default_rng(axis), braze.State(model)
    empty = np.zeros((2, 2, 3, 4), np.float32).take([], axis)
    cache = empty
    for _ in range(60):
        shape = list(cache.shape)
        shape[axis] = generator.integers(1, 40)
        x = generator.standard_normal(shape, np.float32)
        cache = np.concatenate([cache, x], axis)
        np.testing.assert_array_equal(state.run({"x": x})[0], -cache)
        match generator.integers(5):
            case 0:
                rows = generator.integers(len(cache), size=generator.integers(1, 5))
                state.select(rows)
                cache = cache[rows]
            case 1:
                length = generator.integers(state.length + 1)
                state.rewind(length)
                cache = cache.take(range(length), axis)
            case 2:
                state["past"] = cache = np.flip(cache, axis) + 1
            case 3:
                state = state.fork()
            case _:
                state.reset()
                cache = empty
                continue
        assert state.length == cache.shape[axis]
        np.testing.assert_array_equal(state["past"], cache, strict=True)
