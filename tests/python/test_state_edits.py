# SPDX-License-Identifier: MIT
"""Reading, setting, reordering and rewinding a state between runs."""

import numpy as np
import pytest

import braze
from helpers import build, noise
from state_checks import assert_edits_follow_numpy, caching


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("targets", [None, ["cpu"], ["cpu", "cuda"]])
def test_edits_follow_numpy(axis, targets, tmp_path):
    """A program that also has code for a GPU keeps its caches in another order."""
    model = caching(axis)
    if targets:
        model.save(tmp_path / "cache.bzp", targets)
        model = braze.load(tmp_path / "cache.bzp")
    assert_edits_follow_numpy(model, axis)


def recurrent():
    inputs = "float[2, n, 3] h, int64[1] count, float[n, 3] x"
    body = "next = Add(h, x) counted = Add(count, one) y = Neg(next)"
    source = build(inputs, body, "y, next, counted", one=[1]).SerializeToString()
    return braze.State(braze.load(source, state={"next": "h", "counted": "count"}))


def test_the_batch_need_not_be_first_and_a_state_may_be_set_before_it_runs():
    state, h, x = recurrent(), noise(2, 4, 3), noise(4, 3)
    assert [port.name for port in state.kept] == ["h", "count"]
    state["h"] = h
    state.run({"x": x})
    state.select([3, 3])
    np.testing.assert_array_equal(state["h"], (h + x)[:, [3, 3]])
    assert state["count"].tolist() == [1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda state: state.select([0, 4]), "h: there is no row 4 in a batch of 4"),
        (lambda state: state.select([-1]), "h: there is no row -1"),
        (lambda state: state.rewind(0), "h: each run replaces it"),
        (lambda state: state.rewind(1), "0 positions cannot rewind to 1"),
        (lambda state: state["x"], "keeps no input called x"),
        (lambda state: state.__setitem__("h", noise(2, 4)), "h: expected 3 axes"),
        (lambda state: state.__setitem__("h", noise(2, 4, 5)), "h: expected shape"),
        (lambda state: state.__setitem__("count", noise(1)), "count: expected int64"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, message):
    state = recurrent()
    (y,) = state.run({"x": noise(4, 3)})
    with pytest.raises(braze.ArgumentError, match=message):
        edit(state)
    np.testing.assert_array_equal(state["h"], -y)


def test_a_new_state_has_nothing_to_read_or_select():
    with pytest.raises(braze.ArgumentError, match="the state has not run"):
        recurrent()["h"]
    with pytest.raises(braze.ArgumentError, match="holds no batch"):
        recurrent().select([0])


def test_select_does_not_take_layers_for_a_batch():
    source = build("float[2, 3] x, float[2, 2, 3] h", "next = Add(h, x) y = Neg(next)", "y, next")
    state = braze.State(braze.load(source.SerializeToString(), state={"next": "h"}))
    state.run({"x": noise(2, 3)})
    with pytest.raises(braze.ArgumentError, match=r"h: .* its batch axis is unknown"):
        state.select([1, 0])
