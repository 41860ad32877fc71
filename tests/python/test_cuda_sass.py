# SPDX-License-Identifier: MIT
"""The machine code that the real NVRTC makes of the fast forms, for three generations of GPU."""

import ctypes
import functools
import importlib.metadata
import re

import numpy as np
import pytest

from gpu_models import Builder
from graphs import command
from helpers import execute, output_of

TENSOR_CORES = ["HMMA.16816.F32", "LDSM.16.", "LDGSTS.E.BYPASS.128"]
WIDE_LOADS = ["LDG.E.128"]


def attention():
    """It has the heads of Llama 3 8B, which take the most registers, and a cache."""
    b = Builder("float16")
    heads = {"q": 32, "k": 8, "v": 8}
    q, k, v = (b.input(name, "batch", count, "seq", 128) for name, count in heads.items())
    past = [b.input(name, "batch", 8, "past", 128) for name in ("past_k", "past_v")]
    return b.finish(b.node("Attention", q, k, v, "", *past, is_causal=1))


def convolution():
    b = Builder("float16")
    x = b.node("Transpose", b.input("x", "batch", "side", "side", 64), perm=[0, 3, 1, 2])
    y = b.node("Relu", b.node("Conv", x, b.weights(128, 64, 3, 3), b.weights(128), pads=[1] * 4))
    return b.finish(b.node("Transpose", y, perm=[0, 2, 3, 1]))


def matmul(int4):
    b = Builder("float16", int4)
    return b.finish(b.matmul(b.input("x", "rows", 2048), 2048, 2048))


def int8_matmul():
    b = Builder("int32")
    x = b.input("x", "rows", 2048, element=2)
    return b.finish(b.node("MatMulInteger", x, b.constant(np.ones((2048, 2048), np.int8))))


# For each model, these are the forms that are read, and what each must have.
KERNELS = {
    "attention": (attention, {"flash": TENSOR_CORES, "split": TENSOR_CORES}),
    "convolution": (convolution, {"mma128": TENSOR_CORES, "mma64": TENSOR_CORES}),
    "float16": (lambda: matmul(False), {"gemv1": WIDE_LOADS, "gemv8": WIDE_LOADS}),
    "int4": (
        lambda: matmul(True),
        {"gemv1": WIDE_LOADS, "gemv8": WIDE_LOADS, "mma128": TENSOR_CORES},
    ),
    "int8": (int8_matmul, {"gemv1": WIDE_LOADS, "mma128": ["IMMA.16832.U8.S8", *TENSOR_CORES[1:]]}),
}


@functools.cache
def source_of(name):
    """Returns the prelude and the functions of the forms that are read."""
    build, forms = KERNELS[name]
    prelude, *functions = re.split(r'(?=extern "C")', command("explain", build(), "--emit=cuda"))
    wanted = re.compile(rf"_({'|'.join(forms)})(_finish)?\(")
    return prelude + "".join(filter(wanted.search, functions))


def compile_as_braze_does(source, sm):
    nvrtc, program, size = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p(), ctypes.c_size_t()
    options = [f"--gpu-architecture=sm_{sm}".encode(), b"--std=c++17", b"--minimal", b"--no-cache"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * 4)(*options))
    part = "ProgramLog" if failed else "CUBIN"
    getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
    contents = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{part}")(program, contents)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert not failed, contents.value.decode()
    return contents.raw


@pytest.mark.parametrize("sm", [80, 90, 120])
@pytest.mark.parametrize("name", KERNELS)
def test_it_has_the_instructions_and_uses_no_local_memory(name, sm, tmp_path):
    files = importlib.metadata.files("nvidia-cuda-nvdisasm")
    nvdisasm = next(file.locate() for file in files if file.name == "nvdisasm")
    (tmp_path / "forms.cubin").write_bytes(compile_as_braze_does(source_of(name), sm))
    sass = output_of(execute(nvdisasm, "--print-code", tmp_path / "forms.cubin"))
    functions = dict(re.findall(r"^\.text\.\w+_(\w+):(.*?)(?=^\.text\.|\Z)", sass, re.M | re.S))
    for form, instructions in KERNELS[name][1].items():
        assert [i for i in instructions if i not in functions[form]] == [], form
    assert not re.findall(r"\b(?:LDL|STL)\b", sass)
