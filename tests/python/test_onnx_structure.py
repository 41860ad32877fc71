# SPDX-License-Identifier: MIT
"""What surrounds the operators: subgraphs, functions, sizes from data, and external weights."""

import os

import numpy as np
import onnx
import pytest

import braze
from helpers import LEVELS, assert_agrees, build, noise


def load(model, **options):
    return braze.load(model.SerializeToString(), **options)


def test_branches_with_different_sizes_and_shared_weights():
    body = """y = If<then_branch = a () => (float[] p) { p = MatMul(x, w) },
        else_branch = b () => (float[] q) {
            both = Concat<axis=0>(x, x) q = MatMul(both, w) }>(on)"""
    model = build("float[n, 4] x, bool[1] on", body, w=noise(4, 3))
    assert_agrees(model, {"n": 2, "on": [True]}, {"n": 3, "on": [False]}, levels=LEVELS)


def test_a_loop_that_grows_what_it_carries_and_ends_by_itself():
    body = """y, sums = Loop<body = b (int64 i, bool on, float[] all)
        => (bool again, float[] more, float sum) {
        more = Concat<axis=0>(all, x) sum = ReduceSum<keepdims=0>(more) again = Less(sum, limit)
    }>("", start, x)"""
    model = build("float[n] x, float limit, bool start", body, "y, sums")
    runs = [{"x": [1, 2], "limit": limit, "start": True} for limit in (0, 20)]
    assert_agrees(model, *runs, levels=LEVELS)


def test_a_branch_that_would_change_the_rank():
    body = """size = Shape<start=1>(x) alone = Equal(size, one)
        y = If<then_branch = a () => (p) { p = Squeeze(x, one) },
               else_branch = b () => (q) { q = Neg(x) }>(alone)"""
    model = load(build("float[2, n] x", body, one=[1]))
    np.testing.assert_array_equal(model.run({"x": noise(2, 3)})[0], -noise(2, 3))
    np.testing.assert_array_equal(model.run({"x": noise(2, 1)})[0], noise(2, 1)[:, 0], strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "y = Add(a, b)",
        "found = NonZero(a) y = Add(a, b)",
        "half = Slice(b, zero, end, zero, two) y = Add(a, half)",
    ],
    ids=["named", "in a stage", "computed"],
)
def test_a_size_that_turns_out_to_be_one_is_broadcast(body):
    outputs = "y, found" if "found" in body else "y"
    model = build("float[n, 3] a, float[m, 3] b", body, outputs, zero=[0], end=[2**62], two=[2])
    sizes = [(4, 1), (1, 5), (1, 1), (7, 1), (4, 2 if "half" in body else 4)]
    assert_agrees(model, *({"n": n, "m": m} for n, m in sizes))
    with pytest.raises(braze.ArgumentError, match="but node Add:y needs"):
        load(model).run({"a": noise(4, 3), "b": noise(5, 3)})


def test_a_size_of_one_that_cannot_be_broadcast():
    model = load(build("float[n, 3] a, float[m, 3] b", "y = Concat<axis=1>(a, b)"))
    with pytest.raises(braze.ArgumentError, match="m is 1, but node Concat:y needs n, which is 4"):
        model.run({"a": noise(4, 3), "b": noise(1, 3)})


def test_a_constant_size_keeps_the_aspect_ratio_of_any_input():
    body = 'y = Resize<keep_aspect_ratio_policy="not_larger", axes=[2, 3]>(x, , , sizes)'
    model = build("float[1, 2, h, w] x", body, sizes=[8, 8])
    assert_agrees(model, {"h": 4, "w": 16}, {"h": 6, "w": 3}, {"h": 4, "w": 16})


@pytest.mark.parametrize("name", ["?", "None", "-1"])
def test_sizes_without_a_real_name_may_differ(name):
    model = build("float[h, w] x", "y = Neg(x)")
    for size in model.graph.input[0].type.tensor_type.shape.dim:
        size.dim_param = name
    assert load(model).run({"x": noise(2, 5)})[0].shape == (2, 5)


