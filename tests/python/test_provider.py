# SPDX-License-Identifier: MIT
"""BrazeExecutionProvider, under PyPI's ONNX Runtime from Python and conda-forge's from C."""

import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
import braze.ort
from helpers import BUILD, ROOT, assert_same, execute, noise, output_of, reference, tokens
from helpers import build as build_model
from provider_example import as_matrices, session_from_c

NAME = "BrazeExecutionProvider"
MOOD = ROOT / "examples/provider/mood.onnxtxt"

pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/libbraze-ort.so").exists(),
    reason="braze was built without ONNX Runtime's headers",
)


@pytest.fixture(scope="module", autouse=True)
def registered():
    onnxruntime.register_execution_provider_library("braze", braze.ort.library_path())


def build(*arguments, **keywords):
    model = build_model(*arguments, **keywords)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model


def open_session(model, entries=None, **settings):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    options.add_provider_for_devices(devices, settings)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def partitions(session):
    """The operators of each of braze's partitions."""
    return sorted(
        sorted(node.op_type for node in part.get_nodes())
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == NAME
    )


def assert_takes(expected, model, *feeds):
    """braze has these partitions, and the results are those of ONNX Runtime alone."""
    session = open_session(model)
    assert partitions(session) == sorted(sorted(part.split()) for part in expected)
    alone = onnxruntime.InferenceSession(model.SerializeToString())
    for feed in feeds:
        for got, wanted in zip(session.run(None, feed), alone.run(None, feed), strict=True):
            if isinstance(wanted, np.ndarray) and wanted.dtype == object:
                assert got.tolist() == wanted.tolist()
            else:
                assert_same([got], [wanted], 1e-5, 1e-5)


def test_an_encoder_is_one_partition_for_all_sizes_and_threads(encoder):
    session = open_session(encoder, {"session.disable_cpu_ep_fallback": "1"})
    assert len(partitions(session)) == 1
    feeds = [tokens(1 + i % 3, 1 + i) for i in range(8)]
    wanted = [reference(encoder, feed) for feed in feeds]
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda feed: session.run(None, feed)[0], feeds * 10))
    assert_same(got, wanted * 10, 1e-4, 1e-4)


def test_it_can_be_asked_for_by_name(encoder):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    with pytest.raises(Exception, match="there is no option speed"):
        onnxruntime.InferenceSession(
            encoder, providers=[(NAME, {"speed": "11"})], enable_fallback=False
        )
    session = onnxruntime.InferenceSession(encoder, options, providers=[(NAME, {"threads": "1"})])
    assert len(partitions(session)) == 1
    assert_same(session.run(None, tokens(2, 5)), [reference(encoder, tokens(2, 5))], 1e-4, 1e-4)


def test_strings_and_the_ml_domain_stay_with_onnx_runtime():
    words = np.array([["good", "film", "?"], ["dull", "dull", "film"]], object)
    model = onnx.parser.parse_model(MOOD.read_text())
    assert_takes(["Gather ReduceSum MatMul ArgMax"], model, {"words": words})


def test_an_operator_that_braze_has_is_left_for_its_types():
    model = build(
        "string[n] a, float[n] x",
        "b = Concat<axis=0>(a, a) same = Equal(a, word) f = Cast<to=1>(same) y = Mul(f, x)",
        "y, b",
        word=np.array("it", object),
    )
    assert_takes(["Cast Mul"], model, {"a": np.array(["it", "is"], object), "x": noise(2)})


