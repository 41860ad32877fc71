# SPDX-License-Identifier: MIT
"""Values that ONNX Runtime refuses fail the run, but idle lanes and padding do not."""

import numpy as np
import onnxruntime
import pytest

import braze
from division_checks import FUSED, assert_only_a_zero_divisor_fails
from helpers import CPUS, LEVELS, build, cli, noise, output_of

OPERATORS = {
    "Div": lambda a, b: (a - np.fmod(a, b)) // b,
    "Mod": np.mod,
    "Mod<fmod=1>": np.fmod,
}


def load(*parts, fusion="full", **constants):
    return braze.load(build(*parts, **constants).SerializeToString(), fusion=fusion)


def compiled_graph(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return output_of(cli("explain", path, "--emit", "graph"))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
def test_division_by_zero(operator, dtype):
    model = load(f"{dtype}[n] a, {dtype}[n] b", f"y = {operator}(a, b)")
    a, b = noise(37, dtype=dtype), np.arange(37, dtype=dtype)[::-1]
    with pytest.raises(braze.BadValueError, match=r"^node \w+:y: integer division by zero$"):
        model.run({"a": a, "b": b})
    np.testing.assert_array_equal(model.run({"a": a, "b": b + 1})[0], OPERATORS[operator](a, b + 1))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_lowest_integer_over_minus_one_wraps(dtype):
    lowest = np.full(3, np.iinfo(dtype).min, dtype)
    model = load(f"{dtype}[n] a, {dtype}[n] b", "y = Div(a, b) z = Mod(a, b)", "y, z")
    y, z = model.run({"a": lowest, "b": np.full(3, -1, dtype)})
    assert (y.tolist(), z.tolist()) == (lowest.tolist(), [0] * 3)


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.parametrize("device", CPUS)
def test_division_inside_other_kernels(name, device):
    assert_only_a_zero_divisor_fails(name, device)


@pytest.mark.parametrize("divisor", [np.int32(0), np.int32([3, 0])])
@pytest.mark.parametrize("level", LEVELS)
def test_a_constant_zero_fails_only_the_branch_that_runs(divisor, level):
    branches = (
        "then_branch = t () => (q) { q = Div(a, b) }, else_branch = e () => (r) { r = Neg(a) }"
    )
    model = load("bool c", f"y = If<{branches}>(c)", fusion=level, a=np.int32([5, 6]), b=divisor)
    with pytest.raises(braze.BadValueError, match="Div:q: integer division by zero"):
        model.run({"c": np.array(True)})
    assert model.run({"c": np.array(False)})[0].tolist() == [-5, -6]


@pytest.mark.parametrize("divisor", [np.int32(7), np.int32([3, -2])])
def test_a_constant_divisor_needs_no_check(divisor, tmp_path):
    graph = compiled_graph(build("int32[n, 2] a", "y = Div(a, b)", b=divisor), tmp_path)
    assert "= div " in graph
    assert "check" not in graph


@pytest.mark.parametrize("cast", [6, 7])
def test_a_size_as_the_divisor_stays_a_size(cast, tmp_path):
    body = f"""s = Shape(a) t = Shape(b) u = Cast<to={cast}>(s) v = Cast<to={cast}>(t)
        q = Div(u, v) r = Cast<to=7>(q) y = ConstantOfShape(r)"""
    graph = compiled_graph(build("float[n] a, float[m] b", body), tmp_path)
    assert 'guard 1 <= m from "Div:q, whose divisor must not be zero"' in graph
    assert "float32[floor_div(n, m)]" in graph
    model = load("float[n] a, float[m] b", body)
    with pytest.raises(braze.BadValueError, match="Div:q: integer division by zero"):
        model.run({"a": noise(7), "b": noise(0)})
    assert model.run({"a": noise(7), "b": noise(2)})[0].shape == (3,)


def test_the_div_primitive_still_gives_zero():
    graph = b"braze-graph 1\ninput x: int32[n]\n%y: int32[n] = div %x, %x\noutput y = %y\n"
    assert braze.load(graph).run({"x": np.int32([4, 0])})[0].tolist() == [1, 0]


X = {"x": noise(2, 1, 4, 4)}
ROTARY = {"x": noise(1, 1, 2, 4), "c": noise(5, 2)}
RECURRENT = {"x": noise(4, 2, 3), "w": noise(1, 8, 3), "r": noise(1, 8, 2)}
EMBEDDING = {"w": noise(5, 4), "g": noise(4)}

# Each has the node, its constants, a good value of its input v, and then bad ones.
REFUSALS = [
    ("Range(a, a, v)", {"a": np.int64(3)}, np.int64(1), 0),
    ("Range(a, b, v)", {"a": np.float32(3), "b": np.float32(0)}, np.float32(-1), 0),
    ("OneHot(a, v, b)", {"a": np.int64([1]), "b": noise(2)}, np.int64(3), 0),
    ("ReverseSequence(x, v)", {"x": noise(4, 2)}, np.int64([4, 0]), [-1, 2], [1, 5]),
    ("LSTM<hidden_size=2>(x, w, r, , v)", RECURRENT, np.int32([4, 1]), [-1, 2], [1, 5]),
    ("MaxUnpool<kernel_shape=[2]>(x, v)", {"x": noise(1, 1, 1)}, np.int64([[[1]]]), [[[-1]]]),
    ("RoiAlign(x, r, v)", X | {"r": np.float32([[0, 0, 2, 2]])}, np.int64([1]), [-1]),
    ("MaxRoiPool<pooled_shape=[1, 1]>(x, v)", X, np.float32([[1, 0, 0, 2, 2]]), [[-1, 0, 0, 2, 2]]),
    ("RotaryEmbedding(x, c, c, v)", ROTARY, np.int64([[0, 4]]), [[0, -1]]),
    ("ms.RotaryEmbedding(x, v, c, c)", ROTARY, np.int64([3]), [-1]),
    ("ms.EmbedLayerNormalization(v, , w, w, , g, g)", EMBEDDING, np.int32([[4]]), [[-1]]),
    ("TensorScatter(x, u, v)", {"x": noise(1, 4, 2), "u": noise(1, 1, 2)}, np.int64([3]), [-1]),
    ("Attention(x, x, x, , , , v)", X, np.int64([4, 1]), [-1, 1], [1, 5]),
    ("Dropout(x, v, t)", X | {"t": np.True_}, np.float32(0), -0.5, 1),
    (
        "NonMaxSuppression(b, s, n, v)",
        {"b": np.float32([[[0, 0, 1, 1]] * 2]), "s": np.float32([[[1, 2]]]), "n": np.int64([2])},
        np.float32([0.5]),
        [1.5],
    ),
]


@pytest.mark.parametrize("case", REFUSALS, ids=lambda case: case[0])
def test_what_onnx_runtime_refuses(case):
    node, constants, good, *bad = case
    port = f"{good.dtype.name.replace('float32', 'float')}{list(good.shape) or ''} v"
    outputs = "y, lengths" if "EmbedLayer" in node else "y"
    model = build(port, f"{outputs} = {node}", opset=21 if "Roi" in node else 24, **constants)
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    ours = braze.load(model.SerializeToString())
    for value in bad:
        feeds = {"v": np.asarray(value, good.dtype)}
        with pytest.raises(Exception, match="Non-zero status code"):
            theirs.run(None, feeds)
        with pytest.raises(braze.Error, match=r"node \w+:y"):
            ours.run(feeds)
    feeds = {"v": np.asarray(good)}
    np.testing.assert_allclose(ours.run(feeds)[0], theirs.run(None, feeds)[0], 1e-4, 1e-5)
