# SPDX-License-Identifier: MIT
"""These tests need "cuda": a GPU, or the stand-in on LD_LIBRARY_PATH. They need no network."""

import pytest

from cuda_driver import Gpu


@pytest.fixture(scope="session")
def gpu() -> Gpu:
    return Gpu()