def test_there_are_only_as_many_partitions_as_the_worst_path_needs():
    body = """a = Exp(x) b = ai.onnx.ml.Binarizer<threshold=1.0>(a) c = Sin(b)
              d = Cos(x) e = ai.onnx.ml.Binarizer(d) f = Tanh(x) y = Sum(c, e, f)"""
    assert_takes(["Exp Cos Tanh", "Sin Sum"], build("float[n] x", body), {"x": noise(9)})


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_with_nodes_that_braze_lacks(seed):
    rng = np.random.default_rng(seed)
    steps = [
        "{y} = Sub({a}, {b})",
        "{y} = Sin({a})",
        "{y} = ai.onnx.ml.Scaler<offset=[0.5], scale=[-0.5]>({a})",
        "s{y} = SequenceConstruct({a}, {b}) {y} = SequenceAt(s{y}, one)",
        "s{y} = SequenceConstruct({a}, {b}) e{y} = SequenceAt(s{y}, one)"
        " t{y} = ai.onnx.ml.Scaler<offset=[0.0], scale=[0.5]>(e{y})"
        " u{y} = SequenceInsert(s{y}, t{y}, one) {y} = SequenceAt(u{y}, one)",
        "w{y} = DequantizeLinear(q, s) {y} = Add({a}, w{y})",
    ]
    names, body = ["x"], ""
    for number in range(20):
        a, b = rng.choice(names[-5:], 2)
        names.append(f"v{number}")
        body += f" {rng.choice(steps).format(y=names[-1], a=a, b=b)}"
    constants = {"one": np.array(1), "q": noise(4, dtype=np.int8), "s": np.float32(0.01)}
    model = build("float[n, 4] x", f"{body} y = Sum({', '.join(names)})", **constants)
    session, feed = open_session(model), {"x": noise(3, 4)}
    parts = session.get_provider_graph_assignment_info()
    left = {node.op_type for part in parts if part.ep_name != NAME for node in part.get_nodes()}
    assert left <= {"Scaler", "SequenceConstruct", "SequenceAt", "SequenceInsert"}
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    assert_same(session.run(None, feed), wanted, 1e-4, 1e-4)


def test_weights_are_dequantised_in_the_partition_that_reads_them():
    body = "w = DequantizeLinear(q, s) a = Exp(x) b = ai.onnx.ml.Binarizer<threshold=1.0>(a)"
    model = build(
        "float[n, 64] x", f"{body} y = Mul(b, w)", q=noise(64, dtype=np.int8), s=np.float32(0.5)
    )
    assert_takes(["Exp", "DequantizeLinear Mul"], model, {"x": noise(3, 64)})


def test_a_node_whose_code_would_wait_for_a_run_is_left():
    body = "a = Exp(x) b = ReduceSum(a, axes) y = Sin(b) z = Cos(a)"
    feeds = [{"x": noise(2, 3), "axes": np.array([axis])} for axis in (0, 1)]
    session = open_session(build("float[n, m] x, int64[1] axes", body, "y, z"))
    assert ["Cos", "Exp"] in partitions(session)
    assert not any("ReduceSum" in part for part in partitions(session))
    for axis, feed in enumerate(feeds):
        wanted = np.sin(np.exp(feed["x"]).sum(axis, keepdims=True))
        assert_same(session.run(["y"], feed), [wanted], 1e-5, 1e-5)


def test_an_input_of_unknown_rank():
    model = build("float[] x, float[n] w", "y = Exp(x) z = Sin(w)", "y, z")
    assert_takes(["Exp Sin"], model, *({"x": x, "w": noise(2)} for x in (noise(3), noise(2, 2))))


def test_a_node_is_left_if_knowing_the_rank_would_not_help():
    body = "a = ai.onnx.ml.Scaler<offset=[1.0], scale=[2.0]>(x) b = Exp(a) y = CumSum(b, axis)"
    model = build("float[n, m] x, int64 axis", body)
    assert_takes(["Exp"], model, {"x": noise(2, 3), "axis": np.array(1)})


def test_a_file_whose_batch_was_made_dynamic_only_at_its_input():
    model = build("float[n, 4] x", "a = ai.onnx.ml.Binarizer(x) y = Exp(a)")
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("a", 1, [1, 4]))
    assert_takes(["Exp"], model, {"x": noise(1, 4)}, {"x": noise(3, 4)})


def test_a_sequence_is_taken_only_if_it_stays_inside():
    body = "a = Exp(x) s = SequenceConstruct(a, x) y = ConcatFromSequence<axis=0>(s)"
    feed = {"x": noise(3)}
    assert_takes(["Exp SequenceConstruct ConcatFromSequence"], build("float[n] x", body), feed)
    assert_takes(["Exp"], build("float[n] x", body, "y, s"), feed)


def branches(first):
    return build(
        "bool c, float[n] x",
        f"""a = Exp(x)
            y = If(c) <then_branch = t () => (float[n] p) {{ b = Mul(a, k) p = {first}(b) }},
                       else_branch = e () => (float[n] q) <float own = {{3}}>
                           {{ q = Sub(x, own) }}>""",
        k=np.float32(-2),
    )


