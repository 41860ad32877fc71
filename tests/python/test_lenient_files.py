# SPDX-License-Identifier: MIT
"""Files that bend the specification, or that ONNX Runtime's tools wrote, and that it runs."""

import random

import numpy as np
import onnx
import pytest

import braze
from helpers import assert_agrees, assert_agrees_on, assert_same, build, noise

FOUND = "above = Greater(x, zero) found = NonZero(above)"
ZERO = np.float32(0)
DETECTIONS = [{"x": np.float32(x)} for x in ([1, -1, 2], [-1, 3, -1], [-1, -1], [4, 5], [7])]


@pytest.mark.parametrize("seed", range(4))
def test_nodes_come_in_any_order(seed):
    body = """a = Neg(x) b = Abs(a) c = Add(a, b)
        y = If<then_branch = yes () => (t) { u = Neg(c) t = Mul(u, b) },
               else_branch = no () => (e) { e = Identity(a) }>(flag)"""
    model = build("float[3] x, bool flag", body)
    nodes = random.Random(seed).sample(list(model.graph.node), 4)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    x = noise(3)
    outputs = braze.load(model.SerializeToString()).run({"x": x, "flag": True})
    assert_same(outputs, [(x - abs(x)) * abs(x)], 1e-6, 0)


def test_an_output_is_listed_twice():
    assert_agrees_on(build("float[3] x", "y = Neg(x)", "y, y"), {"x": noise(3)})


def test_axes_that_share_a_name_may_differ():
    model = build("float[d, d] x, float[d] v", "y = MatMul(x, v)")
    runs = [{"x": noise(m, k), "v": noise(k)} for m, k in ((3, 3), (2, 5), (4, 1), (3, 3))]
    with pytest.raises(braze.ArgumentError, match="d is 3 in x but 4 in v"):
        assert_agrees_on(model, *runs).run({"x": noise(3, 3), "v": noise(4)})


def test_an_input_without_a_shape_takes_any_rank():
    model = build("float[] x", "y = MatMul(x, w)", w=noise(3, 2))
    assert_agrees_on(model, *({"x": noise(*shape, 3)} for shape in ((), (4,), (2, 4), (5,))))


def test_a_scalar_may_be_fed_as_one_element():
    model = build("float[n] x, float rate", "y = Mul(x, rate)")
    ours = assert_agrees_on(
        model, *({"x": noise(4), "rate": noise(*s)} for s in ((1,), (), (1, 1)))
    )
    with pytest.raises(braze.ArgumentError, match=r"rate: expected shape \[\], got \[4\]"):
        ours.run({"x": noise(4), "rate": noise(4)})


def test_a_default_does_not_fix_its_inputs_shape():
    model = build("float[n, 2] x, float[n, 2] state", "y = Add(x, state)", state=noise(1, 2))
    assert_agrees_on(model, {"x": noise(3, 2)}, {"x": noise(3, 2), "state": -noise(3, 2)})


def test_a_squeeze_meets_any_number_of_detections():
    body = f"{FOUND} at = Squeeze(found) again = Squeeze(found) y = Gather(x, at)"
    assert_agrees_on(build("float[n] x", body, "y, again", zero=ZERO), *DETECTIONS)
    assert_agrees_on(build("float[n, 3, 1] x", "y = Squeeze(x)"), {"x": noise(0, 3, 1)})


@pytest.mark.parametrize(
    "condition",
    [
        "n = Size(found) none = Equal(n, nil)",
        "top = ReduceMax<keepdims = 0>(x) none = Less(top, zero)",
    ],
)
def test_data_chooses_between_branches_of_two_ranks(condition):
    body = f"""{FOUND} {condition}
        y = If<then_branch = yes () => (t) {{ t = Identity(zero) }},
               else_branch = no () => (e) {{ i = Gather<axis = 1>(found, nil) e = Gather(x, i) }}
            >(none)"""
    assert_agrees_on(build("float[k] x", body, zero=ZERO, nil=np.int64(0)), *DETECTIONS)


def test_a_running_sum_starts_as_a_scalar():
    body = """
        y, counts = Loop<body = trip (int64 i, bool go, float[] sum)
                => (bool again, next, int64 row) {
            again = Identity(go) next = Add(sum, x) row = Identity(i)
        }>(n, , zero)"""
    ours = braze.load(
        build("float[a] x, int64 n", body, "y, counts", zero=ZERO).SerializeToString()
    )
    for n in (3, 0, 1):
        expected = [n * noise(4) if n else ZERO, np.arange(n)]
        assert_same(ours.run({"x": noise(4), "n": n}), expected, 1e-6, 0)


