# SPDX-License-Identifier: MIT
"""Layers on symbolic sizes, which the node tests leave fixed, against ONNX Runtime."""

import numpy as np
import pytest

import braze
from helpers import assert_agrees, build, cli, noise, output_of

IMAGE = "float[n, 4, h, w] x"
IMAGES = ({"n": 1, "h": 7, "w": 9}, {"n": 2, "h": 12, "w": 37})


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        ("Conv<pads=[1, 2, 0, 1], strides=[2, 1]>", (6, 4, 3, 3)),
        ("Conv<group=2, dilations=[2, 3]>", (6, 2, 3, 2)),
        ("Conv<group=4, pads=[1, 1, 1, 1]>", (8, 1, 3, 3)),
        ('Conv<auto_pad="SAME_LOWER", strides=[2, 3]>', (5, 4, 2, 5)),
        ("Conv<strides=[2, 2]>", (5, 4, 1, 1)),
        ("ConvTranspose<strides=[2, 3], pads=[1, 4, 0, 1], output_padding=[1, 2]>", (4, 3, 3, 8)),
        ("ConvTranspose<group=2, strides=[2, 1]>", (4, 3, 2, 3)),
        ("ConvTranspose<group=4, strides=[3, 2], pads=[1, 1, 1, 1]>", (4, 2, 5, 4)),
        ("ConvTranspose<strides=[2, 3], pads=[1, 0, 1, 2]>", (4, 3, 4, 2)),
        (
            "ConvTranspose<group=2, dilations=[2, 1], strides=[3, 2], output_padding=[2, 1]>",
            (4, 3, 3, 3),
        ),
    ],
)
def test_convolution(node, weights):
    groups = int(node.partition("group=")[2][:1] or 1)
    outputs = weights[1] * groups if "Transpose" in node else weights[0]
    model = build(
        IMAGE, f"y = {node}(x, weights, bias)", weights=noise(*weights), bias=noise(outputs)
    )
    assert_agrees(model, *IMAGES)


def test_convolutions_of_one_and_three_axes_with_weights_as_inputs():
    inputs = "float[1, 2, d, 5, 6] x, float[3, 2, 2, 3, 2] w, float[2, 3, d] u, float[3, 2, 8] v"
    body = "y = Conv<pads=[1, 0, 1, 0, 1, 1]>(x, w) z = ConvTranspose<strides=[4]>(u, v)"
    assert_agrees(build(inputs, body, "y, z"), {"d": 1}, {"d": 20})


def test_a_dense_convolution_is_a_matrix_product():
    model = build(IMAGE, "y = Conv(x, weights)", weights=noise(8, 4, 3, 3))
    kernels = braze.load(model.SerializeToString()).explain()["kernels"]
    assert "output" in [kernel["kind"] for kernel in kernels]


@pytest.mark.parametrize("pads", ["[1, 1, 1, 1]", "[0, 2, 1, 0]"])
def test_a_wide_convolution_takes_fewer_multiplications(pads):
    constants = {"weights": noise(50, 67, 3, 3) / 16, "bias": noise(50)}
    body = f"c = Conv<pads={pads}>(x, weights, bias) y = Relu(c)"
    assert_agrees(build("float[n, 67, h, w] x", body, **constants), *IMAGES)

    model = build("float[1, 67, 21, 24] x", body, **constants)
    assert_agrees(model)
    kernels = braze.load(model.SerializeToString(), device="cpu").explain()["kernels"]
    [product] = [kernel for kernel in kernels if kernel["kind"] == "output"]
    assert int(product["operations"]) < 21 * 24 * 50 * 67 * 9 * 2 * 0.6


def test_a_nan_spoils_only_the_windows_that_hold_it():
    model = build("float[1, 64, 20, 20] x", "y = Conv(x, w)", w=noise(64, 64, 3, 3))
    x = noise(1, 64, 20, 20)
    x[0, 5, 9, 10] = np.nan
    [y] = braze.load(model.SerializeToString()).run({"x": x})
    spoiled = np.zeros(y.shape, bool)
    spoiled[:, :, 7:10, 8:11] = True
    np.testing.assert_array_equal(np.isnan(y), spoiled)


