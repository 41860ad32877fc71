# SPDX-License-Identifier: MIT
"""Runs that compute only some outputs, or write to the caller's memory."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import braze
from helpers import LEVELS, assert_same, build, identity, noise

NAMES = ("y", "z", "picked")
STRAIGHT = "y = Exp(x) z = ReduceSum(y, axis) picked = Gather(x, i)"
BRANCHED = """m = ReduceMax<keepdims=0>(x) c = Cast<to=9>(m) e = Exp(x) z = ReduceSum(e, axis)
    y = If<then_branch = a () => (p) { p = Sin(e) }, else_branch = b () => (q) { q = Cos(x) }>(c)
    picked = If<then_branch = f () => (r) { r = Gather(x, i) },
                else_branch = g () => (s) { s = Gather(e, i) }>(c)"""
FEEDS = {"x": noise(5, 3), "i": np.int64([4, 0])}


def load(body, **options):
    model = build("float[n, 3] x, int64[k] i", body, ", ".join(NAMES), axis=[1])
    return braze.load(model.SerializeToString(), **options)


@pytest.fixture(params=[STRAIGHT, BRANCHED], ids=["straight", "branched"])
def body(request):
    return request.param


@pytest.mark.parametrize("level", LEVELS)
def test_any_choice_of_outputs_in_any_order(body, level):
    model = load(body, fusion=level)
    whole = dict(zip(NAMES, model.run(FEEDS), strict=True))
    for count in range(len(NAMES) + 1):
        for names in itertools.permutations(NAMES, count):
            assert_same(model.run(FEEDS, names), [whole[name] for name in names], 0, 0)
            out = {name: np.zeros_like(whole[name]) for name in names[::2]}
            results = model.run(FEEDS, names, out=out)
            assert_same(results, [whole[name] for name in names], 0, 0)
            assert all(results[names.index(name)] is out[name] for name in out)


def test_an_unwanted_output_is_not_computed(body):
    model, feeds = load(body), FEEDS | {"i": np.int64([7])}
    assert_same(model.run(feeds, ["z"]), model.run(FEEDS, ["z"]), 0, 0)
    with pytest.raises(braze.BadIndexError):
        model.run(feeds, ["picked"])


@pytest.mark.parametrize(
    "unwanted",
    [
        "picked = If<then_branch = a () => (p) { p = Neg(x) },"
        " else_branch = b () => (q) { q = Cos(x) }>(c)",
        "picked = Loop<body = turn (t, on, v) => (again, w) { again = Identity(on) w = Sin(v) }>"
        "(, c, x)",
    ],
    ids=["branch", "endless loop"],
)
def test_control_flow_for_an_unwanted_output_does_not_run(unwanted):
    condition = "g = Gather(x, i) m = ReduceMax<keepdims=0>(g) c = Cast<to=9>(m)"
    model = load(f"y = Neg(x) z = Exp(x) {condition} {unwanted}")
    for index in (0, 7):
        assert_same(model.run(FEEDS | {"i": np.int64([index])}, ["y"]), [-FEEDS["x"]], 0, 0)


def test_a_written_input_is_written_whatever_is_wanted():
    graph = b"""braze-graph 1
