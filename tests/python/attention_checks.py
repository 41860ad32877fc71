# SPDX-License-Identifier: MIT
"""Checks of attention that hold on every device. A subclass gives the fixture `device`."""

import functools

import numpy as np
import onnx
import pytest

import braze

LOWEST = np.finfo(np.float32).min

# From `scaled` to `masked`, and from `soft` to `shares`.
MASKINGS = {
    "where": "masked = Where(keep, scaled, low)",
    "sum": "masked = Add(scaled, bias)",
    "both": "capped = Tanh(scaled) cut = Where(keep, capped, lowest) masked = Add(cut, bias)",
    "gain": "gained = Mul(scaled, gain) masked = Add(gained, bias)",
    "twice": "cut = Where(keep, raw, lowest) r = Mul(cut, scale) masked = Add(r, bias)",
    "spread": "top = ReduceMax<axes=[-1]>(scaled) r = Div(scaled, top) masked = Add(r, bias)",
}
ENDINGS = {
    "nan": "shares = Identity(soft)",
    "zero": "empty = IsNaN(soft) shares = Where(empty, zero, soft)",
}


def attention(masking="where", ending="zero", width=24):
    return onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 17]>
        attention (float[b, h, g, m, 40] q, float[b, h, 1, n, 40] k, float[b, h, 1, n, {width}] v,
                   bool[m, n] keep, float[m, n] bias, float[m, n] gain)
            => (float[b, h, g, m, {width}] y)
        <float scale = {{0.25}}, float zero = {{0}}, float low = {{-inf}},
         float lowest = {{{LOWEST!s}}}> {{
            turned = Transpose<perm = [0, 1, 2, 4, 3]>(k)
            raw = MatMul(q, turned)
            scaled = Mul(raw, scale)
            {MASKINGS[masking]}
            soft = Softmax(masked)
            {ENDINGS[ending]}
            y = MatMul(shares, v)
        }}""").SerializeToString()


def make_feeds(keep, b=1, h=2, g=1, width=24):
    m, n = keep.shape
    rng = np.random.default_rng(0)
    shapes = {"q": (b, h, g, m, 40), "k": (b, h, 1, n, 40), "v": (b, h, 1, n, width)}
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    bias = np.where(keep, rng.standard_normal(keep.shape, np.float32), LOWEST)
    return feeds | {"keep": keep, "bias": bias, "gain": np.ones_like(bias)}


@np.errstate(all="ignore")
def reference(masking, ending, q, k, v, keep, bias, gain):
    x = (q.astype(float) @ k.swapaxes(-1, -2) / 4).astype(np.float32)
    x = {
        "where": lambda: np.where(keep, x, -np.inf),
        "sum": lambda: x + bias,
        "both": lambda: np.where(keep, np.tanh(x), LOWEST) + bias,
        "gain": lambda: x * gain + bias,
        "twice": lambda: np.where(keep, x, LOWEST / 4) + bias,
        "spread": lambda: x / x.max(-1, keepdims=True) + bias,
    }[masking]()
    x = np.exp(x.astype(float) - x.max(-1, keepdims=True, initial=-np.inf))
    x /= x.sum(-1, keepdims=True)
    return (np.where(np.isnan(x), 0, x) if ending == "zero" else x) @ v


def causal(m, n, offset=0):
    return np.tri(m, n, offset, dtype=bool)


MASKS = {
    "causal": causal(150, 150),
    "with a past": causal(70, 203, 133),
    "a closed first row": causal(131, 128, -1),
    "a window": causal(140, 140) & ~causal(140, 140, -20),
    "padding": np.broadcast_to(np.arange(200) < 9, (66, 200)).copy(),
    "a stray position": causal(100, 190) | (np.arange(19000).reshape(100, 190) == 5 * 190 + 189),
    "reversed": ~causal(130, 130, -1),
}


@functools.cache
def load(device, *form):
    model = braze.load(attention(*form), device)
    assert [kernel["kind"] for kernel in model.explain()["kernels"]] == ["attention"]
    return model


class AttentionChecks:
    @pytest.fixture
    def check(self, device):
        def check(feeds, masking="where", ending="zero", expected=None):
            (y,) = load(device, masking, ending, feeds["v"].shape[-1]).run(feeds)
            np.testing.assert_allclose(
                y, reference(masking, ending, **(expected or feeds)), atol=1e-5
            )

        return check

    @pytest.mark.parametrize("ending", ENDINGS)
    @pytest.mark.parametrize(
        ("b", "h", "g", "m", "n"),
        [(1, 1, 1, 1, 1), (2, 3, 2, 25, 50), (1, 2, 4, 96, 131), (3, 1, 1, 7, 0), (0, 2, 1, 5, 5)],
    )
    def test_grouped_heads_and_odd_sizes(self, check, ending, b, h, g, m, n):
        check(make_feeds(causal(m, n, -1), b, h, g), ending=ending)

    def test_wide_values(self, check):
        check(make_feeds(causal(70, 70), h=1, width=150))

    @pytest.mark.parametrize("masking", ["where", "sum", "both"])
    @pytest.mark.parametrize("mask", MASKS)
    def test_masks(self, check, masking, mask):
        check(make_feeds(MASKS[mask], h=1), masking, "nan" if masking != "sum" else "zero")

    @pytest.mark.parametrize("masking", ["where", "sum", "gain"])
    @pytest.mark.parametrize(("name", "number"), [("k", np.nan), ("v", np.nan), ("v", np.inf)])
    def test_a_masked_position_that_is_not_finite_counts(self, check, masking, name, number):
        feeds = make_feeds(MASKS["causal"])
        feeds[name][0, 1, 0, -1, 3] = number
        check(feeds, masking, "nan")

    def test_a_nan_between_the_product_and_the_mask_counts(self, check):
        feeds = make_feeds(MASKS["causal"])
        feeds["gain"][0, -1] = np.nan
        check(feeds, "gain", "nan")

    @pytest.mark.parametrize(("query", "key"), [(1e32, 1e3), (1e3, 1e32), (1e36, 1e4)])
    def test_a_score_can_outweigh_an_added_mask(self, check, query, key):
        feeds = make_feeds(MASKS["causal"])
        feeds["bias"] = np.maximum(feeds["bias"], np.float32(-1e30))
        feeds["q"][..., 7] = feeds["k"][..., 7] = 0
        feeds["q"][0, 1, 0, 2, 7], feeds["k"][0, 1, 0, -1, 7] = query, key
        check(feeds, "sum", "nan")

    @pytest.mark.parametrize("masking", ["where", "sum", "both", "gain"])
    def test_a_kernel_looks_for_masked_positions_if_it_can_skip_them(self, device, masking):
        kernel = load(device, masking, "zero", 24).emit("kernel")
        assert ("65536" in kernel) == (masking != "gain")

    def test_work_on_whole_rows_sees_the_closed_positions(self, device):
        feeds = make_feeds(MASKS["causal"])
        (y,) = braze.load(attention("spread"), device).run(feeds)
        np.testing.assert_allclose(y, reference("spread", "zero", **feeds), atol=1e-5)

    def test_closed_positions_count_where_a_further_mask_sinks_the_rest(self, check):
        feeds = make_feeds(np.broadcast_to(np.arange(150) >= 60, (150, 150)).copy())
        feeds["bias"] = np.where(MASKS["causal"], 0, -1e30).astype(np.float32)
        check(feeds, "twice", "nan")
