# SPDX-License-Identifier: MIT
"""Each primitive's derivative against central differences, and the interface around them."""

import numpy as np
import pytest

import braze
from graphs import chain, text
from helpers import build, noise

SHAPE = "float64[3, 4]"
STEP = 1e-6
UNARY = "copy neg abs sqrt exp log tanh erf sin cos floor ceil round"
BINARY = "add sub mul div rem pow min max"
INDICES = "%i: int64[3, 4] = constant [0, 0, 2, -1, 1, 2, 2, 0, 1, 1, 1, -3]\n"
DISTINCT = "%i: int64[3, 4] = constant [0, 1, 2, 0, 1, 2, 0, 2, 2, 0, 1, 1]\n"
CORNER = "%w: float64[1, 1] = slice %v starts=[1, 1] steps=[1, 1]\n%s: float64[] = reshape %w\n"

CASES = {
    **{op: f"%y = {op} %x" for op in UNARY.split()},
    **{op: f"%y = {op} %x, %v" for op in BINARY.split()},
    **{
        f"reduce_{op}": f"%y: float64[3] = reduce %x combiner={op} axes=[1]"
        for op in ("add", "mul", "min", "max")
    },
    "product_with_a_zero": """%z = sub %x, %x
        %f: float64[3, 1] = slice %z starts=[0, 0] steps=[1, 1]
        %all: float64[3, 5] = concat %f, %v axis=1
        %y: float64[3] = reduce %all combiner=mul axes=[1]""",
    "select": "%c: bool[3, 4] = lt %x, %v\n%e = exp %v\n%y = select %c, %x, %e",
    "broadcast": """%r: float64[3, 1, 4] = reshape %x
        %y: float64[2, 3, 5, 4] = broadcast %r axes=[1, 2, 3]""",
    "transpose": """%r: float64[3, 2, 2] = reshape %x
        %y: float64[2, 3, 2] = transpose %r axes=[2, 0, 1]""",
    "slice": "%y: float64[2, 2] = slice %x starts=[2, 1] steps=[-2, 2]",
    "window": "%y: float64[3, 2, 3] = window %x axes=[0, 1, 1] steps=[1, 1, 1]",
    "pad": CORNER + "%y: float64[5, 4] = pad %x, %s starts=[1, -1]",
    "concat": "%y: float64[3, 12] = concat %x, %v, %x axis=1",
    "gather": INDICES + "%y = gather %x, %i axes=[*, 1]",
    "short_gather": "%i: int64[2] = constant [3, 3]\n%y: float64[2] = gather %x, %i axes=[0, *]",
    "scatter_add": INDICES + "%y = scatter %x, %v, %i axes=[*, 1] combiner=add",
    "scatter_copy": DISTINCT + "%y = scatter %x, %v, %i axes=[*, 1] combiner=copy",
    "scan": "%y = scan %x axis=1 combiner=add",
    "contract": "%t: float64[4, 3] = transpose %v axes=[1, 0]\n%y: float64[3, 3] = contract %x, %t",
    "batched_contract": """%a: float64[2, 3, 1, 2] = reshape %x
        %b: float64[2, 2, 3] = reshape %v
        %y: float64[2, 3, 1, 3] = contract %a, %b""",
    "region": chain("x", "a", 7) + "\n%y = mul %a, %v",
    "write": "%a = exp %x\n%top: float64[1, 4] = slice %a starts=[0, 0] steps=[1, 1]\n"
    "%row: float64[1, 4] = slice %v starts=[2, 0] steps=[1, 1]\n"
    "%w: float64[1, 4] = write %top, %row\n%y = sin %a",
    "if": CORNER
    + """%t: float64[] = reduce %x combiner=min axes=[0, 1]
        %c: bool[] = lt %t, %s
        %y = if %c {
            %a = mul %x, %v
            yield %a
        } else {
            yield %v
        }""",
    "unrolled_loop": """%trips: int64[] = constant [3]
        %yes: bool[] = constant [true]
        %y = loop %trips, %yes, %x { %i: int64[], %a: float64[3, 4]
            %b = mul %a, %v
            yield %yes, %b
        }""",
}


def load(lines):
    return braze.load(text(f"input v: {SHAPE}\n{lines}\noutput y = %y", SHAPE))


