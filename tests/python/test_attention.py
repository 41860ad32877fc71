# SPDX-License-Identifier: MIT
"""Attention is one kernel, however it is masked, grouped or sized, and stores no scores."""

import resource
import subprocess

import pytest

from attention_checks import AttentionChecks, attention
from helpers import BUILD, CPUS


class TestOnEachProcessor(AttentionChecks):
    @pytest.fixture(params=CPUS)
    def device(self, request):
        return request.param


def test_memory_is_linear_in_the_length(tmp_path):
    length, heads = 2048, 32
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
