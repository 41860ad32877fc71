# SPDX-License-Identifier: MIT
"""A model in a server: memory that runs out, many threads, forks, and a great many runs."""

import os
import re
import sys

import pytest

import braze
from helpers import BUILD, build, execute, noise, output_of

LOOP = """y, z = Loop(trips, go, x) <body = b (int64 i, bool c, float[n, 64] a) => (d, e, f) {
    d = Not(c) e = Neg(a) f = Identity(a) }>"""

MODELS = {
    "layer": build("float[n, 64] x", "p = MatMul(x, w) y = Softmax(p)", w=noise(64, 64)),
    "loop": build("float[n, 64] x, int64 trips", LOOP, "y, z", go=True),
    "axes": build("float[n, 64] x, int64[1] axes", "y = ReduceMax(x, axes)"),
    "tiny": build("float[n] x", "y = Neg(x)"),
}


@pytest.fixture
def saved(tmp_path):
    def save(name):
        path = tmp_path / name
        path.write_bytes(MODELS[name.removesuffix(".bzp")].SerializeToString())
        if name.endswith(".bzp"):
            braze.load(path.read_bytes(), "cpu").save(path)
        return path

    return save


@pytest.mark.parametrize(
    ("name", "kind", "cached"),
    [
        *((name, "system", True) for name in ("layer", "loop", "axes", "loop.bzp")),
        *((name, "arena", True) for name in ("layer", "loop", "axes", "loop.bzp")),
        ("tiny", "system", False),
        ("tiny", "arena", False),
    ],
)
def test_each_allocation_fails_in_turn(saved, name, kind, cached, monkeypatch, tmp_path):
    """A model has thousands of objects in arenas. BRAZE_TEST_STRIDE=1 fails each of those too."""
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache") if cached else "")
    stride = os.environ.get("BRAZE_TEST_STRIDE", 29) if kind == "arena" and name in MODELS else 1
    printed = output_of(execute(BUILD / "tests/soak/allocations", kind, stride, saved(name)))
    tried, reported = map(int, re.findall(r"\d+", printed))
    assert reported > tried / 2 > 5


@pytest.mark.parametrize("name", ["layer", "loop", "axes"])
def test_eight_threads_under_tsan(saved, name, monkeypatch, tmp_path):
    (tmp_path / "suppressions").write_text("called_from_lib:libLLVM\n")  # its atomics are not seen
    monkeypatch.setenv("TSAN_OPTIONS", f"suppressions={tmp_path}/suppressions")
    assert output_of(execute(BUILD / "tests/soak/threads", saved(name))) == ""


FORKING = """
import os, sys, threading, numpy as np, braze
model = braze.load(sys.argv[1], sys.argv[2], threads=2)
feeds = {"x": np.ones((2000, 64), np.float32)}
[expected] = model.run(feeds)

def keep_busy():
    while busy:
        model.run(feeds)

busy = sys.argv[2] == "cpu"
thread = threading.Thread(target=keep_busy)
thread.start()
for _ in range(10):
    if not os.fork():
        try:
            print(np.array_equal(model.run(feeds)[0], expected), flush=True)
        except braze.DeviceError as error:
            print(error, flush=True)
        del model
        os._exit(0)
    assert os.wait()[1] == 0
busy = False
thread.join()
assert np.array_equal(model.run(feeds)[0], expected)
"""


@pytest.mark.parametrize(
    ("device", "outcome"),
    [("cpu", "True"), ("cuda", "CUDA does not work in a child forked after it has started")],
)
def test_a_forked_child(saved, device, outcome, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{BUILD}/tests/stand-in", os.pathsep)
    source = FORKING if device == "cpu" else FORKING.replace("2000", "2")
    lines = output_of(execute(sys.executable, "-c", source, saved("layer"), device)).splitlines()
    assert [line.endswith(outcome) for line in lines] == [True] * 10, lines


def resident_kib():
    with open("/proc/self/status") as status:
        return int(re.search(r"RssAnon:\s*(\d+)", status.read())[1])


@pytest.mark.parametrize(
    ("body", "runs"),
    [
        ("t = ReduceMax(z) y = Add(x, t)", 1_000_000),
        ("t = NonZero(z) y = Size(t)", 100_000),
    ],
    ids=["one job", "stages"],
)
def test_memory_stays_flat_while_shapes_change(body, runs):
    """No two runs have the same shapes. A leak of 16 bytes a run would show."""
    source = build("float[n] x, float[m] z", body).SerializeToString()
    model, data = braze.load(source, "cpu", threads=1), noise(1000)
    parts = [data[:length] for length in range(1000, 0, -1)]
    sizes = []
    for x in parts[: runs // len(parts)]:
        for z in parts:
            model.run({"x": x, "z": z})
        sizes.append(resident_kib())
    assert max(sizes) - sizes[2] < 512
