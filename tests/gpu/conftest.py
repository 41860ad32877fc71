# SPDX-License-Identifier: MIT
"""These tests need "cuda": a GPU, or the stand-in on LD_LIBRARY_PATH. They need no network."""

import ctypes
import os
import re
from pathlib import Path

import pytest

from cuda_driver import Gpu

# Timings would decide which form a test gets, and on the stand-in they mean nothing.
os.environ.setdefault("BRAZE_CUDA_FORMS", "untuned")


class Counts(ctypes.Structure):
    header = (Path(__file__).parents[1] / "stand-in/stand_in.h").read_text()
    lines = re.findall(r"uint64_t (.*?);", header)
    _fields_ = [(name, ctypes.c_uint64) for line in lines for name in line.split(", ")]


@pytest.fixture(scope="session")
def gpu() -> Gpu:
    return Gpu()


@pytest.fixture
def counts(gpu: Gpu) -> Counts:
    if gpu.is_real:
        pytest.skip("only the stand-in counts what happens")
    return Counts.in_dll(gpu.library, "stand_in_counts")