def test_the_plainest_broken_guard_is_reported():
    body = """length = Shape(x) ids = Slice(table, zero, length)
        wide = Expand(ids, length) y = Add(x, wide)"""
    model = load(build("float[seq] x", body, table=noise(6), zero=[0]))
    with pytest.raises(braze.ArgumentError, match=r"^seq is 9, .* table, needs at most 6$"):
        model.run({"x": noise(9)})


def test_functions_nest_and_pass_attributes_on():
    functions = """
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope: float = 0.5> (a, low) => (b) {
            c = LeakyRelu<alpha: float = @slope>(a) b = Clip(c, low) }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <first> (a) => (b) { c = local.Leak<slope: float = @first>(a) b = local.Leak(c) }"""
    body = "y = local.Twice<first=0.25>(x) z = local.Leak(x, low)"
    model = build("float[3] x", body, "y, z", functions=functions, low=np.float32(-1))
    y, z = load(model).run({"x": np.float32([-8, -1, 2])})
    assert (y.tolist(), z.tolist()) == ([-1, -0.125, 2], [-1, -0.5, 2])


def test_a_function_that_calls_itself():
    functions = '<domain: "local", opset_import: ["local" : 1]> F (a) => (b) { b = local.F(a) }'
    with pytest.raises(braze.UnsupportedError, match="nested more than"):
        load(build("float[3] x", "y = local.F(x)", functions=functions))


@pytest.mark.parametrize(
    ("body", "lists"),
    [
        ("y = Reshape(x, p)", [[4, 6], [0, -1], [-1, 1]]),
        ("y = Expand(x, p)", [[1, 1], [3, 8]]),
        ("y = Tile(x, p)", [[2, 1], [0, 3]]),
        ("y = Slice(x, p, ends)", [[1, -3], [-9, 2**62]]),
        ("both = Concat<axis=0>(p, p) y = Pad(x, both)", [[1, 0], [-1, 2]]),
        ("a, y = Split<axis=1>(x, p)", [[3, 5], [8, 0]]),
    ],
)
def test_sizes_from_data_need_one_compilation(body, lists, tmp_path):
    model = build("float[3, 8] x, int64[2] p", body, ends=[2**63 - 1, -1])
    assert_agrees(model, *({"p": p} for p in lists))
    load(model).save(tmp_path / "one.bzp")


@pytest.mark.parametrize("specialised", [False, True])
@pytest.mark.parametrize(
    "body", ["v, y = TopK<axis=0>(table, k)", "c = ConstantOfShape(k) y = Add(c, table)"]
)
def test_a_size_from_data_is_held_to_a_constant_bound(body, specialised):
    model = load(build("int64[1] k, float[n] x", f"{body} z = Neg(x)", "y, z", table=noise(6)))
    feeds = {"k": np.array([6]), "x": noise(2)}
    assert model.run(feeds)[0].shape == (6,)
    if specialised:
        model.specialize()
    with pytest.raises(braze.ArgumentError, match="is 5000, but node"):
        model.run(feeds | {"k": np.array([5000])})


def test_axes_from_an_input_are_compiled_for_each_value(tmp_path):
    model = build("float[n, 3, 4] x, int64[k] axes", "y = ReduceSum<keepdims=0>(x, axes)")
    lists = [[a, b] for a in range(-3, 3) for b in range(-3, 3) if (a - b) % 3]
    assert_agrees(model, *({"n": 2, "axes": axes} for axes in [[1], *lists, [1]]), levels=["full"])
    with pytest.raises(braze.UnsupportedError, match="axes follows from input 'axes'"):
        load(model).save(tmp_path / "none.bzp")
    with pytest.raises(braze.ArgumentError, match=r"axes.*expected int64, got int32"):
        load(model).run({"x": noise(1, 3, 4), "axes": np.int32([1])})


def test_a_default_shape_can_be_overridden():
    model = load(build("float[6] x, int64[2] shape", "y = Reshape(x, shape)", shape=[2, 3]))
    assert model.inputs[1].optional
    assert model.run({"x": noise(6), "shape": np.array([6, 1])})[0].shape == (6, 1)
    assert model.run({"x": noise(6)})[0].shape == (2, 3)


