# SPDX-License-Identifier: MIT
"""Models that once made braze, or its kernels, reach outside their memory or give up."""

import numpy as np
import pytest

import braze
from helpers import noise


def text(lines):
    return f"braze-graph 1\n{lines}\noutput y = %y\n".encode()


def test_padding_so_far_that_its_index_wraps_around():
    graph = text(f"""input x: float32[n]
        %zero: float32[] = constant [0]
        %y: float32[5000000] = pad %x, %zero starts=[{-(2**63) + 8}*n]""")
    assert not braze.load(graph).run({"x": noise(0)})[0].any()
    with pytest.raises(braze.ArgumentError, match="padding is too large"):
        braze.load(graph).run({"x": noise(1)})


def test_a_guard_on_a_size_that_a_block_has_its_own_value_for():
    graph = text("""input x: float32[4]
        input c: bool[]
        input many: int64[]
        input few: int64[]
        guard k <= 4
        %y: float32[j] = if %c {
          %r: int64[k] = range %many
          %part: float32[k] = slice %x starts=[0] steps=[1]
          yield %part
        } else {
          yield %x
        }
        %later: int64[k] = range %few""")
    with pytest.raises(braze.ModelError, match="a block gives the size k"):
        braze.load(graph)
    model = braze.load(
        graph.replace(b"guard k <= 4", b"").replace(b"later: int64[k]", b"l: int64[i]")
    )
    with pytest.raises(braze.ArgumentError, match="k is 9, but the model needs at most 4"):
        model.run({"x": noise(4), "c": np.True_, "many": np.int64(9), "few": np.int64(1)})


@pytest.mark.parametrize(
    ("dtype", "node", "result"),
    [("float16", "exp %x", np.exp), ("int32", "contract %x, %x", lambda x: x @ x)],
)
def test_a_node_that_is_waited_for_and_has_to_be_rewritten(dtype, node, result):
    kind, x = f"{dtype}[2, 2]", np.array([[0, 1], [2, 3]], dtype)
    lines = f"input x: {kind}\n%a: {kind} = {node}\n%y: {kind} = neg %x after %a\noutput a = %a"
    a, y = braze.load(text(lines)).run({"x": x})
    np.testing.assert_array_equal(a, result(x))
    np.testing.assert_array_equal(y, -x)


@pytest.mark.parametrize(("op", "result"), [("mod", -(2**63) % 3), ("mul", -(2**63))])
def test_arithmetic_on_a_size_and_a_vast_number_wraps_around(op, result):
    graph = text(f"""input x: float32[n]
        %n: int64[] = sizes [n + 1]
        %vast: int64[] = constant [{-(2**63)}]
        %y: int64[] = {op} %vast, %n""")
    assert braze.load(graph).run({"x": noise(2)})[0] == result
