# SPDX-License-Identifier: MIT
"""ONNX operators on symbolic sizes and hard values, against ONNX Runtime and NumPy."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import braze
from helpers import assert_agrees, assert_same, build

FIRST, LAST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def op(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs.split(), outputs.split(), **attributes)


def model_of(nodes, shape, opset=18, dtype=np.float32, **constants):
    """A model from the input x to the last node's outputs."""
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", element_type, shape)],
        [onnx.ValueInfoProto(name=name) for name in nodes[-1].output],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    return model.SerializeToString()


def assert_like_onnxruntime(model, shapes):
    """One compiled model must serve all the shapes."""
    ours = braze.load(model)
    theirs = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    for shape in shapes:
        feeds = {"x": random.standard_normal(shape, np.float32)}
        assert_same(ours.run(feeds), theirs.run(None, feeds), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("step", [1, 3, -1, -2])
@pytest.mark.parametrize("end", [FIRST, -4, 0, 5, 40])
@pytest.mark.parametrize("start", [-6, -1, 0, 2, LAST])
def test_slice_of_a_symbolic_axis(start, end, step):
    bounds = {"start": [start], "end": [end], "axis": [1], "step": [step]}
    model = model_of([op("Slice", "x start end axis step", "y")], [2, "n"], **bounds)
    assert_like_onnxruntime(model, [(2, n) for n in (0, 1, 2, 5, 6, 19, 45)])


def test_slice_bound_of_unknown_sign():
    nodes = [
        op("Shape", "x", "rows", end=1),
        op("Sub", "rows three", "start"),
        op("Slice", "x start end axis", "y"),
    ]
    model = model_of(nodes, ["m", "n"], three=[3], end=[LAST], axis=[1])
    assert_like_onnxruntime(model, [(m, n) for m in (1, 2, 3, 4, 9) for n in (1, 5)])


def test_exported_expand_and_causal_mask():
    nodes = [
        op("Shape", "x", "shape"),
        op("Gather", "shape one", "length"),
        op("Cast", "length", "limit", to=TensorProto.FLOAT),
        op("Range", "origin limit unit", "positions"),
        op("Unsqueeze", "length axis", "row"),
        op("Concat", "row open", "target", axis=0),
        op("Shape", "target", "rank"),
        op("ConstantOfShape", "rank", "ones", value=numpy_helper.from_array(np.array([1]))),
        op("Mul", "ones open", "opens"),
        op("Equal", "target opens", "is_open"),
        op("Where", "is_open ones target", "resolved"),
        op("Expand", "positions resolved", "square"),
        op("Trilu", "square", "mask", upper=0),
        op("MatMul", "x mask", "y"),
    ]
    scalars = {"one": 1, "origin": np.float32(0), "unit": np.float32(1)}
    model = model_of(nodes, ["batch", "seq"], axis=[0], open=[-1], **scalars)
    assert_like_onnxruntime(model, [(1, 1), (2, 3), (3, 4)])


def test_windows_by_division_and_remainder():
    nodes = [
        op("Shape", "x", "length", start=1),
        op("Neg", "length", "negated"),
        op("Mod", "negated four", "missing"),
        op("Concat", "zeros missing", "pads", axis=0),
        op("Pad", "x pads", "padded"),
        op("Reshape", "padded windows", "apart"),
        op("Tile", "apart repeats", "tiled"),
        op("Flatten", "tiled", "flat"),
        op("Split", "flat", "y z", axis=1, num_outputs=2),
    ]
    lists = {"four": [4], "zeros": [0, 0, 0], "windows": [0, -1, 4], "repeats": [1, 2, 3]}
    assert_like_onnxruntime(model_of(nodes, ["b", "n"], **lists), [(1, 1), (2, 4), (3, 11)])


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (9, op("Slice", "x", "y", starts=[1], ends=[-1], axes=[2])),
        (9, op("Pad", "x", "y", pads=[0, 1, -1, 0, 0, 2], value=1.5)),
        (9, op("Clip", "x", "y", min=-0.5)),
        (11, op("Softmax", "x", "y")),
        (11, op("LogSoftmax", "x", "y", axis=0)),
        (11, op("Split", "x", "y z", axis=1, split=[1, 2])),
        (11, op("Unsqueeze", "x", "y", axes=[-1, 1])),
        (11, op("ReduceSum", "x", "y", axes=[0, 2], keepdims=0)),
        (13, op("ReduceMean", "x", "y", axes=[-1])),
    ],
    ids=lambda value: getattr(value, "op_type", None),
)
def test_attributes_of_older_opsets(opset, node):
    assert_like_onnxruntime(model_of([node], ["b", 3, "n"], opset), [(1, 3, 2), (4, 3, 19)])


FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Tan": np.tan,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_composed_function_over_its_whole_range(name, dtype):
    limits = np.finfo(dtype)
    near_one = 1 + np.outer([-1, 1], np.geomspace(limits.eps, 0.5, 40)).ravel()
    spread = np.geomspace(limits.tiny * 4, limits.max / 2, 1000)
    magnitudes = np.concatenate([spread, near_one, np.linspace(0, 100, 801), [np.inf, np.nan]])
    x = np.concatenate([magnitudes, -magnitudes]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.longdouble)).astype(dtype)
    model = braze.load(model_of([op(name, "x", "y")], ["n"], 29, dtype))
    assert_same(model.run({"x": x}), [expected], rtol=8 * limits.eps, atol=limits.tiny)


def test_integer_power_is_exact():
    bases = np.array([3, -3, 7, 1, -1, -1, 2, 0])
    exponents = [39, 39, 0, -5, -5, 1000, -1, 4]
    model = model_of([op("Pow", "x exponents", "y")], [8], dtype=np.int64, exponents=exponents)
    [powers] = braze.load(model).run({"x": bases})
    assert powers.tolist() == [3**39, -(3**39), 1, 1, -1, 1, 0, 0]


def test_variance_does_not_cancel():
    offsets = np.array([2, -1, 0, 3, -4, 1, -3, 2], np.float32)
    model = model_of([op("LayerNormalization", "x scale", "y")], [8], scale=np.ones(8, np.float32))
    expected = offsets / np.sqrt(offsets.var() + np.float32(1e-5))
    assert_same(braze.load(model).run({"x": offsets + 60000}), [expected], rtol=1e-6, atol=0)


def test_arg_max_prefers_nan_and_then_the_first():
    x = np.zeros((3, 45), np.float32)
    x[1, [9, 17, 44]] = 2
    x[2, [3, 30]] = np.inf, np.nan
    model = braze.load(model_of([op("ArgMax", "x", "y", axis=1, keepdims=0)], [3, "n"]))
    assert model.run({"x": x})[0].tolist() == [0, 9, 30]
    with pytest.raises(braze.ArgumentError):
        model.run({"x": x[:, :0]})


def test_table_shorter_than_the_input():
    nodes = [
        op("Shape", "x", "length"),
        op("Slice", "table zero length", "positions"),
        op("Add", "x positions", "y"),
    ]
    model = model_of(nodes, ["seq"], table=np.arange(6, dtype=np.float32), zero=[0])
    assert_like_onnxruntime(model, [(0,), (2,), (6,)])
    with pytest.raises(braze.ArgumentError, match="seq"):
        braze.load(model).run({"x": np.zeros(7, np.float32)})


@pytest.mark.parametrize("transform", ["half_pixel", "asymmetric"])
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("scale", [0.6, 1.2])
def test_nearest_resize_by_a_scale_that_float32_rounds(transform, rounding, scale):
    modes = f'coordinate_transformation_mode="{transform}", nearest_mode="{rounding}"'
    model = build("float[1, n] x", f"y = Resize<{modes}>(x, , s)", s=np.float32([1, scale]))
    assert_agrees(model, {"n": 10}, {"n": 21}, tolerance=0)