input x: float32[n]
%y: float32[n] = neg %x
%z: float32[n] = exp %x
%w: float32[n] = write %x, %y
output z = %z
"""
    x = np.float32([1, 2])
    assert (braze.load(graph).run({"x": x}, []), x.tolist()) == ([], [-1, -2])


def read_only(array):
    array.flags.writeable = False
    return array


WRONG = {
    "z: expected shape .5, 1., got .4, 1.": lambda y: np.zeros((4, 1), np.float32),
    "z: expected shape .5, 1., got .5.": lambda y: np.zeros(5, np.float32),
    "z: expected float32, got float64": lambda y: np.zeros((5, 1)),
    "z: the model writes to it, so it must be a dense": lambda y: noise(5, 2)[:, :1],
    "z: .* dense, writable": lambda y: read_only(noise(5, 1)),
    "[yz]: the model writes to it, and it shares memory with [yz]": lambda y: y.reshape(15, 1)[10:],
    "z: .* shares memory with x": lambda y: FEEDS["x"].reshape(15, 1)[2:7],
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_array_is_refused_before_any_is_written(body, message):
    y = np.zeros((5, 3), np.float32)
    with pytest.raises(braze.ArgumentError, match=message):
        load(body).run(FEEDS, out={"y": y, "z": WRONG[message](y)})
    assert not y.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["w"]}, "no output called w"),
        ({"outputs": ["y", "y"]}, "y: asked for twice"),
        ({"out": {"w": noise(1)}}, "w: it is in `out`"),
        ({"outputs": ["y"], "out": {"z": noise(5, 1)}}, "z: it is in `out`"),
        ({"workspace": FEEDS["x"]}, "the workspace: .* shares memory with x"),
    ],
)
def test_a_wrong_name(options, message):
    with pytest.raises(braze.ArgumentError, match=message):
        load(STRAIGHT).run(FEEDS, **options)


def test_a_size_from_data_is_checked_before_anything_is_written():
    source = build("float[n] x", "y = Neg(x) at = NonZero(x)", "y, at")
    model, feeds = braze.load(source.SerializeToString()), {"x": np.float32([0, 3, 4])}
    assert [output.shape for output in model.plan(feeds).outputs] == [(3,), (1, -1)]
    y, at = np.zeros(3, np.float32), np.zeros((1, 2), np.int64)
    with pytest.raises(braze.ArgumentError, match=r"at: expected shape .1, 2., got .1, 3."):
        model.run(feeds, out={"y": y, "at": np.zeros((1, 3), np.int64)})
    assert not y.any()
    model.run(feeds, out={"y": y, "at": at})
    assert (y.tolist(), at.tolist()) == ([0, -3, -4], [[1, 2]])


@pytest.mark.parametrize("dtype", [np.int8, np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("count", [0, 1, 7_000_001])
def test_an_array_needs_no_alignment(dtype, count):
    x = (np.arange(count) % 100).astype(dtype)
    memory = np.zeros(x.nbytes + 2, np.uint8)
    y = memory[1:-1].view(dtype)
    braze.load(identity(np.dtype(dtype).name, "n")).run({"x": x}, out={"y": y})
    assert (y.tobytes(), memory[0], memory[-1]) == (x.tobytes(), 0, 0)


def test_a_run_uses_a_workspace_that_is_large_enough():
    w = noise(64, 64)
    source = build("float[n, 64] x", "a = MatMul(x, w) y = MatMul(a, w)", w=w)
    model, feeds = braze.load(source.SerializeToString(), "cpu"), {"x": noise(50, 64)}
    outputs, needed = model.plan(feeds)
    assert (outputs, model.shapes()) == ([("y", "float32", (50, 64))], [])
    for size, is_used in ((needed, True), (feeds["x"].nbytes - 1, False)):
        memory = np.zeros(size + 2, np.uint8)
        assert_same(model.run(feeds, workspace=memory[1:-1]), model.run(feeds), 0, 0)
        assert (memory.any(), memory[0], memory[-1]) == (is_used, 0, 0)


def test_a_request_reaches_a_variant():
    source = build("float[2, 3] x, int64[1] axes", "y = ReduceSum(x, axes) z = Neg(x)", "y, z")
    model, x = braze.load(source.SerializeToString()), noise(2, 3)
    for axis in (0, 1):
        feeds, wanted = {"x": x, "axes": np.int64([axis])}, x.sum(axis, keepdims=True)
        assert model.plan(feeds, ["y"]).outputs == [("y", "float32", wanted.shape)]
        assert_same(model.run(feeds, ["y"], out={"y": wanted * 0}), [wanted], 1e-6, 1e-6)
