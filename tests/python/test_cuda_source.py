# SPDX-License-Identifier: MIT
"""NVIDIA's own compiler takes the source of the benchmarks' kernels, and spills no registers."""

import os
import re
from pathlib import Path

import pytest

from graphs import command, rotary
from helpers import BUILD, cli, execute, output_of
from tracing import to_onnx
from workloads import WORKLOADS

ARCHITECTURES = ["80", "90"]


@pytest.fixture(scope="module")
def nvcc():
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return [*toolkit.glob("bin/nvcc"), *BUILD.glob("cuda-venv/lib/*/*/nvidia/*/bin/nvcc")][0]


def assert_compiles_without_spills(nvcc, model, folder):
    source = output_of(cli("explain", model, "--emit", "cuda"))
    (folder / "model.cu").write_text(source)
    targets = [f"-gencode=arch=compute_80,code=sm_{sm}" for sm in ARCHITECTURES]
    flags = ["-fatbin", "--resource-usage", "--Werror=all-warnings", "-o", folder / "model.fatbin"]
    done = execute(nvcc, *targets, *flags, folder / "model.cu")
    assert done.returncode == 0, done.stderr
    spills = re.findall(r"(\d+) bytes spill stores", done.stderr)
    assert spills == ["0"] * (source.count("__global__") * len(ARCHITECTURES))


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(nvcc, name, tmp_path):
    (tmp_path / "model.onnx").write_bytes(to_onnx(WORKLOADS[name]()))
    assert_compiles_without_spills(nvcc, tmp_path / "model.onnx", tmp_path)


def test_minilm(nvcc, minilm, tmp_path):
    assert_compiles_without_spills(nvcc, minilm, tmp_path)


@pytest.mark.parametrize(("half", "sm"), [("float16", 80), ("bfloat16", 90)])
def test_16_bit_arithmetic(nvcc, half, sm, tmp_path):
    source = command("explain", rotary(half), "--emit", "cuda", "--device", f"cuda:sm_{sm}")
    assert f"= bz_mul_{half}(" in source
    (tmp_path / "model.cu").write_text(source)
    flags = ["-cubin", f"-arch=sm_{sm}", "--Werror=all-warnings", "-o", tmp_path / "model.cubin"]
    output_of(execute(nvcc, *flags, tmp_path / "model.cu"))


def test_large_products_go_to_the_library(minilm):
    source = output_of(cli("explain", minilm, "--emit", "cuda"))
    names = re.findall(r"^k\d+_\w*contract\w*", source, re.M)
    products = [name for name in names if "_gemv" not in name]
    assert source.count("cuBLASLt") == len([name for name in products if "exp" not in name]) > 0
