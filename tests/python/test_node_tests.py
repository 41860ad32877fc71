# SPDX-License-Identifier: MIT
"""The onnx package's node tests on numeric tensors, and on sequences and optionals of them.

They run through `braze.onnx_backend`.
"""

import re
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test.case.node import collect_testcases

import braze
import braze.onnx_backend
from helpers import assert_same

PLAIN = {*range(1, 8), *range(9, 14), onnx.TensorProto.BFLOAT16}

# The tests that are left. braze refuses these, with a message that says what it lacks.
REFUSED = {
    "adagrad|adam|(nesterov_)?momentum": "ai.onnx.preview.training",
    "ai_onnx_ml": "ai.onnx.ml",
    "flexattention(?!.*expanded)": "ai.onnx.preview.FlexAttention",
    "dequantizepacked": "DequantizePacked",
    "image_decoder": "ImageDecoder",
    "tfidfvectorizer": "TfIdfVectorizer",
    "not_[234]d": "opset 1 is not supported",
    "scan_sum": "from opset 9 on",
}

# And for these it gives other values, which are still within the distance beside the reason.
DIFFERENT = {
    "bernoulli|training_dropout(_default)?(_mask)?$": (np.inf, "expects NumPy's random numbers"),
    "attention_4d_causal_fp16_expanded": (5e-4, "one rounding of float16 in two elements"),
    "dft_inverse": (2e-6, "expects the rounding errors of float32 where the answer is 0"),
    "logsoftmax_small_log_probability(?!_float16).*expanded(_ver18)?$": (
        4e-4,
        "its nodes round this away",
    ),
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        np.inf,
        "counts what ceil_mode adds as padding; PyTorch and ONNX Runtime do not",
    ),
}


def element_type(proto):
    kind = proto.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return element_type(getattr(proto, kind).elem_type)
    return proto.tensor_type.elem_type


def plain_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        ports = [*case.model.graph.input, *case.model.graph.output]
        if all(element_type(port.type) in PLAIN for port in ports):
            yield case


CASES = list(plain_cases())


def listed(table, case):
    return next((v for name, v in table.items() if re.match(f"test_({name})", case.name)), None)


def data_of(case):
    def as_array(value):
        if value is None or isinstance(value, list):
            return value
        is_proto = isinstance(value, onnx.TensorProto)
        return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)

    return ([as_array(value) for value in side] for side in case.data_sets[0])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case):
    inputs, expected = data_of(case)
    if message := listed(REFUSED, case):
        with pytest.raises(braze.UnsupportedError, match=message):
            braze.onnx_backend.prepare(case.model)
        return
    outputs = braze.onnx_backend.prepare(case.model, threads=1).run(inputs)
    if not (exception := listed(DIFFERENT, case)):
        assert_same(outputs, expected, case.rtol, case.atol)
        return
    with pytest.raises(AssertionError):
        assert_same(outputs, expected, case.rtol, case.atol)
    for got, wanted in zip(outputs, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        assert np.abs(got.astype(float) - wanted).max() <= exception[0]


def onnxruntime_passes(case):
    inputs, expected = data_of(case)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    feeds = dict(zip((port.name for port in case.model.graph.input), inputs, strict=True))
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        assert_same(session.run(None, feeds), expected, case.rtol, case.atol)
    except Exception:  # its errors share no base class
        return False
    return True


def test_few_are_left():
    passed = sum(not listed(REFUSED | DIFFERENT, case) for case in CASES)
    assert passed >= 0.95 * len(CASES)
    assert passed >= sum(map(onnxruntime_passes, CASES))


def test_a_single_node_runs():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["difference"])
    outputs = braze.onnx_backend.run_node(node, [np.int32([5, 7]), np.int32(2)])
    assert outputs["difference"].tolist() == [3, 5]
    assert braze.onnx_backend.supports_device("CPU")
    assert not braze.onnx_backend.supports_device("TPU")
