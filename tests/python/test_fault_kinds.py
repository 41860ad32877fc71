# SPDX-License-Identifier: MIT
"""Graphs that tempt an optimiser into a mistake, a kind of mistake each, at every fusion level."""

import numpy as np
import pytest

import braze
from helpers import LEVELS, assert_same, build, noise

ODD = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1e38, -2.5, 100])
GRID = noise(5, 5)
LARGE = np.int64([2**62 + 3, -(2**53) - 1, -7, 7])
NEGATIVE = -np.abs(noise(1, 1, 37)) - 1


def branch(body):
    return f"g () => (r) {{ {body} }}"


def padded_windows(x, fill):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, 3, -1)


# The input x, the nodes, their constants, and what NumPy makes of x.
CASES = {
    "adding zero changes the sign of a zero": (
        ODD, "a = Add(x, zero) y = Reciprocal(a)", {"zero": np.float32(0)}, lambda x: 1 / (x + 0)),
    "a product with zero keeps NaN": (
        ODD, "y = Mul(zero, x)", {"zero": np.zeros(8, np.float32)}, lambda x: x * 0),
    "NaN passes through clamps": (
        ODD, "a = Relu(x) y = Clip(a, , top)", {"top": np.float32(6)}, lambda x: np.clip(x, 0, 6)),
    "NaN wins a pool": (
        ODD[None, None], "y = MaxPool<kernel_shape=[2], strides=[2]>(x)", {},
        lambda x: x.reshape(1, 1, 4, 2).max(-1)),
    "a sum of exponentials does not overflow": (
        np.float32([900, 901, -np.inf]), "y = ReduceLogSumExp(x)", {},
        lambda x: np.logaddexp.reduce(x, keepdims=True)),
    "a narrow cast wraps": (
        LARGE, "a = Cast<to=3>(x) y = Cast<to=7>(a)", {},
        lambda x: x.astype(np.int8).astype(np.int64)),
    "remainders have their own signs": (
        LARGE, "a = Mod(x, four) b = Mod<fmod=1>(x, four) y = Sub(a, b)", {"four": 4},
        lambda x: x % 4 - np.fmod(x, 4)),
    "integers never pass through floats": (
        LARGE, "y = CumSum(x, axis)", {"axis": 0}, np.cumsum),
    "folding wraps and truncates as kernels do": (
        np.int32([-7, 2**31 - 1]),
        "a = Add(x, c) b = Div(a, four) d = Add(c, c) e = Div(d, four) y = Sub(b, e)",
        {"c": np.int32([-7, 2**31 - 1]), "four": np.int32(4)}, lambda x: x * 0),
    "a softmax by hand over the wrong axis is no softmax": (
        GRID, "e = Exp(x) s = ReduceSum<keepdims=0>(e, last) y = Div(e, s)", {"last": [1]},
        lambda x: np.exp(x) / np.exp(x).sum(1)),
    "a capture is a use": (
        GRID, f"a = Neg(x) m = ReduceMax<keepdims=0>(x) on = Less(m, m) "
        f"y = If<then_branch = {branch('r = Identity(x)')}, "
        f"else_branch = {branch('r = Abs(a)')}>(on)",
        {}, np.abs),
    "a broadcast one still adds axes": (
        GRID[0], "y = Mul(x, ones)", {"ones": np.ones((5, 1), np.float32)},
        lambda x: np.tile(x, (5, 1))),
    "the same shape is no identity": (
        GRID, "a = Transpose(x) y = Gather(a, order)", {"order": [0, 1, 2, -1, 3]},
        lambda x: x.T[[0, 1, 2, 4, 3]]),
    "zeros before a pool are not its padding": (
        NEGATIVE, "a = Pad(x, pads) y = MaxPool<kernel_shape=[3]>(a)", {"pads": [0, 0, 1] * 2},
        lambda x: padded_windows(x, 0).max(-1)),
    "a convolution pads after its producer": (
        NEGATIVE, "a = Exp(x) y = Conv<pads=[1, 1]>(a, w)", {"w": np.ones((1, 1, 3), np.float32)},
        lambda x: padded_windows(np.exp(x), 0).sum(-1)),
    "one list of codes gives two shapes": (
        noise(2, 6), "a = Reshape(x, codes) t = Transpose(a) y = Reshape(t, codes)",
        {"codes": [0, -1, 2]}, lambda x: x.reshape(2, 3, 2).T.reshape(2, 3, 2)),
    "an empty product is zeros": (
        noise(3, 0), "t = Transpose(x) y = MatMul(x, t)", {}, lambda x: x @ x.T),
    "idle lanes take no part": (
        NEGATIVE, "a = Neg(x) b = Log(a) y = ReduceMin(b)", {},
        lambda x: np.log(-x).min(keepdims=True)),
    "ties keep their order": (
        np.float32([0, -0.0, 1] * 15), "v, y = TopK(x, k)", {"k": [45]},
        lambda x: np.argsort(-x, kind="stable")),
    "nodes that differ in one attribute stay two": (
        GRID, "a = CumSum(x, one) b = CumSum<reverse=1>(x, one) y = Add(a, b)", {"one": 1},
        lambda x: x.sum(1, keepdims=True) + x),
    "a loop swaps its states at once": (
        GRID[0], """n = Neg(x) p, y = Loop<body = g (int64 i, bool on, float[5] a, float[5] b)
            => (bool go, float[5] c, float[5] d) {
            go = Identity(on) c = Identity(b) d = Add(a, a) }>
            (three, "", x, n)""", {"three": 3}, lambda x: 4 * x),
}  # fmt: skip


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", CASES)
def test_case(name, level):
    x, body, constants, formula = CASES[name]
    kind = "float" if x.dtype == np.float32 else x.dtype.name
    model = build(f"{kind}{list(x.shape)} x", body, **constants)
    with np.errstate(all="ignore"):
        expected = formula(x)
    outputs = braze.load(model.SerializeToString(), fusion=level).run({"x": x})
    assert_same(outputs, [expected], rtol=1e-5, atol=1e-6)
