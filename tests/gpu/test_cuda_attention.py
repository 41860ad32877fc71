# SPDX-License-Identifier: MIT
"""Attention is one kernel on a GPU too, unless a library's products would be much faster."""

import onnx
import pytest

import braze
from attention_checks import AttentionChecks


class TestOnCuda(AttentionChecks):
    @pytest.fixture
    def device(self):
        return "cuda"


@pytest.mark.parametrize(
    ("dtype", "middle", "fused"),
    [("float", "Softmax", True), ("float16", "Softmax", False), ("float", "LogSoftmax", False)],
)
def test_what_is_fused(dtype, middle, fused):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 17]>
        g ({dtype}[8, 128, 64] q, {dtype}[8, 64, 128] k, {dtype}[8, 128, 64] v) => (y) {{
            s = MatMul(q, k) p = {middle}(s) y = MatMul(p, v)
        }}""")
    kernels = braze.load(model.SerializeToString(), "cuda").explain()["kernels"]
    assert ("attention" in [kernel["kind"] for kernel in kernels]) == fused