def save_apart(path, location="weights.bin", **entries):
    """A model that adds the floats at `location` to its input."""
    model = build("float[3] x", "y = Add(x, w)")
    tensor = model.graph.initializer.add(name="w", dims=[3], data_type=onnx.TensorProto.FLOAT)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (entries | {"location": location}).items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


WEIGHTS = np.float32([1, 2, 3])


def assert_adds_weights(path):
    assert braze.load(path).run({"x": WEIGHTS})[0].tolist() == [2, 4, 6]


def test_external_data_beyond_four_gigabytes(tmp_path):
    offset = 2**32 + 5
    with open(tmp_path / "poids é.bin", "wb") as sparse:
        os.pwrite(sparse.fileno(), WEIGHTS.tobytes(), offset)
    path = save_apart(tmp_path / "m.onnx", "poids é.bin", offset=offset, length=12)
    assert_adds_weights(path)


def test_external_data_in_a_hub_cache(tmp_path):
    save_apart(tmp_path / "blobs/1")
    WEIGHTS.tofile(tmp_path / "blobs/2")
    (tmp_path / "snapshots/main").mkdir(parents=True)
    (tmp_path / "snapshots/main/m.onnx").symlink_to("../../blobs/1")
    (tmp_path / "snapshots/main/weights.bin").symlink_to("../../blobs/2")
    assert_adds_weights(tmp_path / "snapshots/main/m.onnx")


@pytest.mark.parametrize("location", ["../private.bin", "{}/private.bin", "link", "up/private.bin"])
def test_external_data_outside_the_folder(tmp_path, location):
    WEIGHTS.tofile(tmp_path / "private.bin")
    path = save_apart(tmp_path / "model/m.onnx", location.format(tmp_path))
    (tmp_path / "model/link").symlink_to("../private.bin")
    (tmp_path / "model/up").symlink_to("..")
    with pytest.raises(braze.ModelError, match=r"'w': .* outside the model's folder"):
        braze.load(path)


def test_external_data_that_is_missing_or_short(tmp_path):
    path = save_apart(tmp_path / "m.onnx", offset=4)
    with pytest.raises(braze.FileError, match=f"'w': cannot open {tmp_path}/weights.bin"):
        braze.load(path)
    WEIGHTS.tofile(tmp_path / "weights.bin")
    with pytest.raises(braze.ModelError, match=r"'w': .*12 bytes from offset 4 .* only 12"):
        braze.load(path)
    with pytest.raises(braze.FileError, match="must be loaded from a path"):
        braze.load(path.read_bytes())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Neg(y) y = Neg(a)", "'a' is made only later, by node 'Neg:a': the graph has a cycle"),
        ("y = Add(x, ghost)", "'ghost' is no input, initializer or earlier result"),
        ("y = Add(x, short)", "'short': the tensor has 12 bytes of data, but its shape needs 16"),
    ],
)
def test_a_broken_graph_is_refused_by_name(body, message):
    model = build("float[4] x", body, short=WEIGHTS)
    model.graph.initializer[0].dims[0] = 4
    with pytest.raises(braze.ModelError, match=message):
        load(model)


def test_a_subgraph_in_the_wrong_field_is_not_read():
    branches = "then_branch = t () => (a) { a = Nope(x) }, else_branch = e () => (b) { b = Neg(x) }"
    model = build("bool c, float[3] x", f"y = If<{branches}>(c)")
    attribute = model.graph.node[0].attribute[0]
    attribute.s = attribute.g.SerializeToString()
    attribute.ClearField("g")
    with pytest.raises(braze.ModelError, match="the subgraph has 0 outputs"):
        load(model)


def test_huge_pads_that_cancel():
    model = build("float[3] x", "y = Pad(x, pads)", pads=np.int64([1 - 2**63, 2**63 - 1]))
    with pytest.raises(braze.ModelError, match=f"pads cannot hold {1 - 2**63}"):
        load(model)
