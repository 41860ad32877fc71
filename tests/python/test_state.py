# SPDX-License-Identifier: MIT
"""Decoding: outputs that a `braze.State` takes back to inputs."""

import copy
import sys
from itertools import islice

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from helpers import BUILD, LEVELS, ROOT, assert_same, build, cli, execute, noise, output_of

PAIRS = {"present_*": "past_*", "next": "total"}


def decoder():
    """Attention over a cache, and a running sum that is replaced rather than appended to."""
    inputs = """float[n, 2, s, 8] x, float[n, 2, past, 8] past_key, float[n, 2, past, 8] past_value,
        float[n, 2, 1, 8] total, int64[s] rows"""
    body = """shift = Gather(table, rows) k = Add(x, shift) v = Tanh(x)
        attended, present_key, present_value =
            Attention<is_causal=1>(x, k, v, , past_key, past_value)
        y = Add(attended, total) sum = ReduceSum(x, axis) next = Add(total, sum)"""
    outputs = "present_key, y, present_value, next"
    return build(inputs, body, outputs, 23, axis=[2], table=noise(4, 8)).SerializeToString()


def assert_decodes(model, batch=2):
    """Long enough for the caches to outgrow their room twice, with a failed run on the way."""
    session = onnxruntime.InferenceSession(decoder())
    empty = np.zeros((batch, 2, 0, 8), np.float32)
    kept = {"past_key": empty, "past_value": empty, "total": np.zeros((batch, 2, 1, 8), np.float32)}
    state = braze.State(model)
    for length in [5, 1, 2, 57, 1, 90, 1]:
        feeds = {"x": noise(batch, 2, length, 8), "rows": np.arange(length) % 4}
        with pytest.raises(braze.BadIndexError):
            state.run(feeds | {"rows": feeds["rows"] + 4})
        kept["past_key"], y, kept["past_value"], kept["total"] = session.run(None, feeds | kept)
        state.fork().run(feeds | {"x": -feeds["x"]})
        state = state.fork()
        [got] = state.run(feeds)
        np.testing.assert_allclose(got, y, rtol=1e-4, atol=1e-4)
        assert state.length == kept["past_key"].shape[2]


@pytest.mark.parametrize("level", LEVELS)
def test_a_state_gives_what_feeding_back_does(level):
    model = braze.load(decoder(), fusion=level, state=PAIRS)
    assert_decodes(model)
    assert_decodes(model, batch=1)


def test_the_ports_are_the_files_own(tmp_path):
    plain, model = braze.load(decoder()), braze.load(decoder(), state=PAIRS)
    model.save(tmp_path / "decoder.bzp")
    for loaded in (model, braze.load(tmp_path / "decoder.bzp")):
        assert (loaded.inputs, loaded.outputs) == (plain.inputs, plain.outputs)
    state = braze.State(model)
    assert [port.name for port in state.inputs + state.outputs] == ["x", "rows", "y"]


@pytest.mark.parametrize("past", [0, 3])
def test_a_model_with_state_still_runs_as_its_file_does(past):
    plain, model = braze.load(decoder()), braze.load(decoder(), state=PAIRS)
    feeds = {"x": noise(3, 2, 2, 8), "rows": np.int64([1, 2]), "total": noise(3, 2, 1, 8)}
    feeds |= {"past_key": noise(3, 2, past, 8), "past_value": -noise(3, 2, past, 8)}
    wanted = plain.run(feeds)
    assert_same(model.run(feeds), wanted, 1e-5, 1e-5)
    assert model.plan(feeds).outputs == plain.plan(feeds).outputs
    out = {"present_value": np.zeros_like(wanted[2])}
    assert_same(model.run(feeds, ["next", *out], out=out), wanted[:1:-1], 1e-5, 1e-5)
    with pytest.raises(braze.ArgumentError, match="present_key: expected shape"):
        model.run(feeds, out={"present_key": feeds["past_key"].copy()})
    with pytest.raises(braze.ArgumentError, match="past_key: this input is missing"):
        model.run({name: x for name, x in feeds.items() if name != "past_key"})


