# SPDX-License-Identifier: MIT
"""What a decoding step costs, by the stand-in's counts, and edits of a state on the GPU."""

import numpy as np
import onnx
import pytest

import braze
import gpu_models
from gpu_cases import TOY
from gpu_models import CACHE, Builder
from helpers import noise
from state_checks import assert_edits_follow_numpy, caching

INT32 = onnx.TensorProto.INT32
COSTS = "graph_launches", "kernel_launches", "waits", "products", "captures"
ONE_GRAPH_AND_ONE_WAIT = [1, 0, 1, 0, 0]


def cost_of(counts, state, feeds):
    before = np.array([getattr(counts, name) for name in COSTS])
    state.run(feeds)
    return ([getattr(counts, name) for name in COSTS] - before).tolist()


@pytest.mark.parametrize(
    ("dtype", "int4"), [("float32", False), ("float16", False), ("float16", True)]
)
def test_a_step_is_one_graph_launch_and_one_wait(counts, dtype, int4):
    """The first step chooses its kernels' forms. The caches grow at 65 positions, and at 131."""
    model = braze.load(gpu_models.decoder(TOY.decoder, dtype, int4), "cuda", state=CACHE)
    state = braze.State(model)

    def cost(tokens):
        positions = state.length + np.arange(tokens)[None]
        return cost_of(counts, state, {"ids": positions % 100, "positions": positions})

    cost(9)
    cost(1)
    for leap in (52, 62, 0):
        assert [cost(1) for _ in range(4)] == [ONE_GRAPH_AND_ONE_WAIT] * 4
        if leap:
            cost(leap - 2)
    assert model.placement.description == "ran on the GPU"


def test_so_is_one_of_group_query_attention(counts):
    b = Builder("float16")
    q, k, v = (
        b.input(name, 2, "seq", heads * 16) for name, heads in (("q", 4), ("k", 2), ("v", 2))
    )
    past = [b.input(f"past_{name}", 2, 2, "past", 16) for name in "kv"]
    lengths = b.input("lengths", 2, element=INT32), b.input("total", element=INT32)
    present = "present_k", "present_v"
    settings = {"domain": "com.microsoft", "num_heads": 4, "kv_num_heads": 2, "outputs": present}
    y = b.node("GroupQueryAttention", q, k, v, *past, *lengths, **settings)
    model = braze.load(b.finish(y, *present), "cuda", state=CACHE)
    state = braze.State(model)

    def cost(tokens):
        total = np.array(state.length + tokens, np.int32)
        feeds = {"lengths": np.repeat(total - 1, 2), "total": total}
        feeds |= {p.name: noise(2, tokens, p.shape[2], dtype="float16") for p in model.inputs[:3]}
        return cost_of(counts, state, feeds)

    cost(30)
    cost(1)
    assert [cost(1) for _ in range(40)] == [ONE_GRAPH_AND_ONE_WAIT] * 40
    assert model.placement.description == "ran on the GPU"
    assert "_split(" in model.emit("cuda")
    assert "= bz_pair_float16(" in model.emit("cuda")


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


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_edits_follow_numpy(axis):
    model = caching(axis, "cuda")
    assert_edits_follow_numpy(model, axis)
    assert model.placement.description == "ran on the GPU"
