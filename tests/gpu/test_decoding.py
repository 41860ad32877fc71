# SPDX-License-Identifier: MIT
"""What a decoding step costs, by the stand-in's counts."""

import numpy as np
import pytest

import braze
import gpu_models
from gpu_cases import TOY
from gpu_models import CACHE, Builder


@pytest.mark.parametrize(
    ("dtype", "int4"), [("float32", False), ("float16", False), ("float16", True)]
)
def test_a_step_is_one_graph_launch_and_one_wait(counts, dtype, int4):
    """The first step chooses its kernels' forms. The caches grow at 65 positions, and at 131."""
    model = braze.load(gpu_models.decoder(TOY.decoder, dtype, int4), "cuda", state=CACHE)
    state = braze.State(model)

    def cost(tokens):
        names = "graph_launches", "kernel_launches", "waits", "products", "captures"
        before = np.array([getattr(counts, name) for name in names])
        positions = state.length + np.arange(tokens)[None]
        state.run({"ids": positions % 100, "positions": positions})
        return ([getattr(counts, name) for name in names] - before).tolist()

    cost(9)
    cost(1)
    for leap in (52, 62, 0):
        assert [cost(1) for _ in range(4)] == [[1, 0, 1, 0, 0]] * 4
        if leap:
            cost(leap - 2)
    assert model.placement.description == "ran on the GPU"


@pytest.mark.parametrize(("int4", "columns"), [(False, 2048), (True, 512)])
def test_the_narrowest_gemv_of_a_1b_model_fills_the_gpu(counts, int4, columns):
    """Llama 3.2 1B is 2,048 wide. Its keys have 512 columns, but float16 ones join the queries."""
    b = Builder("float16", int4)
    y = b.matmul(b.input("x", "rows", 2048), 2048, columns)
    model, feeds = braze.load(b.finish(y), "cuda"), {"x": np.ones((1, 2048), np.float16)}
    model.run(feeds)
    counts.most_blocks = 0
    model.run(feeds)
    assert counts.most_blocks >= 132
    assert model.placement.description == "ran on the GPU"