@pytest.mark.parametrize(
    "between",
    [
        "r = Relu(a) b = Add(r, a)",
        "b = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(a)",
        "m = GlobalAveragePool(a) s = Sigmoid(m) b = Mul(a, s)",
        "l, r = Split<axis=1, num_outputs=2>(a) b = Concat<axis=1>(r, l)",
        "b = Resize(a, , twice)",
        'b = Resize<mode="linear">(a, , twice)',
        "b = Conv<group=6, pads=[1, 1, 1, 1]>(a, each)",
    ],
)
def test_channels_stay_last_between_convolutions(between, tmp_path):
    constants = {"w": noise(6, 4, 3, 3) / 4, "v": noise(5, 6, 1, 1), "each": noise(6, 1, 3, 3)}
    body = f"a = Conv(x, w) {between} y = Conv(b, v)"
    model = build(IMAGE, body, **constants, twice=np.float32([1, 1, 2, 2]))
    assert_agrees(model, *IMAGES)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    text = output_of(cli("opt", tmp_path / "m.onnx", "--passes", "all"))
    assert text.count("= transpose") == 2


@pytest.mark.parametrize(
    "body",
    [
        "y = MaxPool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1>(x)",
        "top, y = MaxPool<kernel_shape=[2, 3], dilations=[2, 1], storage_order=1>(x)",
        "y = AveragePool<kernel_shape=[3, 3], strides=[2, 3], pads=[1, 1, 1, 1], ceil_mode=1>(x)",
        "y = AveragePool<kernel_shape=[3, 4], pads=[1, 2, 1, 0], count_include_pad=1>(x)",
        "y = LRN<size=3, alpha=0.5>(x)",
        "y = Resize(x, , scales)",
        'y = Resize<mode="linear">(x, , scales)',
        'y = Resize<mode="cubic", coordinate_transformation_mode="align_corners">(x, , scales)',
        'y = Resize<mode="linear", antialias=1, axes=[2, 3]>(x, , , sizes)',
        'y = Pad<mode="reflect">(x, pads)',
        'y = Pad<mode="edge">(x, pads)',
        "v, y = TopK<axis=3, largest=0>(x, k)",
        "y = CumSum<reverse=1, exclusive=1>(x, axis)",
        "above = Greater(x, limit) y = NonZero(above)",
        "whole = Round(x) v, first, y, counts = Unique<sorted=0>(whole)",
        'y = Einsum<equation="nchw,ndhw,nchv->dv">(x, x, x)',
    ],
)
def test_image_operator(body):
    constants = {
        "scales": np.float32([1, 1, 2, 1.5]),
        "sizes": [3, 5],
        "pads": [0, 0, 2, 0, 0, 0, 1, 3],
        "k": [4],
        "axis": 2,
        "limit": np.float32(1),
    }
    used = {name: value for name, value in constants.items() if f" {name})" in body}
    assert_agrees(build(IMAGE, body, **used), *IMAGES, tolerance=3e-4)


@pytest.mark.parametrize(
    ("node", "gates", "outputs"),
    [
        ('RNN<activations=["Relu", "LeakyRelu"], activation_alpha=[0.3],', 1, "y, h"),
        ("GRU<", 3, "y, h"),
        ("GRU<linear_before_reset=1, clip=0.7,", 3, "y, h"),
        ("LSTM<", 4, "y, h, c"),
        ("LSTM<input_forget=1,", 4, "y, h, c"),
    ],
)
def test_recurrent_layer_with_unequal_lengths(node, gates, outputs):
    model = build(
        "float[t, n, 3] x, int32[n] lengths, float[2, n, 5] first",
        f'{outputs} = {node} hidden_size=5, direction="bidirectional">(x, w, r, b, lengths, first)',
        outputs,
        w=noise(2, gates * 5, 3),
        r=noise(2, gates * 5, 5) / 3,
        b=noise(2, gates * 10),
    )
    assert_agrees(model, {"t": 6, "n": 3, "lengths": [6, 1, 4]}, {"t": 1, "n": 1, "lengths": [1]})


