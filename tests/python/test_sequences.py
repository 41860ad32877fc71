# SPDX-License-Identifier: MIT
"""Sequences and optionals, with lengths and positions that only a run knows."""

import numpy as np
import pytest

import braze
from helpers import assert_agrees_on, assert_same, build, noise

RAGGED = [noise(2, 3), noise(0, 3), noise(4, 3), noise(1, 3)]
POSITIONS = [{"s": RAGGED, "at": np.array(at)} for at in (0, 2, 3, -1, -4)]


def test_a_position_from_data_reads_inserts_and_erases():
    body = "x = SequenceAt(s, at) more = SequenceInsert(s, new, at) less = SequenceErase(s, at)"
    model = build("seq(float[n, 3]) s, int64 at", body, "x, more, less", new=noise(5, 2))
    ours = assert_agrees_on(model, *POSITIONS)
    assert [port.dtype for port in ours.inputs] == ["sequence(float32)", "int64"]
    for at in (4, -5):
        with pytest.raises(braze.BadValueError, match="position must be within the sequence"):
            ours.run({"s": RAGGED, "at": at})


@pytest.mark.parametrize(
    ("attributes", "tensors"),
    [
        ("axis = 0", RAGGED),
        ("axis = -1", [x.T.copy() for x in RAGGED]),
        ("axis = 1, new_axis = 1", [noise(2, 3), -noise(2, 3)]),
    ],
)
def test_a_packed_sequence_is_joined(attributes, tensors):
    model = build("seq(float[a, b]) s", f"y = ConcatFromSequence<{attributes}>(s)")
    ours = assert_agrees_on(model, {"s": tensors})
    with pytest.raises(braze.BadValueError, match="shapes that fit together"):
        ours.run({"s": [noise(2, 3), noise(3, 2)]})


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("split", ["", ", two", ", lengths"])
def test_a_symbolic_axis_is_split(axis, split):
    body = f"y = SplitToSequence<axis = {axis}, keepdims = {len(split) > 0:d}>(x{split})"
    body += " count = SequenceLength(y)"
    model = build("float[n, n] x, int64[k] lengths", body, "y, count", two=np.int64(2))
    runs = [{"x": noise(sum(s), sum(s)), "lengths": np.int64(s)} for s in ([2, 0, 3], [1], [3, 3])]
    assert_agrees_on(model, *runs)


def test_lengths_must_cover_the_axis():
    model = build("float[n] x, int64[k] lengths", "y = SplitToSequence(x, lengths)")
    with pytest.raises(braze.BadValueError, match="split must add up"):
        braze.load(model.SerializeToString()).run({"x": noise(5), "lengths": [2, 2]})


def test_a_list_of_known_length_costs_no_stage():
    body = """parts = SplitToSequence(x) fewer = SequenceErase(parts, one)
              y = ConcatFromSequence<axis = 1>(fewer)"""
    ours = assert_agrees_on(build("float[3, n] x", body, one=np.int64(1)), {"x": noise(3, 5)})
    assert {kernel["stage"] for kernel in ours.explain()["kernels"]} == {0}


def test_a_loop_appends_ever_longer_tensors():
    body = """
        none = SequenceEmpty()
        y = Loop<body = trip (int64 i, bool go, seq(float[]) s) => (bool again, seq(float[]) more) {
            again = Identity(go)
            end = Unsqueeze(i, zero)
            head = Slice(x, zero, end)
            more = SequenceInsert(s, head)
        }>(n, , none)"""
    model = build("float[a, 2] x, int64 n", body, zero=np.int64([0]))
    assert_agrees_on(model, *({"x": noise(5, 2), "n": np.array(n)} for n in (0, 1, 4)))


def test_branches_give_sequences_of_their_own_lengths_or_none():
    body = """
        y = If<then_branch = yes () => (a) { both = SequenceConstruct(x, x) a = Optional(both) },
               else_branch = no () => (b) { b = Optional<type = seq(float[n])>() }>(flag)"""
    ours = braze.load(build("float[n] x, bool flag", body).SerializeToString())
    assert_same(ours.run({"x": noise(3), "flag": True}), [[noise(3)] * 2], 0, 0)
    assert ours.run({"x": noise(3), "flag": False}) == [None]


def test_an_empty_optional_fails_where_it_is_read():
    model = build(
        "optional(float[2]) x", "has = OptionalHasElement(x) y = OptionalGetElement(x)", "has, y"
    )
    ours = braze.load(model.SerializeToString())
    assert_same(ours.run({"x": noise(2)}), [True, noise(2)], 0, 0)
    assert not ours.run({}, "has")[0]
    with pytest.raises(braze.BadValueError, match="must have an element"):
        ours.run({"x": None})


def test_a_saved_program_keeps_its_sequences(tmp_path):
    model = build("seq(float[n, 3]) s, int64 at", "y = SequenceErase(s, at)")
    ours = braze.load(model.SerializeToString())
    ours.save(tmp_path / "m.bzp")
    assert_same(braze.load(tmp_path / "m.bzp").run(POSITIONS[0]), [RAGGED[1:]], 0, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s = SequenceConstruct(x) y = Neg(s)", r"Neg node .*'s'\) must be a tensor"),
        ("y = SequenceLength(x)", r"SequenceLength node .*'x'\) must be a sequence"),
        ("s = SequenceConstruct(x) y = SequenceAt(s, one)", "position 1 is outside"),
        ("s = SequenceConstruct(x) y = SequenceInsert(s, one)", "float32 cannot hold int64"),
    ],
)
def test_a_refusal_names_the_node_and_the_cause(body, message):
    with pytest.raises(braze.ModelError, match=message):
        braze.load(build("float[2] x", body, one=np.int64(1)).SerializeToString())