BOTH_WAYS = [{"c": np.array(c), "x": noise(5)} for c in (True, False)]


def test_control_flow_is_taken_whole_with_what_it_captures():
    assert_takes(["Exp If"], branches("Sin"), *BOTH_WAYS)


def test_the_insides_of_control_flow_are_taken_if_the_whole_cannot_be():
    assert_takes(["Exp", "Mul", "Sub"], branches("ai.onnx.ml.Binarizer"), *BOTH_WAYS)


def test_a_loop_with_a_result_for_each_trip():
    body = """y, all = Loop(trips, , x) <body = b (int64 i, bool go, float[n] v)
                  => (bool on, float[n] next, float[n] each)
                  { on = Identity(go) next = Add(v, x) each = Sin(next) }>"""
    feeds = [{"trips": np.array(trips), "x": noise(4)} for trips in (3, 1)]
    assert_takes(["Loop"], build("int64 trips, float[n] x", body, "y, all"), *feeds)


def test_sizes_that_come_from_data_and_empty_tensors():
    inputs = [{"x": x} for x in (np.float32([0, 1, 2]), np.float32([0]), noise(0))]
    assert_takes(["NonZero Exp"], build("float[n] x", "y = NonZero(x) z = Exp(x)", "y, z"), *inputs)
    assert_takes(["Exp"], build("float[n] x", "y = Exp(x)"), *inputs)


def test_attributes_of_every_kind():
    body = """c = ConstantOfShape<value = float[1] {2.5}>(shape)
              t = Transpose<perm=[1, 0]>(x) e = Einsum<equation="ij,jk->ik">(x, t)
              l = LeakyRelu<alpha=0.25>(e) y = Add(l, c)
              z = RNN<hidden_size=2, activations=["LeakyRelu"], activation_alpha=[0.5]>(s, w, r)"""
    model = build(
        "float[2, 3] x, int64[2] shape, float[4, 1, 3] s",
        body,
        "y, z",
        w=noise(1, 2, 3),
        r=noise(1, 2, 2),
    )
    feed = {"x": noise(2, 3), "shape": np.array([2, 2]), "s": noise(4, 1, 3)}
    assert_takes(["ConstantOfShape Transpose Einsum LeakyRelu Add RNN"], model, feed)


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = build("float[n] x, float[1] k", "y = Mul(x, k)", k=np.float32([2]))
    assert_takes(["Mul"], model, {"x": noise(3)}, {"x": noise(3), "k": np.float32([5])})


def test_a_seeded_node_keeps_onnx_runtimes_numbers():
    model = build("float[n] x", "r = RandomNormalLike<seed=7.0>(x) y = Add(r, x)")
    assert_takes(["Add"], model, {"x": noise(6)}, {"x": noise(6)})


def test_random_numbers_differ_from_run_to_run():
    session = open_session(build("float[n] x", "y = RandomUniformLike(x)"))
    assert partitions(session) == [["RandomUniformLike"]]
    first, second = (session.run(None, {"x": noise(64)})[0] for _ in range(2))
    assert 0.3 < first.mean() < 0.7
    assert (first != second).mean() > 0.9


def test_external_weights_may_go_once_the_session_is_open(tmp_path):
    weights = {"w": noise(300, 200), "v": noise(200, 100)}
    model = build("float[n, 300] x", "h = MatMul(x, w) y = MatMul(h, v)", **weights)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    session = open_session(tmp_path / "m.onnx")
    (tmp_path / "data").write_bytes(b"")
    assert partitions(session) == [["MatMul", "MatMul"]]
    x = noise(3, 300)
    assert_same(session.run(None, {"x": x}), [x @ weights["w"] @ weights["v"]], 1e-4, 1e-3)


@pytest.mark.parametrize("in_place", [False, True])
def test_it_writes_to_a_bound_output_even_if_that_is_the_input(in_place):
    session = open_session(build("float[n, n] x", "y = Transpose(x)"))
    x = noise(40, 40)
    wanted, y = x.T.copy(), x if in_place else np.zeros_like(x)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, wanted)


