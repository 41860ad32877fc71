# SPDX-License-Identifier: MIT
"""The reader of TAP must let no broken suite pass."""

import runpy
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
run_tap = runpy.run_path(str(TESTS / "run.py"))["run_tap"]

GOOD = r"printf '1..2\nok 1 a\nok 2 b\n'"
BROKEN = {
    "failure": r"printf '1..2\nok 1 a\nnot ok 2 b\n'",
    "skip": r"printf '1..1\nok 1 a # SKIP too hard\n'",
    "no plan": r"printf 'ok 1 a\n'",
    "short of the plan": r"printf '1..2\nok 1 a\n'",
    "empty": "echo 1..0",
    "exit status": f"{GOOD}; exit 3",
    "crash": f"{GOOD}; kill -KILL $$",
}


def merge(*commands):
    return subprocess.run([TESTS / "vm/tap", *commands], capture_output=True, text=True)


def test_good_suites_are_merged_and_counted():
    assert merge(GOOD, GOOD).returncode == 0
    assert run_tap(f'{TESTS}/vm/tap "{GOOD}" "{GOOD}"') == {"passed": 4}


@pytest.mark.parametrize("command", BROKEN.values(), ids=BROKEN)
def test_broken_suite_fails(command):
    assert run_tap(command)["failed"] == 1
    merged = merge(GOOD, command, GOOD)
    assert (merged.returncode, merged.stdout.count("\nnot ok ")) == (1, 1)