def test_specialising_serves_every_length():
    model = braze.load(decoder(), "cpu", state=PAIRS)
    assert_decodes(model)
    model.specialize()
    assert_decodes(model)
    [token] = [seen for seen in model.shapes() if seen["shape"] == [2, 2, 1, 8]][:1]
    assert token["specialised_runs"] == token["runs"] // 2 > 0


def test_a_model_that_asks_for_the_length_of_its_cache():
    body = "present = Concat<axis=2>(past, x) y = Shape(past)"
    model = build("float[n, 3, seen, 4] past, float[n, 3, s, 4] x", body, "y, present")
    state = braze.State(braze.load(model.SerializeToString(), state={"present": "past"}))
    for seen in (0, 5, 10):
        assert state.run({"x": noise(2, 3, 5, 4)})[0].tolist() == [2, 3, seen, 4]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, braze.State.fork])
def test_a_copy_is_its_own(duplicate):
    body = "present = Concat<axis=0>(past, x) next = Add(total, x) y = Add(present, total)"
    source = build("float[p] past, float[1] total, float[1] x", body, "y, present, next")
    pairs = {"present": "past", "next": "total"}
    state = duplicate(braze.State(braze.load(source.SerializeToString(), state=pairs)))
    state.run({"x": np.float32([1])})
    other = duplicate(state)
    assert other.run({"x": np.float32([10])})[0].tolist() == [2, 11]
    assert state.run({"x": np.float32([2])})[0].tolist() == [2, 3]
    del state
    assert other.run({"x": np.float32([0])})[0].tolist() == [12, 21, 11]


def test_a_cache_whose_width_has_a_name_grows_in_place():
    body = "present = Concat<axis=1>(past, x) y = ReduceSum<keepdims=0>(present)"
    source = build("float[rows, p, width] past, float[n, s, 4] x", body, "y, present")
    state = braze.State(braze.load(source.SerializeToString(), state={"present": "past"}))
    sums = [state.run({"x": np.ones((3, 2, 4), np.float32)})[0] for _ in range(2)]
    assert (sums, state.length) == ([24, 48], 4)


BRANCHES = (
    "then_branch = a () => (p) { p = Add(h, x) }, else_branch = b () => (q) { q = Sub(h, x) }"
)


@pytest.mark.parametrize(
    "body",
    [
        "next = Add(h, x)",
        "s = Shape(x) r = Reshape(h, s) next = Add(r, x)",
        f"m = ReduceMax<keepdims=0>(x) c = Cast<to=9>(m) next = If<{BRANCHES}>(c)",
    ],
)
def test_a_recurrent_state_starts_in_the_shape_that_the_model_needs(body):
    source = build("float[rows, 2] h, float[n, 2] x", body + " y = Neg(next)", "y, next")
    state = braze.State(braze.load(source.SerializeToString(), state={"next": "h"}))
    for total in (1, 2):
        (y,) = state.run({"x": np.ones((3, 2), np.float32)})
        np.testing.assert_array_equal(y, np.full((3, 2), -total, np.float32), strict=True)


def test_a_state_of_any_size_starts_empty_and_may_become_so():
    source = build(
        "float[p] last, float[n] x", "y = Concat<axis=0>(last, x) next = Neg(x)", "y, next"
    )
    state = braze.State(braze.load(source.SerializeToString(), state={"next": "last"}))
    runs = [state.run({"x": np.float32(x)})[0].tolist() for x in ([1, 2], [3], [], [4])]
    assert runs == [[1, 2], [-1, -2, 3], [-3], [4]]


def test_whispers_merged_decoder_keeps_its_cross_attention_cache(download):
    path = download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    state = braze.State(braze.load(path, state={"present.*": "past_key_values.*"}))
    tokens = np.array([[50258, 50259, 50359, 50363, 440, 1002, 307]])
    audio = {"encoder_hidden_states": noise(1, 150, 384)}
    logits = [
        state.run(audio | {"input_ids": ids, "use_cache_branch": np.array([step > 0])})[0]
        for step, ids in enumerate(np.split(tokens, [4, 5, 6], 1))
    ]
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs() if "past" in port.name]
    feeds = dict.fromkeys(names, np.zeros((1, 6, 0, 64), np.float32)) | audio
    feeds |= {"input_ids": tokens, "use_cache_branch": np.array([False])}
    np.testing.assert_allclose(np.hstack(logits), session.run(["logits"], feeds)[0], atol=1e-3)


