# SPDX-License-Identifier: MIT
"""libbraze and libbraze-rt, as C programs link to them."""

import ctypes
import re
import sys

import numpy as np
import pytest

import braze
from helpers import BUILD, ROOT, embed_from_c, execute, output_of, reference, tokens

RUNTIME = BUILD / "lib/libbraze-rt.so"
RUNTIME_HEADERS = ("types.h", "braze.h", "cuda.h", "inspect.h", "state.h", "workers.h")


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("device", ctypes.c_char_p),
        ("fusion", ctypes.c_char_p),
        ("threads", ctypes.c_int64),
        ("priority", ctypes.c_char_p),
        ("flags", ctypes.c_uint64),
        ("state", ctypes.c_char_p),
    )


def declared(*headers):
    text = "".join((ROOT / "userspace/include/braze" / name).read_text() for name in headers)
    return set(re.findall(r"\b(braze_\w+)\(", re.sub(r"/\*.*?\*/", "", text, flags=re.S)))


@pytest.mark.parametrize(
    ("library", "headers"),
    [("libbraze", (*RUNTIME_HEADERS, "graph.h", "onnx.h")), ("libbraze-rt", RUNTIME_HEADERS)],
)
def test_exports_are_the_headers(library, headers):
    path = BUILD / f"lib/{library}.so"
    symbols = output_of(execute("nm", "-D", "--defined-only", "--format=just-symbols", path))
    assert set(symbols.split()) - {"BRAZE_0.1"} == {f"{f}@@BRAZE_0.1" for f in declared(*headers)}
    assert f"soname: [{library}.so.0]" in output_of(execute("readelf", "-d", path))


def test_the_runtime_is_small_and_has_no_compiler():
    code_bytes = int(output_of(execute("size", RUNTIME)).splitlines()[1].split()[0])
    assert code_bytes < 300_000
    assert not re.search("LLVM|json", output_of(execute("ldd", RUNTIME)))


def test_the_runtime_runs_a_program(encoder, tmp_path):
    braze.load(encoder).save(tmp_path / "a.bzp")
    feeds = tokens(3, 9)
    states = embed_from_c("embed-rt", tmp_path / "a.bzp", feeds)
    np.testing.assert_allclose(states, reference(encoder, feeds), atol=1e-5)


def test_the_runtime_refuses_a_source_model(encoder):
    done = execute(BUILD / "examples/embed-rt", encoder, "1,2")
    assert (done.returncode, done.stdout) == (1, "")
    assert "not a .bzp program, and libbraze-rt has no compiler" in done.stderr


def test_only_libbraze_recompiles_code_that_does_not_fit(encoder, tmp_path):
    path = tmp_path / "a.bzp"
    braze.load(encoder).save(path, ["cpu:avx2"])
    assert braze.load(path, device="cpu:baseline").device == "cpu:baseline"

    runtime, model = ctypes.CDLL(str(RUNTIME)), ctypes.c_void_p()
    runtime.braze_model_load.restype = ctypes.c_void_p
    runtime.braze_error_message.restype = ctypes.c_char_p
    options = Options(ctypes.sizeof(Options), b"cpu:baseline")
    error = ctypes.c_void_p(
        runtime.braze_model_load(bytes(path), ctypes.byref(options), ctypes.byref(model))
    )
    assert error
    assert b"code fits (it is for cpu:avx2" in runtime.braze_error_message(error)
    runtime.braze_error_free(error)


def test_the_building_example():
    printed = output_of(execute(BUILD / "examples/build"))
    assert printed == "0.3333 0.3333 0.3333\n0.7054 0.2595 0.0351\n"


def test_the_demo_without_a_network(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    printed = output_of(execute(sys.executable, ROOT / "examples/demo.py"))
    assert "offline" in printed
    assert "3 nodes in, 1 kernels out" in printed
    assert re.search(r"^braze +[\d.]+ ms.*\nONNX Runtime +[\d.]+ ms", printed, re.M)
    assert float(re.search(r"differ by (\S+)", printed)[1]) < 1e-6