@pytest.mark.parametrize("indices", [[0, 5], [[0, 0], [2, 1]]])
def test_a_sparse_initializer_is_dense(indices):
    def load(at):
        model = build("float[2, 3] x", "y = MatMul(x, w)")
        values = onnx.numpy_helper.from_array(np.float32([1, 2]), "w")
        sparse = onnx.helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(at), (3, 2))
        model.graph.sparse_initializer.append(sparse)
        return braze.load(model.SerializeToString())

    x = noise(2, 3)
    assert_same(load(np.int64(indices)).run({"x": x}), [x[:, ::2] * np.float32([1, 2])], 0, 0)
    with pytest.raises(braze.ModelError, match=r"initializer 'w'.*out of range"):
        load(np.int64(indices) + 1)


@pytest.mark.parametrize(
    "node",
    [
        'ms.FusedConv<activation = "Relu", pads = [1, 1, 1, 1]>(x, w, b, x)',
        'ms.FusedConv<activation = "Clip", activation_params = [-0.5, 1.0]>(x, w)',
        'ms.FusedConv<activation = "HardSigmoid", activation_params = [0.3, 0.4]>(x, w, b)',
        'ms.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.2, transB = 1>(m, m)',
        "ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)",
        "Affine<alpha = 2.0, beta = 1.0>(x)",
        "Crop<border = [1, 0, 2, 1]>(x)",
        "Crop<border = [1, 2, 0, 0], scale = [2, 3]>(x)",
        "ScaledTanh<alpha = 2.0, beta = 0.5>(x)",
        "ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)",
        "Scale<scale = 3.0>(x)",
        "DynamicSlice(x, one, three)",
    ],
)
def test_an_operator_of_the_tools_or_of_old_files(node):
    weights = {"w": noise(4, 4, 3, 3), "b": noise(4), "one": np.int64([1]), "three": np.int64([3])}
    model = build("float[n, 4, 5, 6] x, float[n, 4] m", f"y = {node}", opset=9, **weights)
    assert_agrees(model, {"n": 2})


GROUPS = """first = Transpose<perm = [0, 3, 1, 2]>(s)
    n = GroupNormalization<num_groups = 2>(first, b, c)
    gate = Sigmoid(n) swish = Mul(n, gate) y = Transpose<perm = [0, 2, 3, 1]>(swish)"""


@pytest.mark.parametrize(
    ("fused", "plain"),
    [
        ("y = ms.GroupNorm<groups = 2, activation = 1>(x, b, c)", f"s = Identity(x) {GROUPS}"),
        (
            "y = ms.SkipGroupNorm<groups = 2, activation = 1>(x, b, c, x, c)",
            f"s = Sum(x, x, c) {GROUPS}",
        ),
        ("y = ms.BiasAdd(t, b, t)", "y = Sum(t, b, t)"),
        (
            "y = ms.BiasSoftmax<axis = 2, is_inner_broadcast = 0>(t, b)",
            "s = Add(t, b) y = Softmax(s)",
        ),
        (
            "y = ms.BiasSplitGelu(t, b)",
            "s = Add(t, b) l, r = Split<axis = 2, num_outputs = 2>(s) g = Gelu(r) y = Mul(l, g)",
        ),
        (
            "y = ms.NhwcConv(x, w, b)",
            """f = Transpose<perm = [0, 3, 1, 2]>(x) k = Transpose<perm = [0, 3, 1, 2]>(w)
            z = Conv(f, k, b) y = Transpose<perm = [0, 2, 3, 1]>(z)""",
        ),
        (
            "y = ms.NhwcMaxPool<kernel_shape = [2, 2]>(x)",
            """f = Transpose<perm = [0, 3, 1, 2]>(x) z = MaxPool<kernel_shape = [2, 2]>(f)
            y = Transpose<perm = [0, 2, 3, 1]>(z)""",
        ),
    ],
)
def test_a_layer_that_onnx_runtime_has_only_for_gpus(fused, plain):
    feeds = {"x": noise(2, 5, 6, 4), "t": noise(2, 3, 4)}
    weights = {"b": noise(4), "c": -noise(4), "w": noise(4, 2, 3, 4)}
    inputs = "float[2, 5, 6, 4] x, float[2, 3, 4] t"
    expected = assert_agrees_on(build(inputs, plain, **weights), feeds).run(feeds)
    actual = braze.load(build(inputs, fused, **weights).SerializeToString()).run(feeds)
    assert_same(actual, expected, 1e-5, 1e-5)
