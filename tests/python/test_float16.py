# SPDX-License-Identifier: MIT
"""Where an ONNX model's float16 values are rounded, and where they are not."""

import numpy as np
import pytest

import braze
from helpers import LEVELS, build

X = np.float16([[300, -500, 700, 1000]] * 4) * np.float16([[1], [2], [-1], [0.5]])
WIDE = X.astype(float)
CONSTANTS = {
    "k": np.float16(1000),
    "eye": np.eye(4, dtype=np.float16) * 1024,
    "order": np.int64([3, 0]),
    "flat": np.int64([16]),
}

# In each, a value on the way is too large for float16. The nodes are followed by the true result.
CHAINS = {
    "elementwise": ("s = Mul(x, x) y = Sqrt(s)", np.abs(WIDE)),
    "reduction": ("s = Mul(x, x) t = ReduceSum(s) y = Sqrt(t)", [[np.linalg.norm(WIDE)]]),
    "views": (
        "s = Mul(x, k) t = Transpose(s) r = Reshape(t, flat) y = Div(r, k)", WIDE.T.ravel()),
    "gather and concat": (
        "s = Mul(x, k) g = Gather(s, order) c = Concat<axis=0>(g, x) y = Div(c, k)",
        np.vstack([WIDE[[3, 0]], WIDE / 1000])),
    "where": (
        "s = Mul(x, k) t = Mul(s, k) c = Less(s, t) w = Where(c, s, x) y = Div(w, k)",
        np.where(WIDE > 0, WIDE, WIDE / 1000)),
    "after a matmul": ("p = MatMul(x, eye) y = Div(p, k)", WIDE * 1.024),
    "after a gemm": ("p = Gemm(x, eye) y = Div(p, k)", WIDE * 1.024),
    "into a fused operator": ("s = Mul(x, k) y = Softmax(s)", WIDE.max(1, keepdims=True) == WIDE),
    "constants": ("s = Mul(k, k) t = Div(s, k) y = Add(x, t)", WIDE + 1000),
    "a cast that changes nothing": ("s = Mul(x, k) c = Cast<to=10>(s) y = Div(c, k)", WIDE),
    "within a branch": (
        "s = Mul(x, k) m = ReduceMax<keepdims=0>(x) c = Less(k, m) y = If<then_branch = a () => (p)"
        " { p = Div(s, k) }, else_branch = b () => (q) { q = Identity(x) }>(c)", WIDE),
}  # fmt: skip


def run(body, level="full"):
    source = build("float16[4, 4] x", body, **CONSTANTS)
    return braze.load(source.SerializeToString(), fusion=level).run({"x": X})[0]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_rounded_once(name, level):
    body, expected = CHAINS[name]
    np.testing.assert_array_equal(run(body, level), np.float16(expected), strict=True)


def test_a_cast_to_float32_sees_the_unrounded_value():
    np.testing.assert_array_equal(run("s = Mul(x, k) y = Cast<to=1>(s)"), WIDE * 1000)


def test_an_explicit_cast_rounds():
    assert np.isinf(run("s = Mul(x, k) w = Cast<to=1>(s) h = Cast<to=10>(w) y = Div(h, k)")).all()


@pytest.mark.parametrize("product", ["MatMul", "Gemm"])
def test_a_matmul_takes_rounded_operands(product):
    y = run(f"s = Div(x, k) p = {product}(s, eye) y = Cast<to=1>(p)")
    np.testing.assert_array_equal(y, np.float16(WIDE / 1000).astype(float) * 1024)
