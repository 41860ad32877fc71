# SPDX-License-Identifier: MIT
"""GroupQueryAttention beside ONNX Runtime's, with a length for each entry of the batch."""

import numpy as np
import onnxruntime
import pytest

import braze
from helpers import CPUS, assert_agrees, build, noise

FEATURES = 16
CONSTANTS = {"cos": np.cos(noise(200, 8)), "sin": np.sin(noise(200, 8))}
PAIRS = {"a": "keys", "b": "values"}


def group_query(attributes="", more="", packed=False, heads=4, inputs="", **constants):
    width = (heads + 4 * packed) * FEATURES
    inputs = f"""float[n, s, {width}] q, float[n, s, 32] k, float[n, 2, past, 16] keys,
        float[n, 2, past, 16] values, int32[n] last, int32 total {inputs}"""
    node = f"ms.GroupQueryAttention<num_heads={heads}, kv_num_heads=2{attributes}>"
    operands = "q, ," if packed else "q, k, v"
    body = f"v = Neg(k) y, a, b = {node}({operands}, keys, values, last, total{more})"
    return build(inputs, body, "y, a, b", **CONSTANTS, **constants)


def step(new, past, totals):
    run = {"n": len(totals), "s": new, "past": past}
    return run | {"last": np.array(totals) - 1, "total": max(totals)}


ROTARY = ", cos, sin"
MODELS = {
    "plain": group_query(),
    "packed and capped": group_query(", do_rotary=1, softcap=3.0", ROTARY, packed=True),
    "a window": group_query(", do_rotary=1, rotary_interleaved=1, local_window_size=3", ROTARY),
    "sinks": group_query("", ", , , , , sinks", sinks=np.float32([0.5, -1, 200, -200])),
    "smooth": group_query(", smooth_softmax=1"),
    "not causal": group_query(", causal=0"),
}


@pytest.mark.parametrize("name", MODELS)
def test_full_padded_and_preallocated_caches(name):
    full = [step(5, 0, [5, 5]), step(1, 6, [7, 7]), step(3, 4, [7])]
    assert_agrees(MODELS[name], *full, step(1, 6, [7, 2, 4]), step(1, 12, [4]), step(2, 12, [5]))


def feeds_of(run, width=64):
    cache = noise(run["n"], 2, run["past"], FEATURES)
    feeds = {"q": noise(run["n"], run["s"], width), "k": noise(run["n"], run["s"], 32)}
    lengths = {"last": np.int32(run["last"]), "total": np.array(run["total"], np.int32)}
    return feeds | lengths | {"keys": cache, "values": cache + 1}


