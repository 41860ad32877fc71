# SPDX-License-Identifier: MIT
"""Deadlines, cancelling and Ctrl-C. Each of these models would otherwise never end."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import braze
from helpers import build, cli_run

LOOP = """y = Loop(trips, , x) <body = b (int64 i, bool c, float[2] a) => (d, e) {
    d = Identity(c) e = %s(a) }>"""
ENDLESS = {"trips": np.int64(2**47), "x": np.float32([1, 2])}
BRIEF = ENDLESS | {"trips": np.int64(3)}


def loop(operator="Neg"):
    return build("int64 trips, float[2] x", LOOP % operator).SerializeToString()


def chain(length):
    """Each node needs a kernel of its own."""
    lines = [f"%v{i + 1}: float32[{i + 1}] = pad %v{i}, %zero starts=[1]" for i in range(length)]
    head = "braze-graph 1\ninput v0: float32[0]\ninput zero: float32[]"
    return "\n".join([head, *lines, f"output y = %v{length}"]).encode()


@pytest.mark.parametrize("operator", ["Neg", "Identity"])
def test_a_deadline_stops_a_loop_and_spoils_nothing(operator):
    model = braze.load(loop(operator))
    with pytest.raises(braze.DeadlineError, match="the deadline has passed"), braze.watch(0.05):
        model.run(ENDLESS)
    assert np.abs(model.run(BRIEF)[0]).tolist() == [1, 2]


@pytest.mark.parametrize(("rows", "threads"), [(32, 1), (64, 2)])
def test_a_deadline_stops_a_kernel_of_few_slow_tasks(rows, threads):
    shape = f"float32[{rows}, 50000000]"
    source = f"""braze-graph 1
        input x: float32[{rows}]
        %n: int64[{rows}, 50000000] = iota axis=1
        %i: {shape} = cast %n
        %b: {shape} = broadcast %x axes=[0]
        %a: {shape} = add %i, %b
        %t: {shape} = tanh %a
        %y: float32[{rows}] = reduce %t combiner=add axes=[1]
        output y = %y"""
    model = braze.load(source.encode(), "cpu", threads=threads)
    with pytest.raises(braze.DeadlineError), braze.watch(0.05):
        model.run({"x": np.zeros(rows, np.float32)})


def test_a_deadline_stops_compiling():
    with pytest.raises(TimeoutError), braze.watch(0.05):
        braze.load(chain(20_000), fusion="none")


def test_the_earlier_deadline_holds_and_only_on_its_thread():
    model = braze.load(loop())
    with braze.watch(0), ThreadPoolExecutor(1) as pool:
        with pytest.raises(braze.DeadlineError), braze.watch(float("inf")):
            model.run(BRIEF)
        assert pool.submit(model.run, BRIEF).result()[0].tolist() == [-1, -2]


def test_another_thread_cancels():
    model, cancel = braze.load(loop()), threading.Event()

    def serve():
        with braze.watch(cancel=cancel):
            model.run(ENDLESS)

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(serve)
        with pytest.raises(TimeoutError):
            run.result(0.1)
        cancel.set()
        assert isinstance(run.exception(60), braze.CancelledError)


def test_a_stopped_run_leaves_a_state_as_it_was():
    source = build("int64 trips, float[2] x", LOOP % "Cos" + " z = Neg(y)", "y, z")
    state = braze.State(braze.load(source.SerializeToString(), state={"y": "x"}))
    with pytest.raises(braze.DeadlineError), braze.watch(0.05):
        state.run({"trips": ENDLESS["trips"]})
    assert state.run({"trips": np.int64(1)})[0].tolist() == [-1, -1]


@pytest.mark.parametrize("call", ["run", "load"])
def test_ctrl_c(call):
    model, source = braze.load(loop()), chain(20_000)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt), braze.watch(60):
        model.run(ENDLESS) if call == "run" else braze.load(source, fusion="none")
    signal.signal(signal.SIGINT, previous)
    assert model.run(BRIEF)[0].tolist() == [-1, -2]


def test_a_signal_handler_may_use_braze():
    model, results = braze.load(loop()), []

    def handle(*_):
        results.append(model.run(BRIEF)[0].tolist())
        if len(results) == 1:
            os.kill(os.getpid(), signal.SIGUSR1)
        else:
            raise LookupError

    previous = signal.signal(signal.SIGUSR1, handle)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    with pytest.raises(LookupError), braze.watch(60):
        model.run(ENDLESS)
    signal.signal(signal.SIGUSR1, previous)
    assert results == [[-1, -2]] * 2


def test_the_cli(tmp_path):
    (tmp_path / "a.onnx").write_bytes(loop())
    done = cli_run(tmp_path / "a.onnx", ENDLESS, tmp_path, "--timeout=0.2")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("the deadline has passed\n")
    assert not (tmp_path / "out").exists()
    assert cli_run(tmp_path / "a.onnx", BRIEF, tmp_path, "--timeout=60").returncode == 0
