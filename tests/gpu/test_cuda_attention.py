# SPDX-License-Identifier: MIT
"""Attention is one kernel on a GPU too, unless a library's products would be much faster."""

import onnx
import pytest

import braze
from attention_checks import AttentionChecks

SPELT_OUT = """
    top = ReduceMax<axes = [-1]>(s) %s gap = Sub(s, near) e = Exp(gap)
    last = Constant<value_ints = [-1]>() total = ReduceSum(e, last) p = Div(e, total)"""


class TestOnCuda(AttentionChecks):
    @pytest.fixture
    def device(self):
        return "cuda"


@pytest.mark.parametrize(
    ("dtype", "middle", "fused"),
    [
        ("float", "p = Softmax(s)", True),
        ("float16", "p = Softmax(s)", False),
        ("float", "p = LogSoftmax(s)", False),
        ("float", SPELT_OUT % "near = Identity(top)", True),
        ("float", SPELT_OUT % "half = Cast<to = 10>(top) near = Cast<to = 1>(half)", False),
    ],
)
def test_what_is_fused(dtype, middle, fused):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 17]>
        g ({dtype}[8, 128, 64] q, {dtype}[8, 64, 128] k, {dtype}[8, 128, 64] v) => (y) {{
            s = MatMul(q, k) {middle} y = MatMul(p, v)
        }}""")
    kernels = braze.load(model.SerializeToString(), "cuda").explain()["kernels"]
    assert ("attention" in [kernel["kind"] for kernel in kernels]) == fused