@pytest.mark.parametrize("name", CASES)
def test_against_differences(name):
    rng = np.random.default_rng(1)
    inputs = {key: rng.uniform(0.1, 3, (3, 4)) for key in "xv"}
    model = load(CASES[name])
    seed = rng.standard_normal(model.outputs[0].shape)
    gradients = braze.grad(model, inputs).run({**inputs, "grad_y": seed})
    for key, gradient in zip(inputs, gradients, strict=True):
        expected = np.zeros((3, 4))
        for index in np.ndindex(3, 4):
            nudge = np.zeros((3, 4))
            nudge[index] = STEP
            up, down = (model.run({**inputs, key: inputs[key] + d})[0] for d in (nudge, -nudge))
            expected[index] = ((up - down) * seed).sum() / (2 * STEP)
        np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-7)


def test_a_region_is_computed_again_instead_of_kept():
    """Four blocks of GPT-2's feed-forward network, with its GELU in one region each."""
    body = " ".join(
        f"""n{i} = LayerNormalization(x{i}, gain) h{i} = MatMul(n{i}, up)
        a{i} = Gelu<approximate="tanh">(h{i})
        d{i} = MatMul(a{i}, down) x{i + 1} = Add(x{i}, d{i})"""
        for i in range(4)
    )
    shapes = {"x0": (512, 64), "gain": (64,), "up": (64, 256), "down": (256, 64)}
    inputs = ", ".join(f"float{list(shape)} {name}" for name, shape in shapes.items())
    model = braze.load(build(inputs, body, "x4").SerializeToString())
    feeds = {name: noise(*shape) / 8 for name, shape in shapes.items()}
    feeds["grad_x4"] = feeds["x0"]
    regions, no_regions = (braze.grad(model, "up", fusion=f) for f in ("full", "region=1000"))
    assert regions.plan(feeds).workspace_bytes < 0.6 * no_regions.plan(feeds).workspace_bytes
    np.testing.assert_allclose(regions.run(feeds), no_regions.run(feeds), rtol=1e-4, atol=1e-5)


def test_kinks():
    graph = text("""
        input v: float32[n]
        %scalar: float32[] = constant [0]
        %zero = broadcast %scalar axes=[]
        %relu = max %x, %zero
        %size = abs %x
        %both = min %x, %v
        %some = add %relu, %size
        %y = add %some, %both
        output y = %y""")
    zero, one = np.zeros(1, np.float32), np.ones(1, np.float32)
    gradients = braze.grad(braze.load(graph), ["x", "v"]).run({"x": zero, "v": zero, "grad_y": one})
    assert [g.item() for g in gradients] == [0.5, 0.5]


def test_a_scalar_loss_needs_no_seed_and_the_model_may_go():
    weights = np.arange(100, dtype=np.float32)
    graph = text(
        f"""%w = constant {weights.tolist()}
        %p = mul %x, %w
        %loss: float32[] = reduce %p combiner=add axes=[0]
        %count: int32[] = cast %loss
        output loss = %loss
        output count = %count""",
        "float32[100]",
    )
    gradient = braze.grad(braze.load(graph), "x")
    assert [(p.name, p.optional) for p in gradient.inputs] == [("x", False), ("grad_loss", True)]
    assert [p.name for p in gradient.outputs] == ["grad_x"]
    np.testing.assert_array_equal(gradient.run({"x": weights})[0], weights)


def test_a_seed_must_have_its_outputs_shape():
    gradient = braze.grad(
        braze.load(text("%y: float32[2*n] = concat %x, %x axis=0\noutput y = %y")), "x"
    )
    x = np.ones(3, np.float32)
    assert gradient.run({"x": x, "grad_y": np.arange(6, dtype=np.float32)})[0].tolist() == [3, 5, 7]
    with pytest.raises(braze.ArgumentError, match=r"is 5, but node grad_y needs 2\*n, which is 6"):
        gradient.run({"x": x, "grad_y": np.ones(5, np.float32)})


@pytest.mark.parametrize(
    ("wrt", "message"),
    [
        ("w", "no input called w"),
        ("go", "go is bool, and only floats have gradients"),
        ([], "at least one input"),
        ("x", "node search: braze has no gradient for a loop that is not unrolled"),
    ],
)
def test_refusals(wrt, message):
    graph = text("""
        input go: bool[]
        %trips: int64[] = sizes [n]
        %y = loop %trips, %go, %x { %i: int64[], %a: float32[n]
            %b = sin %a
            yield %go, %b
        } from "search"
        output y = %y""")
    with pytest.raises(braze.Error, match=message):
        braze.grad(braze.load(graph), wrt)
