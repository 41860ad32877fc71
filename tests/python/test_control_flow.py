# SPDX-License-Identifier: MIT
"""Branches, loops and sizes from data, as a user meets them. Random programs test their results."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import braze
from graphs import text

COLLATZ = text(
    """
    %many = constant [1000]
    %zero = constant [0]
    %one = constant [1]
    %three = constant [3]
    %start: bool[] = ne %x, %one
    %last: int64[], %path: int64[steps] = loop %many, %start, %x { %i: int64[], %a: int64[]
        %bit = and %a, %one
        %even: bool[] = eq %bit, %zero
        %b = if %even {
            %half = shr %a, %one
            yield %half
        } else {
            %triple = mul %a, %three
            %more = add %triple, %one
            yield %more
        }
        %again: bool[] = ne %b, %one
        yield %again, %b, %b
    }
    output path = %path""",
    "int64[]",
)


def collatz(x):
    path = []
    while x != 1:
        x = 3 * x + 1 if x % 2 else x // 2
        path.append(x)
    return path


def test_a_loop_stacks_as_many_rows_as_the_data_decides():
    model = braze.load(COLLATZ)
    assert model.outputs[0].shape == ("steps",)
    with ThreadPoolExecutor(4) as pool:
        paths = pool.map(lambda x: model.run({"x": np.array(x)})[0].tolist(), range(1, 40))
    assert list(paths) == [collatz(x) for x in range(1, 40)]


def test_a_stored_program_keeps_its_stages(tmp_path):
    braze.load(COLLATZ).save(tmp_path / "p.bzp", ["cpu", "cuda:sm_80"])
    for fusion in None, "none":
        (path,) = braze.load(tmp_path / "p.bzp", fusion=fusion).run({"x": np.array(6)})
        assert path.tolist() == collatz(6)


def test_a_guard_in_a_branch_holds_only_if_it_runs():
    model = braze.load(
        text("""
            input c: bool[]
            %y: float32[m] = if %c {
                %head: float32[4] = slice %x starts=[0] steps=[1] from "head"
                yield %head
            } else {
                yield %x
            }
            output y = %y""")
    )
    short, long = np.arange(2, dtype=np.float32), np.arange(9, dtype=np.float32)
    assert model.run({"x": short, "c": np.array(False)})[0].tolist() == [0, 1]
    assert model.run({"x": long, "c": np.array(True)})[0].tolist() == [0, 1, 2, 3]
    with pytest.raises(braze.ArgumentError, match="n is 2, but node head needs at least 4"):
        model.run({"x": short, "c": np.array(True)})


def test_a_size_from_data_is_checked():
    model = braze.load(text('%r: int64[k] = range %x from "r"\noutput r = %r', "int64[]"))
    assert model.run({"x": np.array(3)})[0].tolist() == [0, 1, 2]
    with pytest.raises(braze.ArgumentError, match="node r: -2 is no size"):
        model.run({"x": np.array(-2)})


BRANCHES = "%y = if %c {{\n{}\n}} else {{\nyield %x\n}}\n"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            BRANCHES.format("%a = sin %x\nyield %a") + "output y = %a",
            "line 10: %a belongs to a block",
        ),
        (BRANCHES.format("yield %c") + "output y = %y", "line 4: if of bool.*does not fit"),
        (BRANCHES.format("yield %y") + "output y = %y", "line 5: %y is not defined above"),
        (BRANCHES.format("output y = %x"), "line 5: expected guard, yield or a %value"),
        ("guard k <= 2\noutput y = %x", "a guard needs the size k"),
        ("%y = if %c {\n%a = sin %x", "expected '?}"),
        ("".join(f"%y{i} = region {{\n" for i in range(70)), "nested more than 64 deep"),
    ],
)
def test_a_bad_block_is_refused(lines, message):
    with pytest.raises(braze.Error, match=message):
        braze.load(text("input c: bool[]\n" + lines))
