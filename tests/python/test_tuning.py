# SPDX-License-Identifier: MIT
"""What braze shows to someone who tunes a model: explanations, help, progress, logs, profiles."""

import json
import logging
import os
import pty
import re
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import braze
from helpers import BUILD, build, cli, noise, output_of, tokens

BRANCH = """s = ReduceSum<keepdims=0>(x) c = Greater(s, zero)
    t = If(c)<then_branch = a () => (p) { p = Sin(x) }, else_branch = b () => (q) { q = Cos(x) }>
    y = Exp(t)"""


@pytest.fixture
def stack(tmp_path):
    """Nine equal layers of two kernels, whose nodes have long names that are not ASCII."""
    layers = [f"m{i} = MatMul(x{i}, w{i}) x{i + 1} = Softmax(m{i})" for i in range(9)]
    weights = {f"w{i}": noise(64, 64) + i for i in range(9)}
    model = build("float[rows, 64] x0", " ".join(layers), "x9", **weights)
    for node in model.graph.node:
        node.name = "/modèle" * 20 + f"/{node.output[0]}"
    onnx.save(model, tmp_path / "stack.onnx")
    return tmp_path / "stack.onnx"


@pytest.mark.parametrize("columns", [60, 80, 133])
def test_an_explanation_fits_the_terminal(stack, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = output_of(cli("explain", stack)).splitlines()
    assert max(map(len, lines)) == columns
    assert any(line.endswith("/m0") for line in lines)


def test_an_explanation_has_totals_and_shapes_and_folds_layers(stack):
    shown = output_of(cli("explain", stack, "--device=cpu", "--dim=rows=1"))
    kernels = braze.load(stack, "cpu").explain()["kernels"]
    moved = sum(eval(kernel["bytes"], {"rows": 1}) for kernel in kernels)
    assert f"total   {moved / 1000:.3g}k bytes moved" in "".join(shown.splitlines()[:3])
    assert "(the last 2 kernels, 8 more times)" in shown
    assert shown.split("Kernel")[1].count("float32[1, 64]") == 2
    assert (kernels[-1]["shape"], kernels[-1]["outputs"]) == (["rows", 64], ["x9"])
    assert "18 kernels that need --dim" in output_of(cli("explain", stack, "--device=cpu"))


def test_a_picture_joins_the_ports_to_the_stages_that_use_them(tmp_path):
    onnx.save(build("float[8] x", BRANCH, zero=np.float32(0)), tmp_path / "a")
    picture = output_of(cli("explain", tmp_path / "a", "--dot"))
    assert re.findall(r"[io]\d -> k\d|k\d -> o\d", picture) == [
        "i0 -> k0",
        "i0 -> k1",
        "i0 -> k2",
        "k3 -> o0",
    ]
    assert "float32[8]\\n64 bytes" in picture


def test_each_command_has_help_for_its_own_options():
    usage = output_of(cli("--help"))
    flags = ("--dot", "--profile", "--tf32")
    for command in re.findall(r"^  ([a-z]+) ", usage, re.M):
        own = output_of(cli(command, "--help"))
        assert own.startswith(f"Usage: braze {command} ")
        assert max(map(len, own.splitlines())) <= 80
        for flag in flags:
            done = cli(command, *["m"] * ("MODEL" in own), flag)
            assert (f"does not take {flag}" in done.stderr) == (flag not in own)


def test_a_long_compilation_shows_progress_at_a_terminal(stack, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", "")
    ours, theirs = pty.openpty()
    command = [BUILD / "bin/braze", "compile", stack, "-o", tmp_path / "a.bzp", "--fusion=none"]
    with subprocess.Popen([*command, "--device=cpu", "--threads=1"], stderr=theirs) as process:
        # Holding the process up makes the compilation a long one on any machine.
        while process.poll() is None and not select.select([ours], [], [], 0.002)[0]:
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            process.send_signal(signal.SIGCONT)
    os.set_blocking(ours, False)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert re.search(rb"compiling kernels: \d+ of \d", shown)
    assert shown.endswith(b"\r\033[K")


def test_the_log_tells_of_loads_and_variants(encoder, caplog):
    caplog.set_level(logging.INFO, "braze")
    model = braze.load(encoder)
    model.run(tokens(2, 5))
    model.specialize()
    assert [re.sub(r" in [\d.]+ s", "", message) for message in caplog.messages] == [
        f"loaded {encoder} for {model.device}",
        "compiled a variant for certain inputs",
    ]


def test_an_interrupt_in_a_log_handler_reaches_the_caller(encoder, caplog, monkeypatch):
    def interrupt(_record):
        raise KeyboardInterrupt

    caplog.set_level(logging.INFO, "braze")
    monkeypatch.setattr(caplog.handler, "emit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        braze.load(encoder)


def test_a_profile_counts_the_runs_of_its_own_thread(encoder, tmp_path):
    model = braze.load(encoder, "cpu")
    with model.profile(tmp_path / "t") as times, ThreadPoolExecutor(1) as pool:
        for _ in range(3):
            model.run(tokens(2, 5))
        pool.submit(model.run, tokens(2, 5)).result()
        with pytest.raises(braze.ArgumentError, match="another thread is observing"):
            pool.submit(model.profile().__enter__).result()
    kernels = [kernel for kernel in model.explain()["kernels"] if not kernel["once"]]
    assert sorted(entry.kernel["name"] for entry in times) == sorted(k["name"] for k in kernels)
    assert {entry.launches for entry in times} == {3}
    assert times[0].seconds >= times[-1].seconds > 0
    events = json.loads((tmp_path / "t").read_text())["traceEvents"]
    assert len(events) == 3 * (len(kernels) + 1)
    with model.profile() as times:
        pass
    assert times == []
