# SPDX-License-Identifier: MIT
"""A failed check in CUDA code fails its run alone, and idle threads fail nothing."""

import numpy as np
import pytest

import braze
from division_checks import FUSED, assert_only_a_zero_divisor_fails
from helpers import build, noise


@pytest.mark.parametrize("name", FUSED)
def test_division_inside_other_kernels(name):
    assert_only_a_zero_divisor_fails(name, "cuda")


def test_layers_that_share_a_fast_form_each_get_the_blame_for_their_own_index():
    layer = "g{0} = Gather(table, ids{0}) p{0} = MatMul({1}, w) y{0} = Add(p{0}, g{0})"
    body = f"{layer.format(1, 'x')} {layer.format(2, 'y1')}"
    inputs = "float[2, 8] x, int64[2] ids1, int64[2] ids2"
    model = build(inputs, body, "y1, y2", table=noise(5, 8), w=noise(8, 8))
    for node in model.graph.node:
        node.name = node.output[0]
    model = braze.load(model.SerializeToString(), "cuda")
    assert model.emit("cuda").count("_gemv2(") == 1
    feeds = {"x": noise(2, 8), "ids1": np.array([0, 1]), "ids2": np.array([2, 3])}
    for number in "12":
        with pytest.raises(braze.BadIndexError, match=f"g{number}"):
            model.run(feeds | {f"ids{number}": np.array([0, 5])})