def test_a_stored_program_keeps_its_state(tmp_path):
    (tmp_path / "decoder.onnx").write_bytes(decoder())
    options = ("--state=present_*=past_*,next=total", "-o", tmp_path / "decoder.bzp")
    output_of(cli("compile", tmp_path / "decoder.onnx", *options))
    assert_decodes(braze.load(tmp_path / "decoder.bzp"))


def test_on_a_gpu(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    script = f"""import sys; sys.path.append("{ROOT}/tests/python"); from test_state import *
model = braze.load(decoder(), "cuda", state=PAIRS); assert_decodes(model, 1); print(model.device)"""
    assert output_of(execute(sys.executable, "-c", script)) == "cuda:0\n"


def test_no_kernel_copies_a_cache():
    model = braze.load(decoder(), "cpu", state=PAIRS)
    for kernel in model.explain()["kernels"]:
        assert "concat" not in kernel["ops"] or "contract" in kernel["ops"]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"future_*": "past_*"}, r"no output matches future_\*"),
        ({"present_*": "old_*"}, "no input old_key for output present_key"),
        ({"y": "rows"}, "output y and input rows differ in type or rank"),
        ({"y": "total", "next": "total"}, "named twice"),
    ],
)
def test_a_wrong_pair(pairs, message):
    with pytest.raises(braze.ArgumentError, match=message):
        braze.load(decoder(), state=pairs)


def test_a_model_without_state():
    with pytest.raises(braze.ArgumentError, match="without the option `state`"):
        braze.State(braze.load(decoder()))


def test_the_example_writes_what_onnxruntime_does(download, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import generate
    import gpt2

    tokenizer = generate.Tokenizer.from_file(str(download(generate.REPOSITORY, "tokenizer.json")))
    path = tmp_path / "gpt2.onnx"
    gpt2.export(download(generate.REPOSITORY, "model.safetensors"), path)
    prompt = tokenizer.encode("The history of the bicycle begins").ids
    ours = list(islice(generate.generate(braze.load(path, state=generate.CACHE), prompt), 50))

    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in onnx.load(path, load_external_data=False).graph.input]
    cache = dict.fromkeys(names[2:], np.zeros((1, 12, 0, 64), np.float32))
    tokens = np.array([prompt + ours])
    feeds = {"input_ids": tokens, "position_ids": np.arange(tokens.size)[None]}
    [logits] = session.run(["logits"], feeds | cache)
    assert ours == logits[0, len(prompt) - 1 : -1].argmax(-1).tolist()
    assert "bicycle" in tokenizer.decode(ours)


def stateless_feeds():
    cache, total = noise(1, 2, 50, 8), noise(1, 2, 1, 8)
    feeds = {"x": noise(1, 2, 3, 8), "rows": np.arange(3), "total": total}
    return feeds | {"past_key": cache, "past_value": cache.copy()}


def test_a_workspace_may_not_overlap_a_cache():
    model, feeds = braze.load(decoder(), "cpu", state=PAIRS), stateless_feeds()
    with pytest.raises(braze.Error, match=r"workspace.*past_key|past_key.*workspace"):
        model.run(feeds, workspace=feeds["past_key"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": noise(3), "rows": noise(1, 1, dtype=np.int64)}, "^x: "),
        ({"past_key": noise(3)}, "past_key: expected 4 axes, got 1"),
        ({"other": noise(3)}, "it takes x, past_key, past_value, total, rows$"),
    ],
)
def test_errors_speak_of_the_files_own_ports(change, message):
    model, out = braze.load(decoder(), "cpu", state=PAIRS), {"present_key": noise(1, 2, 53, 8)}
    with pytest.raises(braze.Error, match=message):
        model.run(stateless_feeds() | change, out=out)
