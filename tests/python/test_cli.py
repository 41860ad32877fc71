# SPDX-License-Identifier: MIT
"""The braze command."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import braze
from graphs import text
from helpers import BUILD, WIDTH, cli, cli_run, identity, output_of, reference, tokens

CUBE = np.arange(24).reshape(2, 3, 4)


def copy_through(x, folder, output="y"):
    shape = ", ".join(map(str, x.shape))
    (folder / "copy.bzg").write_bytes(identity(x.dtype.name, shape, output))
    return output_of(cli_run(folder / "copy.bzg", {"x": x}, folder))


def test_run(encoder, tmp_path):
    feeds = tokens(3, 7)
    printed = output_of(cli_run(encoder, feeds, tmp_path, "--threads", 2, "--dim", "seq=7"))
    assert printed == f"{tmp_path}/out/states.npy: float32[3, 7, {WIDTH}]\n"
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["states.npy"]
    states = np.load(tmp_path / "out/states.npy")
    np.testing.assert_allclose(states, reference(encoder, feeds), atol=1e-5)


@pytest.mark.parametrize(
    "x",
    [
        *(CUBE.astype(code) for code in "?bhilBHILefd"),
        CUBE.astype(">i4"),
        np.asfortranarray(CUBE),
        np.asfortranarray(CUBE.astype(">f8")),
        CUBE[:, :0],
        np.arange(5),
        np.array(7),
    ],
    ids=lambda x: f"{x.dtype.str}{x.shape}",
)
def test_npy_files_agree_with_numpy(x, tmp_path):
    copy_through(x, tmp_path)
    y = np.load(tmp_path / "out/y.npy")
    assert (y.dtype.name, y.shape, y.tolist()) == (x.dtype.name, x.shape, x.tolist())


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("../escape", "%2E.%2Fescape.npy"),
        ("/model/out:0", "%2Fmodel%2Fout:0.npy"),
        ("%2F", "%252F.npy"),
    ],
)
def test_an_output_name_is_never_a_path(name, file, tmp_path):
    copy_through(CUBE, tmp_path, name)
    assert set(tmp_path.rglob("*.npy")) == {tmp_path / "0.npy", tmp_path / "out" / file}


def test_long_output_names_stay_apart(tmp_path):
    for ending in "ab":
        copy_through(CUBE, tmp_path, "x" * 500 + ending)
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_outputs_appear_together_or_not_at_all(tmp_path):
    (tmp_path / "two.bzg").write_bytes(identity("int64", "n") + b"output z = %x\n")
    (tmp_path / "out/z.npy").mkdir(parents=True)
    done = cli_run(tmp_path / "two.bzg", {"x": np.arange(3)}, tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"braze: cannot write {tmp_path}/out/z.npy: it is a folder\n"
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["z.npy"]


def test_explain(encoder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    report = json.loads(output_of(cli("explain", encoder, "--json")))
    assert report == braze.load(encoder).explain()
    summary = output_of(cli("explain", encoder))
    assert summary.startswith(f"11 nodes in, {len(report['kernels'])} kernels out")
    assert "input_ids: int64[batch, seq]" in summary
    assert all(kernel["name"] in summary for kernel in report["kernels"])


@pytest.mark.parametrize(
    ("stage", "word"),
    [("graph", "contract"), ("kernel", "load"), ("llvm", "define"), ("asm", "ret")],
)
def test_emit(encoder, stage, word):
    assert word in output_of(cli("explain", encoder, "--emit", stage))


def test_compile_for_several_targets(encoder, tmp_path):
    program, feeds = tmp_path / "a.bzp", tokens(2, 5)
    targets = [f"--target={d.name}" for d in braze.devices() if d.name.startswith("cpu:")]
    assert output_of(cli("compile", encoder, "-o", program, *targets)) == ""
    assert braze.load(program).device == braze.load(encoder).device
    for device in (device.name for device in braze.devices() if device.usable):
        output_of(cli_run(program, feeds, tmp_path, "--device", device))
        states = np.load(tmp_path / "out/states.npy")
        np.testing.assert_allclose(states, reference(encoder, feeds), atol=1e-5)


def test_a_node_is_no_target(encoder, tmp_path):
    done = cli("compile", encoder, "-o", tmp_path / "a.bzp", "--target=/dev/accel/accel0")
    assert "/dev/accel/accel0: a node is no target" in done.stderr


def test_bench_makes_up_what_is_not_given(encoder, tmp_path):
    common = ("bench", encoder, "--seconds", 0.01)
    figures = json.loads(output_of(cli(*common, "--dim=batch=2", "--dim=seq=4", "--json")))
    assert figures["runs"] >= 5
    assert 0 < figures["min"] <= figures["median"] <= figures["p99"]

    np.save(tmp_path / "ids.npy", tokens(3, 6)["input_ids"])
    table = output_of(cli(*common, "--input", f"input_ids={tmp_path}/ids.npy"))
    assert "attention_mask: int64[3, 6]" in table
    assert "add --dim seq=N" in cli(*common, "--dim=batch=2").stderr


def test_devices_help_and_version():
    rows = [line.split() for line in output_of(cli("devices")).splitlines()]
    assert [row[0] for row in rows] == [device.name for device in braze.devices()]
    assert [row[1] for row in rows].count("default") == 1
    assert output_of(cli("run", "--help")).startswith("Usage: braze")
    assert output_of(cli("--version")) == f"braze {braze.__version__}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "no command given"),
        ("fly", "unknown command fly"),
        ("explain", "explain needs a MODEL"),
        ("explain a b", "unexpected argument b"),
        ("explain a --fast", "unknown option --fast"),
        ("explain a -xy", "unknown option -x"),
        ("explain a --emit", "--emit needs a value"),
        ("explain a --emit asm --json", "exclude each other"),
        ("explain a --input x=y", "explain does not take --input"),
        ("explain a --threads 0", "--threads: expected a whole number of at least 1"),
        ("bench a --dim n", "expected NAME=N"),
        ("bench a --seconds nan", "expected a positive number"),
        ("bench a --timeout 0", "expected a positive number"),
        ("run a", "run needs --output-dir"),
        ("compile a", "compile needs -o"),
    ],
)
def test_misuse(line, words):
    done = cli(*line.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_kernels_have_names_in_perf(tmp_path):
    (tmp_path / "graph").write_bytes(text("%a = sin %x\n%y = exp %a\noutput y = %y"))
    command = [BUILD / "bin/braze", "bench", tmp_path / "graph", "--dim=n=4", "--seconds=0.01"]
    with subprocess.Popen([*command, "--device=cpu"], env={"BRAZE_PERF_MAP": "1"}) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
    lines = path.read_text()
    path.unlink()
    assert re.fullmatch(r"[0-9a-f]+ [0-9a-f]+ k0_sin_exp\n", lines)
