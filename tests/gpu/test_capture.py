# SPDX-License-Identifier: MIT
"""braze beside an application that captures CUDA graphs, as torch.cuda.graph() does."""

import contextlib
from ctypes import byref, c_ulonglong, c_void_p

import numpy as np
import pytest

import braze
from helpers import build, noise

GLOBAL_MODE = 0
TABLE, WEIGHTS = noise(50, 64), noise(64, 64)
IDS = np.arange(20)
LAYERS = build(
    "int64[n] ids",
    "x = Gather(table, ids) a = MatMul(x, w) b = Softmax(a) y = MatMul(b, w)",
    table=TABLE,
    w=WEIGHTS,
).SerializeToString()


def expected(ids):
    powers = np.exp(TABLE[ids].astype(float) @ WEIGHTS)
    return powers / powers.sum(1, keepdims=True) @ WEIGHTS


@contextlib.contextmanager
def capturing(gpu, stream):
    """Gives a function that launches the graph. Its end fails if the capture was spoilt."""
    graph, executable = c_void_p(), c_void_p()
    gpu.call("cuStreamBeginCapture_v2", c_void_p(stream), GLOBAL_MODE)
    try:
        yield lambda: gpu.call("cuGraphLaunch", executable, c_void_p(stream))
    finally:
        gpu.call("cuStreamEndCapture", c_void_p(stream), byref(graph))
    gpu.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_ulonglong(0))


def overwrite(gpu, tensor, array, stream):
    copy = f"braze-graph 1\ninput x: {array.dtype}[n]\noutput y = %x\n".encode()
    braze.load(copy, "cuda").run_on_stream({"x": array}, stream, out={"y": tensor})


@pytest.fixture
def model():
    return braze.load(LAYERS, "cuda")


@pytest.mark.parametrize("count", [3, 20])
def test_a_captured_run_is_replayed_on_new_inputs(gpu, model, count):
    stream = gpu.new_stream()
    ids = gpu.upload(IDS[:count], stream)
    (y,) = model.run_on_stream({"ids": ids}, stream)
    with capturing(gpu, stream) as replay:
        model.run_on_stream({"ids": ids}, stream, out={"y": y})
    assert model.placement.description == "ran on the GPU"
    for shift in (7, 30):
        overwrite(gpu, ids, IDS[:count] + shift, stream)
        replay()
        np.testing.assert_allclose(
            gpu.download(y, stream), expected(IDS[:count] + shift), atol=1e-4
        )


def test_a_capture_checks_no_form_and_says_so(gpu, model):
    stream = gpu.new_stream()
    ids = gpu.upload(IDS[:3], stream)
    with capturing(gpu, stream) as replay:
        (y,) = model.run_on_stream({"ids": ids}, stream)
    assert "run the model once at these sizes before" in model.placement.description
    replay()
    np.testing.assert_allclose(gpu.download(y, stream), expected(IDS[:3]), atol=1e-4)


def test_a_bad_index_in_a_replay_fails_the_next_run(gpu, model):
    stream = gpu.new_stream()
    ids = gpu.upload(IDS, stream)
    (y,) = model.run_on_stream({"ids": ids}, stream)
    with capturing(gpu, stream) as replay:
        model.run_on_stream({"ids": ids}, stream, out={"y": y})
    overwrite(gpu, ids, IDS + 31, stream)
    replay()
    with pytest.raises(braze.BadIndexError, match="50"):
        model.run_on_stream({"ids": IDS}, stream)
    model.run({"ids": IDS})


def test_host_memory_is_refused_and_spoils_nothing(gpu, model):
    stream = gpu.new_stream()
    with capturing(gpu, stream), pytest.raises(braze.Error, match="must be on the GPU"):
        model.run_on_stream({"ids": IDS}, stream)


def test_loads_and_runs_leave_another_streams_capture_alone(gpu):
    with capturing(gpu, gpu.new_stream()):
        model = braze.load(LAYERS, "cuda")
        for _ in range(3):
            np.testing.assert_allclose(model.run({"ids": IDS})[0], expected(IDS), atol=1e-4)


def test_models_share_one_pool(gpu, counts, model):
    model.run_on_stream({"ids": IDS}, None)
    before = counts.pools
    gpu.upload(IDS)
    braze.load(LAYERS, "cuda").run_on_stream({"ids": IDS}, None)
    assert counts.pools == before > 0