def test_pooling_of_regions_within_across_and_beyond_the_image():
    body = "y = MaxRoiPool<pooled_shape=[2, 3], spatial_scale=0.5>(x, regions)"
    regions = [[1, 1, 3, 13, 9], [0, -5, -3, 4, 30], [1, 40, 2, 50, 6], [0, 8, 8, 2, 2]]
    model = build("float[2, 3, h, w] x, float[r, 5] regions", body)
    assert_agrees(model, *({"h": h, "w": 9, "regions": regions} for h in (3, 8)))


def test_suppression_of_many_boxes():
    model = build(
        "float[2, n, 4] boxes, float[2, 3, n] scores",
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        most=[20],
        overlap=np.float32([0.3]),
        least=np.float32([-0.5]),
    )
    assert_agrees(model, {"n": 3}, {"n": 200})


def test_suppression_without_a_threshold_keeps_any_score():
    body = "y = NonMaxSuppression(boxes, scores, most)"
    model = build("float[1, n, 4] boxes, float[1, 1, n] scores", body, most=[20])
    boxes = [[[i, i, i + 1, i + 1] for i in range(3)]]
    assert_agrees(model, {"boxes": boxes, "scores": [[[-np.inf, 1, np.inf]]]})


@pytest.mark.parametrize("shape", [(1, 9, 4), (1, 7, 5)])
def test_suppression_needs_four_coordinates_for_each_score(shape):
    body = "y = NonMaxSuppression(boxes, scores, most)"
    model = build("float[1, n, c] boxes, float[1, 1, m] scores", body, most=[20])
    with pytest.raises(braze.Error, match="NonMaxSuppression"):
        braze.load(model.SerializeToString()).run(
            {"boxes": noise(*shape), "scores": noise(1, 1, 7)}
        )


def test_scatter_into_many_rows_keeps_the_order_of_its_updates():
    model = build("float[n, 19] x, int64[m, 1] i, float[m, 19] u", "y = ScatterND(x, i, u)")
    rows = np.arange(40) * 37 % 23 * 40 - 900
    x, updates = noise(1000, 19), noise(40, 19)
    compiled = braze.load(model.SerializeToString())
    [y] = compiled.run({"x": x, "i": rows[:, None], "u": updates})
    x[rows] = updates
    np.testing.assert_array_equal(y, x)
    with pytest.raises(braze.BadIndexError, match=r"ScatterND.*index -900 is out of range"):
        compiled.run({"x": x[:600], "i": rows[:, None], "u": updates})


def test_random_numbers_follow_the_seed_and_differ_by_node_and_trip():
    body = """y = RandomNormalLike<mean=3.0, scale=2.0>(x) z = RandomUniformLike(x)
        rows = Loop<body = b (int64 i, bool on) => (bool again, float[n] row) {
            again = Identity(on) row = RandomUniformLike(x) }>(two, "")"""
    model = braze.load(build("float[n] x", body, "y, z, rows", two=2).SerializeToString())
    feeds = {"x": np.zeros(200_000, np.float32)}
    feeds["random_seed"] = np.array(0)
    normal, uniform, rows = model.run(feeds)
    np.testing.assert_allclose([normal.mean(), normal.std()], [3, 2], atol=0.02)
    np.testing.assert_allclose(np.histogram(uniform, 10, (0, 1))[0], 20_000, rtol=0.03)
    other = model.run(feeds | {"random_seed": np.array(1)})[1]
    np.testing.assert_allclose(np.corrcoef([normal, uniform, other, *rows]), np.eye(5), atol=0.01)
    np.testing.assert_array_equal(model.run(feeds)[1], uniform)


def test_multinomial_draws_in_proportion():
    model = build("float[1, 4] x", "y = Multinomial<sample_size=40000>(x)")
    logits = np.float32([[np.log(2), -np.inf, np.log(5), 0]])
    [y] = braze.load(model.SerializeToString()).run({"x": logits, "random_seed": np.array(0)})
    np.testing.assert_allclose(np.bincount(y[0]), [10_000, 0, 25_000, 5000], rtol=0.04)