def theirs(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def test_spare_capacity_may_hold_anything():
    model, feeds = braze.load(MODELS["plain"].SerializeToString()), feeds_of(step(1, 9, [4, 7]))
    expected = model.run(feeds)
    feeds["keys"][:, :, 6:] = feeds["values"][:, :, 6:] = np.nan
    for ours, clean in zip(model.run(feeds), expected, strict=True):
        np.testing.assert_array_equal(ours, clean)
        assert np.isfinite(ours).all()


@pytest.mark.parametrize(
    ("run", "counts"), [(step(4, 0, [4, 2]), None), (step(4, 12, [7, 5]), [4, 2])]
)
def test_chunks_with_padding(run, counts):
    more, inputs = (", " * 8 + "counts", ", int32[n] counts") if counts else ("", "")
    model = group_query(", do_rotary=1", ROTARY + more, inputs=inputs)
    feeds = feeds_of(run) | ({"counts": np.int32(counts)} if counts else {})
    (y, keys, _), expected = braze.load(model.SerializeToString()).run(feeds), theirs(model, feeds)
    for entry, (count, last) in enumerate(zip([4, 2], run["last"], strict=True)):
        np.testing.assert_allclose(y[entry, :count], expected[0][entry, :count], atol=1e-5)
        np.testing.assert_allclose(
            keys[entry, :, : last + 1], expected[1][entry, :, : last + 1], atol=1e-5
        )


def test_norms_come_before_the_rotation():
    weights = {"for_q": noise(FEATURES), "for_k": noise(FEATURES) + 1}
    model = group_query(", do_rotary=1", ROTARY + ", " * 6 + "for_q, for_k", **weights)
    feeds = feeds_of(step(3, 0, [3, 3]))
    y, _, _ = braze.load(model.SerializeToString()).run(feeds)
    heads = {name: feeds[name].reshape(2, 3, -1, FEATURES) for name in "qk"}
    normal = {
        name: (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weights[f"for_{name}"])
        for name, x in heads.items()
    }
    plain = group_query(", do_rotary=1", ROTARY, inputs=", float[n, s, 32] own")
    plain.graph.node[0].input[0] = "own"
    given = {name: x.reshape(2, 3, -1) for name, x in normal.items()} | {"own": feeds["k"]}
    np.testing.assert_allclose(y, theirs(plain, feeds | given)[0], atol=1e-5)


@pytest.mark.parametrize(("last", "total"), [(7, 8), (6, 6), (-2, 7)])
def test_lengths_that_do_not_fit(last, total):
    feeds = feeds_of(step(1, 6, [7]) | {"last": [last], "total": total})
    with pytest.raises(braze.Error, match="seqlens_k must fit the cache"):
        braze.load(MODELS["plain"].SerializeToString()).run(feeds)


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("heads", [2, 6, 14, 18, 32])
def test_a_state_decodes_for_any_size_of_group(heads, device):
    model = group_query(", do_rotary=1", ROTARY, heads=heads)
    state = braze.State(braze.load(model.SerializeToString(), device, state=PAIRS))
    caches = dict.fromkeys(PAIRS.values(), np.zeros((1, 2, 0, FEATURES), np.float32))
    for new in (1, 70, 1, 2, 4, 5, 1):
        feeds = feeds_of(step(new, 0, [state.length + new]), heads * FEATURES)
        expected, caches["keys"], caches["values"] = theirs(model, feeds | caches)
        (y,) = state.run(without_caches(feeds))
        np.testing.assert_allclose(y, expected, atol=1e-5)


def without_caches(feeds):
    return {name: x for name, x in feeds.items() if name not in PAIRS.values()}


def assert_decodes_unequal_lengths(source, device):
    state = braze.State(braze.load(source.SerializeToString(), device, state=PAIRS))
    caches = dict.fromkeys(PAIRS.values(), np.zeros((3, 2, 0, FEATURES), np.float32))
    lengths = np.array([60, 2, 41])
    for new in (60, *[1] * 70):
        feeds = feeds_of(step(new, 0, lengths))
        feeds["k"] += lengths[0] / 100
        expected, caches["keys"], caches["values"] = theirs(source, feeds | caches)
        (y,) = state.run(without_caches(feeds))
        for entry, length in enumerate(lengths):
            np.testing.assert_allclose(y[entry, :length], expected[entry, :length], atol=1e-5)
        lengths += 1
    assert state.length == 130
    for name, cache in caches.items():
        for ours, wanted, length in zip(state[name], cache, lengths - 1, strict=True):
            np.testing.assert_allclose(ours[:, :length], wanted[:, :length], atol=1e-5)


@pytest.mark.parametrize("name", [name for name in MODELS if "packed" not in name])
def test_a_state_decodes_unequal_lengths(name):
    assert_decodes_unequal_lengths(MODELS[name], "auto")


@pytest.mark.parametrize("device", CPUS)
def test_each_entry_has_the_bits_that_it_has_alone(device):
    model = braze.load(MODELS["packed and capped"].SerializeToString(), device, state=PAIRS)
    lengths = np.array([150, 7, 64, 97])
    together, alone = braze.State(model), [braze.State(model) for _ in lengths]
    for new in (150, *[1] * 20):
        feeds = without_caches(feeds_of(step(new, 0, lengths), 128))
        feeds["q"] += lengths[0] / 100
        (y,) = together.run(feeds)
        for entry, (state, length) in enumerate(zip(alone, lengths, strict=True)):
            own = without_caches(feeds_of(step(min(new, length), 0, [length])))
            (expected,) = state.run(own | {"q": feeds["q"][entry : entry + 1, :length]})
            np.testing.assert_array_equal(y[entry, :length], expected[0])
        lengths += 1


@pytest.mark.parametrize("rows", [1, 3])
def test_spare_slots_and_a_bias_in_a_model_with_state(rows):
    source = group_query("", ", , , , bias", inputs=f", float[{rows}, 1, s, width] bias")
    feeds = feeds_of(step(1, 6, [7, 2, 4])) | {"bias": noise(rows, 1, 1, 7)}
    expected = theirs(source, feeds)
    feeds["keys"][1, :, 1:] = feeds["values"][1, :, 1:] = np.nan
    y, keys, _ = braze.load(source.SerializeToString(), state=PAIRS).run(feeds)
    np.testing.assert_allclose(y, expected[0], atol=1e-5)
    np.testing.assert_array_equal(keys[1, :, :2], expected[1][1, :, :2])


@pytest.mark.parametrize(
    ("totals", "message"), [([6, 3], "total_sequence_length must be"), ([5, -1], "seqlens_k must")]
)
def test_a_state_refuses_lengths_that_do_not_fit(totals, message):
    state = braze.State(braze.load(MODELS["plain"].SerializeToString(), state=PAIRS))
    state.run(without_caches(feeds_of(step(4, 0, [4, 2]))))
    before = state["keys"]
    with pytest.raises(braze.Error, match=message):
        state.run(without_caches(feeds_of(step(1, 0, totals))))
    np.testing.assert_array_equal(state["keys"], before)


def test_given_positions():
    model = group_query(", do_rotary=1", ROTARY + ", ids", inputs=", int64[n, count] ids")
    assert_agrees(model, step(1, 6, [7, 4]) | {"ids": [[9], [20]]})
    ours = braze.load(model.SerializeToString())
    with pytest.raises(braze.BadIndexError):
        ours.run(feeds_of(step(1, 6, [7, 4])) | {"ids": np.int64([[9], [-1]])})
    with pytest.raises(braze.Error, match="count is 1"):
        ours.run(feeds_of(step(5, 0, [5])) | {"ids": np.int64([[3]])})


@pytest.mark.parametrize("state", [None, PAIRS])
def test_a_bias_that_is_too_short(state):
    source = group_query("", ", , , , bias", inputs=", float[1, 1, s, width] bias")
    model = braze.load(source.SerializeToString(), state=state)
    with pytest.raises(braze.Error, match="attention_bias must have a column for each key"):
        model.run(feeds_of(step(1, 6, [7, 2])) | {"bias": noise(1, 1, 1, 6)})


@pytest.mark.parametrize("bounds", [[3, 2], [3, 2, 1, 0]])
def test_attention_between_each_entrys_bounds(bounds):
    body = "y = ms.Attention<num_heads=2>(x, w, bias, bounds)"
    model = build("float[n, s, 8] x, int32[m] bounds", body, w=noise(8, 24), bias=noise(24))
    assert_agrees(model, {"n": 2, "s": 4, "bounds": bounds})
