# SPDX-License-Identifier: MIT
"""Attention is one kernel, however it is masked, grouped or sized, and stores no scores."""

import resource
import subprocess

import numpy as np
import pytest

import braze
from helpers import BUILD, CPUS, onnx_model


def attention():
    return onnx_model("""
        attention (float[b, h, g, m, 40] q, float[b, h, 1, n, 40] k, float[b, h, 1, n, 24] v,
                   bool[m, n] keep) => (float[b, h, g, m, 24] y)
        <float scale = {0.25}, float zero = {0}, float low = {-inf}> {
            turned = Transpose<perm = [0, 1, 2, 4, 3]>(k)
            raw = MatMul(q, turned)
            scaled = Mul(raw, scale)
            masked = Where(keep, scaled, low)
            soft = Softmax(masked)
            empty = IsNaN(soft)
            shares = Where(empty, zero, soft)
            y = MatMul(shares, v)
        }""").SerializeToString()


def reference(q, k, v, keep):
    scores = np.exp(q.astype(np.float64) @ k.swapaxes(-1, -2) / 4) * keep
    return scores / np.maximum(scores.sum(-1, keepdims=True), 1e-300) @ v


@pytest.fixture(scope="module", params=CPUS)
def model(request):
    return braze.load(attention(), request.param)


def test_it_is_one_kernel(model):
    assert [kernel["kind"] for kernel in model.explain()["kernels"]] == ["attention"]


@pytest.mark.parametrize(
    ("b", "h", "g", "m", "n"),
    [(1, 1, 1, 1, 1), (2, 3, 2, 25, 50), (1, 2, 4, 96, 131), (3, 1, 1, 7, 0), (0, 2, 1, 5, 5)],
)
def test_grouped_heads_and_rows_that_are_all_masked(model, b, h, g, m, n):
    rng = np.random.default_rng(0)
    shapes = {"q": (b, h, g, m, 40), "k": (b, h, 1, n, 40), "v": (b, h, 1, n, 24)}
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    feeds["keep"] = np.tri(m, n, -1, dtype=bool)
    np.testing.assert_allclose(model.run(feeds)[0], reference(**feeds), atol=1e-5)


def test_memory_is_linear_in_the_length(tmp_path):
    length, heads = 4096, 8
    (tmp_path / "model.onnx").write_bytes(attention())
    sizes = {"b": 1, "h": 1, "g": heads, "m": length, "n": length}
    scores_bytes = 4 * heads * length**2
    subprocess.run(
        [BUILD / "bin/braze", "bench", tmp_path / "model.onnx", "--seconds=0.01", "--threads=2"]
        + [f"--dim={name}={size}" for name, size in sizes.items()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (scores_bytes // 2,) * 2),
        capture_output=True,
        check=True,
    )
