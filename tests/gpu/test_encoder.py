# SPDX-License-Identifier: MIT
"""A model of MiniLM's shape, with random weights, against ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import braze
import gpu_models
from gpu_models import MINILM, sentences


@pytest.fixture(scope="module")
def encoder(gpu) -> bytes:
    """The stand-in takes seconds for each GEMV of the full width."""
    narrow = MINILM._replace(layers=2, heads=4, inner=256)
    return gpu_models.encoder(MINILM if gpu.is_real else narrow, "float32")


@pytest.fixture(scope="module")
def model(encoder):
    return braze.load(encoder, "cuda")


@pytest.fixture(scope="module")
def error_of(encoder):
    session = onnxruntime.InferenceSession(encoder, providers=["CPUExecutionProvider"])
    return lambda feeds, states: np.abs(states - session.run(None, feeds)[0]).max()


def test_sizes_and_replays(gpu, model, error_of):
    sizes = [(1, 1), (2, 5), *[(1, 16), (5, 33), (8, 128), (1, 512)] * gpu.is_real]
    for size in sizes:
        for seed in range(3):  # the second makes a graph, and the third updates it
            feeds = sentences(MINILM, *size, seed)
            assert error_of(feeds, model.run(feeds)[0]) <= 1e-4
            assert model.placement.description == "ran on the GPU"  # with cuBLASLt and graphs
    assert (model.device, model.placement.on_gpu) == ("cuda:0", True)


def test_threads(model, error_of):
    cases = [sentences(MINILM, 1, 2, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for feeds, (states,) in zip(cases, pool.map(model.run, cases), strict=True):
            assert error_of(feeds, states) <= 1e-4


def test_a_bad_token_does_not_spoil_the_next_run(gpu, model, error_of):
    feeds = sentences(MINILM, 1, 2)
    bad = feeds | {"ids": gpu.upload(np.array([[3, MINILM.vocabulary]]))}
    with pytest.raises(braze.BadIndexError, match="index 30522 is out of range"):
        model.run(bad)
    assert error_of(feeds, model.run(feeds)[0]) <= 1e-4


def test_tf32_only_on_request(encoder, error_of):
    feeds = sentences(MINILM, 2, 16)
    assert 1e-4 < error_of(feeds, braze.load(encoder, "cuda", tf32=True).run(feeds)[0]) < 0.1
