# SPDX-License-Identifier: MIT
"""`braze.ort` beside ONNX Runtime, and under programs that import that."""

import subprocess
import sys
import textwrap

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
import braze.ort
from helpers import assert_same, build, noise


@pytest.fixture
def path(tmp_path):
    inputs = "float[batch, 3] x, int32[?] k, seq(double[2]) s, float[3] w"
    outputs = "float[batch, 3] y, int32[?] z, int64 n, float[batch, 3] y"
    model = build(inputs, "y = Mul(x, w) z = Neg(k) n = SequenceLength(s)", outputs, w=noise(3))
    model.producer_name, model.model_version, model.doc_string = "a tool", 7, "two\nlines"
    onnx.helper.set_model_props(model, {"character": "a\n\u4e2d\n", "version": "own"})
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


FEED = {"x": noise(2, 3), "k": [1, 2], "s": [np.zeros(2)]}


def test_it_describes_and_runs_a_model_as_onnx_runtime_does(path):
    theirs = onnxruntime.InferenceSession(path)
    for source in (path, str(path), path.read_bytes()):
        ours = braze.ort.InferenceSession(source, providers=["CPUExecutionProvider"])
        for names in (None, [], ["z"], ["n", "y"]):
            assert_same(ours.run(names, FEED), theirs.run(names, FEED), 0, 0)
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        expected = [(arg.name, arg.type, arg.shape) for arg in getattr(theirs, getter)()]
        assert [(arg.name, arg.type, arg.shape) for arg in getattr(ours, getter)()] == expected
    for field, value in ours.get_modelmeta()._asdict().items():
        assert value == getattr(theirs.get_modelmeta(), field)
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_provider_options() == theirs.get_provider_options()
    assert (ours._providers, ours._provider_options) == (
        theirs._providers,
        theirs._provider_options,
    )


def test_an_application_may_fill_in_a_shape_that_it_has_read(path):
    session = braze.ort.InferenceSession(path)
    session.get_inputs()[0].shape[0] = 1
    assert str(session.get_inputs()[0]) == str(onnxruntime.InferenceSession(path).get_inputs()[0])


def test_none_is_no_input(path):
    feed = FEED | {"speaker": None, "w": None}
    expected = onnxruntime.InferenceSession(path).run(None, feed)
    assert_same(braze.ort.InferenceSession(path).run(None, feed), expected, 0, 0)


def test_a_list_is_never_truncated_to_fit(path):
    session = braze.ort.InferenceSession(path)
    for numbers in ([0.5], [2**31]):
        with pytest.raises(braze.ArgumentError, match="k: expected int32"):
            session.run(None, FEED | {"k": numbers})


@pytest.mark.parametrize("module", [braze.ort, onnxruntime])
def test_options_are_honoured_or_refused(path, module):
    options, run_options = module.SessionOptions(), module.RunOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = braze.ort.InferenceSession(path, options)
    assert session.run(["z"], FEED, run_options)[0].tolist() == [-1, -2]
    run_options.terminate = True
    with pytest.raises(braze.CancelledError):
        session.run(None, FEED, run_options)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(braze.UnsupportedError, match="set_denormal_as_zero"):
        braze.ort.InferenceSession(path, options)


def test_a_provider_that_is_absent_is_left_out_with_a_warning(path):
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider is not available"):
        session = braze.ort.InferenceSession(path, providers=["CoreMLExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.filterwarnings("error")
def test_asking_for_every_available_provider_gives_no_warning(path):
    session = braze.ort.InferenceSession(path, providers=onnxruntime.get_available_providers())
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_machine_code_is_no_model(path):
    braze.load(path).save(path.with_suffix(".bzp"))
    with pytest.raises(braze.ModelError, match="machine code"):
        braze.ort.InferenceSession(path.with_suffix(".bzp"))


def run_script(path, text, launcher=("-m", "braze.ort")):
    script = path.with_name("app.py")
    script.write_text("import sys, numpy as np\n" + textwrap.dedent(text))
    command = [sys.executable, *launcher, script, path, "--flag"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


APPLICATION = """
    from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    session = InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
    z = session.run(["z"], {"x": [[1, 2, 3]], "k": [4], "s": []})[0]
    print(z, session.braze_model.placement.on_gpu, sys.argv[2])
"""


def test_an_unchanged_program_runs_on_braze(path):
    done = run_script(path, APPLICATION)
    assert (done.stdout, done.stderr) == ("[-4] False --flag\n", "")


def test_it_needs_no_onnx_runtime(path):
    hide = "import sys, runpy; sys.modules['onnxruntime'] = None; "
    launcher = ("-c", hide + "runpy.run_module('braze.ort', run_name='__main__')")
    assert run_script(path, APPLICATION, launcher).stdout == "[-4] False --flag\n"
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run_script(path, APPLICATION + "    session.io_binding()", launcher)
    assert "braze's InferenceSession has no attribute 'io_binding'" in failure.value.stderr


@pytest.mark.parametrize(
    ("body", "setting", "use", "result", "reason"),
    [
        ("y = ai.onnx.ml.Binarizer(x)", "", "", "[1.]", "ai.onnx.ml.Binarizer"),
        ("y = Add(x, w)", "options.add_initializer('w', ten)", "", "[12.]", "add_initializer"),
        ("y = Add(x, w)", "", "session.io_binding()", "[3.]", "io_binding"),
    ],
)
def test_what_braze_lacks_goes_to_onnx_runtime(path, body, setting, use, result, reason):
    model = build("float[1] x", body, w=np.float32([1]))
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(model, path)
    done = run_script(
        path,
        f"""
        import onnxruntime as ort
        options, ten = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([10]))
        options.log_severity_level = 3
        {setting}
        session = ort.InferenceSession(sys.argv[1], options)
        {use}
        print(session.run(None, {{session.get_inputs()[0].name: np.float32([2])}})[0])
        """,
    )
    assert done.stdout == f"{result}\n"
    assert done.stderr.count("\n") == 1
    assert reason in done.stderr