def test_a_failed_run_names_its_node_and_the_next_is_sound():
    model = build("int64[n] i", "[pick] y = Gather(table, i)", table=np.float32([5, 6]))
    session = open_session(model)
    with pytest.raises(Exception, match=r"braze: node pick: index 2 is out of range"):
        session.run(None, {"i": np.array([2])})
    assert session.run(None, {"i": np.array([1])})[0].tolist() == [6]


@pytest.mark.parametrize(
    ("entries", "settings", "message"),
    [
        ({}, {"speed": "11"}, "there is no option speed"),
        ({}, {"threads": "many"}, "option threads must be a count, not 'many'"),
        ({}, {"precision": "int8"}, "option precision must be float32 or bf16, not 'int8'"),
        ({}, {"device": "abacus"}, "braze: .*abacus"),
        ({}, {"fusion": "cold"}, "braze: .*cold"),
        ({}, {"priority": "royal"}, "unknown priority royal"),
        ({"session.set_denormal_as_zero": "1"}, {}, "set_denormal_as_zero is not supported"),
        ({"ep.context_enable": "1"}, {}, "ep.context_enable is not supported"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(entries, settings, message):
    with pytest.raises(Exception, match=message):
        open_session(build("float[n] x", "y = Exp(x)"), entries, **settings)


def test_the_library_can_be_unregistered_and_registered_again(encoder):
    script = f"""
import braze.ort, onnxruntime, numpy
for _ in range(2):
    onnxruntime.register_execution_provider_library("braze", braze.ort.library_path())
    session = onnxruntime.InferenceSession("{encoder}", providers=["{NAME}"])
    ones = numpy.ones((2, 9), numpy.int64)
    (y,) = session.run(None, {{port.name: ones for port in session.get_inputs()}})
    print(session.get_providers()[0], y.shape[:2])
    del session, y
    onnxruntime.unregister_execution_provider_library("braze")"""
    assert output_of(execute(sys.executable, "-c", script)) == f"{NAME} (2, 9)\n" * 2


def from_c(model, *inputs, options=()):
    return session_from_c(braze.ort.library_path(), model, *inputs, options=options)


def test_a_c_program_runs_minilm(minilm):
    feeds = tokens(2, 9)
    printed, (line,) = from_c(minilm, *as_matrices(feeds))
    assert re.fullmatch(r"braze takes \d{3} nodes on .*", line)
    states = np.loadtxt(io.StringIO(printed)).reshape(2, 9, -1)
    np.testing.assert_allclose(states, reference(minilm, feeds), atol=1e-4)


def test_a_c_program_runs_a_model_that_is_part_strings(tmp_path):
    onnx.save(onnx.parser.parse_model(MOOD.read_text()), tmp_path / "mood.onnx")
    printed, log = from_c(
        tmp_path / "mood.onnx", "good,film/dull,dull", options=("-o", "device=cpu:baseline")
    )
    assert printed == "glad! bored!\n0 5\n4 -2\n"
    assert log[-1] == "braze takes 4 nodes on cpu:baseline"
    assert "unsupported operator: ai.onnx.ml.LabelEncoder" in log[0]


def test_a_c_program_runs_branches_that_capture_values(tmp_path):
    body = """total = ReduceSum<keepdims=0>(x) c = Greater(total, zero)
              y = If(c) <then_branch = t () => (float[n, m] p) { p = Mul(w, two) },
                         else_branch = e () => (float[n, m] q) { q = Neg(w) }>"""
    model = build("float[n, m] x, float[n, m] w", body, zero=np.float32(0), two=np.float32(2))
    onnx.save(model, tmp_path / "if.onnx")
    printed, log = from_c(tmp_path / "if.onnx", "1,2", "3,4")
    assert printed == "6 8\n"
    assert sum(int(n) for n in re.findall(r"takes (\d+)", " ".join(log))) >= 2


def test_a_c_program_runs_a_local_function(tmp_path):
    body = "a = Exp(x) s = SequenceConstruct(a, x) y = local.Twice(a) n = SequenceLength(s)"
    function = """<domain: "local", opset_import: ["" : 21]> Twice (v) => (w) { w = Add(v, v) }"""
    onnx.save(build("float[n, m] x", body, "y, n", functions=function), tmp_path / "m.onnx")
    printed, log = from_c(tmp_path / "m.onnx", "0,0")
    assert printed == "2 2\n2\n"
    assert log[-1].startswith("braze takes 4 nodes")
