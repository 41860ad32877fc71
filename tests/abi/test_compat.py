# SPDX-License-Identifier: MIT
"""What earlier releases wrote, and what was built against them, must keep working."""

import re
from pathlib import Path

import numpy as np
import pytest

import abi
import braze
from helpers import ROOT, assert_same

HERE = Path(__file__).parent

# The executables' revision in each release's program.
RELEASES = {"0.1.0": 1}


def test_the_interface_is_as_recorded():
    recorded, present = set((HERE / "abi.txt").read_text().splitlines()), set(abi.describe())
    assert not recorded - present, "these have changed or gone, which may break their users"
    assert not present - recorded, "these are new: run `make update-abi`"


def expected(x, i, trips, flip):
    n = len(x)
    product = x @ np.arange(24, dtype=np.float32).reshape(4, 6)
    shares = np.exp(product - product.max(1, keepdims=True))
    flat = x.T.ravel()
    padded = np.pad(flat, 1, constant_values=-np.inf)
    pooled = np.float32([padded[2 * at : 2 * at + 3].max() for at in range(2 * n)])
    put = np.full(n, (n + 1) // 2 + min(n, len(i)))
    np.add.at(put, i, np.arange(len(i)))
    states = [-x if flip else x]
    for _ in range(trips):
        states.append(np.tanh(states[-1]))
    return [
        shares / shares.sum(1, keepdims=True),
        x[i],
        np.concatenate([pooled[::-1], flat]).cumsum().astype(np.float16),
        np.argsort(i, kind="stable"),
        put,
        np.arange(trips),
        states[-1],
        np.stack(states[:-1]),
    ]


def assert_works(model):
    for n, trips, given in ((3, 2, {}), (20, 11, {"flip": np.False_})):
        x = (np.arange(4 * n, dtype=np.float32).reshape(n, 4) * 5 % 9 - 4) / 8
        i, total = np.int64([2, -1, 0, 2]), np.ones((2, 4), np.float32)
        outputs = model.run({"x": x, "i": i, "trips": np.int64(trips), "total": total} | given)
        assert_same(outputs, expected(x, i, trips, not given), 1e-5, 1e-6)
        np.testing.assert_array_equal(total, [np.ones(4), 1 + x[0]])


@pytest.mark.parametrize("release", RELEASES)
def test_a_text_graph(release):
    assert_works(braze.load(HERE / f"{release}.bzg", "cpu"))


@pytest.mark.parametrize("release", RELEASES)
def test_a_programs_graph_compiles_again(release):
    assert_works(braze.load(HERE / f"{release}.bzp", "cpu", fusion="loop"))


@pytest.mark.parametrize("release", RELEASES)
def test_a_programs_code_runs_until_the_revision_changes(release, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    header = (ROOT / "userspace/runtime/program/program.h").read_text()
    revision = int(re.search(r"#define BZ_EXECUTABLE_REVISION (\d+)", header)[1])
    assert_works(braze.load(HERE / f"{release}.bzp", "cpu"))
    assert (tmp_path / "cache").exists() == (revision != RELEASES[release])


# These are the kinds of model in each release's folder, with the option that its text graph needs.
# The graph of "state" was printed with its state in it.
KINDS = {"state": None, "branches": {"present": "past"}, "float16": None, "int4": None}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("suffix", [".bzp", ".bzg"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_what_its_release_did(release, kind, suffix, tmp_path):
    path = HERE / release / (kind + suffix)
    model = braze.load(path, "cpu", state=KINDS[kind] if suffix == ".bzg" else None)
    assert not [port for port in model.inputs if "state." in port.name]
    model.save(tmp_path / "again.bzp")
    runs = np.load(path.with_suffix(".npz"))
    for loaded in (model, braze.load(tmp_path / "again.bzp", "cpu")):
        run = braze.State(loaded).run if len(loaded.outputs) > 1 else loaded.run
        for step in range(len(runs) // 2):
            assert_same(run({"x": runs[f"x{step}"]}), [runs[f"y{step}"]], 1e-5, 1e-5)


def test_this_release_has_its_files():
    assert braze.__version__ in RELEASES, "see Compatibility in docs/api.md"
