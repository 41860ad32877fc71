# SPDX-License-Identifier: MIT
"""`make bench-gpu` runs, on the stand-in and with toy models. No time is checked."""

import json
import sys

import numpy as np
import pytest

import gpu
from gpu_contenders import Entry
from helpers import BUILD, ROOT, execute


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    small = "--toy", "--mib=1", "--seconds=0.001", "--contenders=braze"
    return lambda *names: execute(sys.executable, ROOT / "tests/bench/gpu.py", *small, *names)


def test_each_row_has_a_line_before_the_table(bench, tmp_path):
    done = bench("prompt", "tiny_chain", "--json", tmp_path / "rows.json")
    assert done.returncode == 0, done.stdout + done.stderr
    progress, table = done.stdout.split("steady launch")
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert list(rows) == ["prompt_f16", "prompt_int4", "tiny_chain"]
    for name, row in rows.items():
        assert f"{name}, braze: {row['braze'] * 1e6:.1f} us" in progress
        assert name in table


def test_past_its_time_limit_it_still_prints_the_table(bench):
    done = bench("decode_f16", "--minutes=0")
    assert ["decode_f16", "late"] in map(str.split, done.stdout.splitlines())
    assert done.returncode == 1


def test_a_wrong_result_gets_no_time():
    entry = Entry(lambda: [np.full(4, 1.001)], lambda _: None, np.asarray)
    with pytest.raises(ValueError, match=r"relative error 1\.0e-03"):
        gpu.measure(entry, gpu.sample([np.ones(4)]), 1e-4, 0.001)
