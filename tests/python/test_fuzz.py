# SPDX-License-Identifier: MIT
"""A short run of each fuzz target, always on the same inputs. `make fuzz` makes long ones."""

import pytest

import seeds
from helpers import BUILD, execute

COUNTS = {"onnx": 250, "text": 120, "bzp": 300, "npy": 5000, "config": 3000, "commands": 5000}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds")
    seeds.write(path, every=10)
    return path


@pytest.mark.parametrize("target", COUNTS)
def test_mutations(folder, target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = sorted((folder / target).iterdir())
    done = execute(BUILD / "tests/fuzz" / target, COUNTS[target], *inputs)
    assert (done.returncode, done.stderr) == (0, ""), f"the input is {tmp_path}/input"
