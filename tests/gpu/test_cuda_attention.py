# SPDX-License-Identifier: MIT
"""Attention is one kernel on a GPU too, and runs on tensor cores in 16 bits."""

import functools

import numpy as np
import onnx
import pytest

import braze
from attention_checks import MASKS, AttentionChecks, causal, make_feeds, reference
from helpers import build, noise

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
        ("float16", "p = Softmax(s)", True),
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


@functools.cache
def in_half(dtype, width):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 23]>
        g ({dtype}[b, 4, m, 40] q, {dtype}[b, 2, n, 40] k, {dtype}[b, 2, n, {width}] v,
           bool[m, n] keep) => (y) {{
            y = Attention<scale = 0.25>(q, k, v, keep)
        }}""")
    return braze.load(model.SerializeToString(), "cuda")


def half_feeds(keep, dtype="float16", b=1, width=24):
    feeds = make_feeds(keep, b, 2, 2, width)
    return feeds | {name: feeds[name].astype(dtype).astype(np.float32) for name in "qkv"}


def check_half(feeds, dtype="float16"):
    """The probabilities and the result are each rounded once, and no value is above 5."""
    b, *_, width = feeds["v"].shape
    given = {name: feeds[name].astype(dtype) for name in "qkv"}
    given = {name: x.reshape(b, 2 * x.shape[2], *x.shape[3:]) for name, x in given.items()}
    model = in_half(dtype, width)
    (y,) = model.run(given | {"keep": feeds["keep"]})
    expected = reference("where", "zero", **feeds).reshape(y.shape)
    rounding = {"float16": 2**-11, "bfloat16": 2**-8}[dtype]
    np.testing.assert_allclose(y.astype(float), expected, atol=2 * 5 * rounding)
    assert model.placement.description == "ran on the GPU"


@pytest.mark.parametrize(("dtype", "width"), [("float16", 24), ("bfloat16", 125)])
@pytest.mark.parametrize(
    ("b", "m", "n"), [(1, 1, 1), (3, 1, 70), (1, 8, 1100), (1, 9, 63), (2, 33, 131), (1, 20, 0)]
)
def test_tensor_cores_at_odd_sizes(dtype, width, b, m, n):
    check_half(half_feeds(causal(m, n, n - m - 1), dtype, b, width), dtype)


@pytest.mark.parametrize("mask", MASKS)
def test_tensor_cores_with_masks(mask):
    check_half(half_feeds(MASKS[mask]))


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_masked_value_that_is_not_finite_counts_on_tensor_cores(number):
    feeds = half_feeds(MASKS["padding"])
    feeds["v"][0, 1, 0, -1, 3] = number
    check_half(feeds)


def test_a_check_under_a_mask_of_everything_vouches_for_no_form(counts, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", "")  # An earlier session's verdict would stand.
    before = counts.matrix_instructions
    check_half(half_feeds(np.zeros((20, 30), bool), width=8))
    assert counts.matrix_instructions == before
    check_half(half_feeds(causal(20, 30), width=8))
    assert counts.matrix_instructions > before


def test_tensor_cores_pass_over_masked_tiles_and_meet_no_bank_conflicts(counts):
    def instructions(keep):
        before = counts.matrix_instructions
        check_half(half_feeds(keep))
        return counts.matrix_instructions - before

    instructions(MASKS["padding"])  # This run includes the check.
    assert instructions(np.ones_like(MASKS["padding"])) == 4 * instructions(MASKS["padding"]) > 0
    assert counts.bank_conflicts == 0


@pytest.mark.parametrize("keys", [16, 48, 80])
def test_a_fixed_number_of_keys_that_ends_within_a_tile(keys):
    """Reading on to the tile's end would meet the next head's NaN."""
    q, k, v = noise(2, 20, 8), noise(2, 8, keys), noise(2, keys, 8)
    v[1] = np.nan
    model = build(
        f"float[2, 20, 8] q, float[2, 8, {keys}] k, float[2, {keys}, 8] v",
        "s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)",
    )
    (y,) = braze.load(model.SerializeToString(), "cuda").run({"q": q, "k": k, "v": v})
    powers = np.exp(q.astype(float) @ k)
    np.testing.assert_allclose(y, powers / powers.sum(-1, keepdims=True) @ v, atol=1e-5)
