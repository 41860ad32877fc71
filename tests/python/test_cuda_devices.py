# SPDX-License-Identifier: MIT
"""How the CLI fares with each kind of NVIDIA machine, as the stand-in plays it."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import BUILD, build, cli, cli_run, execute, noise, output_of, reference, tokens

FEEDS = tokens(2, 5)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))

    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"BRAZE_STAND_IN_{name.upper()}", str(value))

    return configure


@pytest.fixture
def runs(encoder, tmp_path):
    def check(model, *options):
        printed = output_of(cli_run(model, FEEDS, tmp_path, *options))
        states = np.load(tmp_path / "out/states.npy")
        np.testing.assert_allclose(states, reference(encoder, FEEDS), atol=1e-5)
        return printed

    return check


@pytest.mark.parametrize(
    ("settings", "device"),
    [({}, "auto"), ({"gpus": 2}, "cuda:1"), ({"sm": 120}, "cuda"), ({"no_blas": 1}, "cuda")],
    ids=["auto", "a second GPU", "newer than NVRTC", "no cuBLASLt"],
)
def test_it_runs(machine, runs, encoder, settings, device):
    machine(**settings)
    assert "ran on the GPU" in runs(encoder, "--device", device)


def test_a_run_says_when_it_did_without_cublaslt(machine, tmp_path):
    model = build("float[n, 256] x", "y = MatMul(x, w)", w=noise(256, 256))
    onnx.save(model, tmp_path / "a.onnx")
    endings = {0: "", 1: ", but without cuBLASLt: cublasLtCreate gave status 1"}
    for no_blas, ending in endings.items():
        machine(no_blas=no_blas)
        printed = output_of(cli_run(tmp_path / "a.onnx", {"x": noise(64, 256)}, tmp_path))
        assert printed.splitlines()[-1] == f"ran on the GPU{ending}"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"gpus": 0}, "cannot start the NVIDIA driver: there is no CUDA device"),
        ({"sm": 75}, "is sm_75, and braze needs sm_80 or later"),
        ({"version": 11080}, "the NVIDIA driver is for CUDA 11.8, and braze needs 12.1"),
    ],
)
def test_auto_passes_over_what_cuda_complains_of(
    machine, runs, encoder, tmp_path, settings, complaint
):
    machine(**settings)
    for option in ("--device=cuda", "--no-fallback"):
        assert complaint in cli_run(encoder, FEEDS, tmp_path, option).stderr
    assert complaint in output_of(cli("devices"))
    assert "GPU" not in runs(encoder)


def test_a_full_gpu(machine, encoder, tmp_path):
    machine(memory=1000)
    done = cli_run(encoder, FEEDS, tmp_path, "--device=cuda")
    assert "bytes for weights: cannot allocate GPU memory: out of memory" in done.stderr


def test_a_program_and_the_cache_spare_the_compiler(machine, runs, encoder, tmp_path, monkeypatch):
    output_of(cli("compile", encoder, "-o", tmp_path / "a.bzp", "--target=cuda"))
    machine(sm=90)
    runs(tmp_path / "a.bzp")
    monkeypatch.setenv("PATH", "")  # the stand-in's NVRTC runs g++
    assert "ran on the GPU" in runs(tmp_path / "a.bzp")
    machine(sm=89)
    assert "NVRTC cannot compile" in cli_run(tmp_path / "a.bzp", FEEDS, tmp_path).stderr


def test_the_real_nvrtc_takes_the_kernels(encoder, tmp_path, monkeypatch):
    """With only the driver stood in for, a load gets as far as refusing a real cubin."""
    (tmp_path / "libcuda.so.1").symlink_to(BUILD / "tests/stand-in/libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    done = cli_run(encoder, FEEDS, tmp_path, "--device=cuda")
    assert "cannot load the kernels: the image is invalid" in done.stderr


@pytest.fixture
def real_nvrtc():
    program = "import ctypes; ctypes.CDLL('libnvrtc.so.13'); print(open('/proc/self/maps').read())"
    folder = re.search(r"(/.*)/libnvrtc\.so", output_of(execute(sys.executable, "-c", program)))[1]
    return Path(folder, "libnvrtc.so.13")


def cli_with_nvrtc_by_path(nvrtc, folder, *arguments):
    """Runs on the stand-in's driver, with a dynamic linker that knows no folder of NVIDIA's."""
    (folder / "libcuda.so.1").symlink_to(BUILD / "tests/stand-in/libcuda.so.1")
    braze = BUILD / "bin/braze"
    linker = re.search(r"^\s*(/\S*/ld-\S*)", output_of(execute("ldd", braze)), re.M)[1]
    options = ["--inhibit-cache", "--library-path", folder, "--preload", nvrtc]
    return execute(linker, *options, braze, *arguments)


def test_nvrtc_that_was_opened_by_its_path_finds_its_builtins(real_nvrtc, tmp_path):
    listed = output_of(cli_with_nvrtc_by_path(real_nvrtc, tmp_path, "devices"))
    assert re.search(r"^cuda:0 +default ", listed, re.M)


def test_auto_passes_over_nvrtc_that_cannot_compile(real_nvrtc, tmp_path):
    """A link to NVRTC from another folder has no builtins library beside it."""
    nvrtc = tmp_path / real_nvrtc.name
    nvrtc.symlink_to(real_nvrtc)
    listed = output_of(cli_with_nvrtc_by_path(nvrtc, tmp_path, "devices"))
    assert re.search(r"^cuda:0 +unusable .*failed to open libnvrtc-builtins", listed, re.M)
    assert re.search(r"^cpu:\w+ +default ", listed, re.M)


def test_without_llvm(machine, encoder, tmp_path):
    braze = BUILD / "without-llvm/braze"
    assert "LLVM" not in output_of(execute("ldd", braze))
    assert "built without LLVM" in execute(braze, "explain", encoder, "--device=cpu").stderr
    sizes = ["--dim=batch=1", "--dim=seq=2", "--seconds=0.01"]
    assert "ran on the GPU" in output_of(execute(braze, "bench", encoder, *sizes))
