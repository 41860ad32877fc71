# SPDX-License-Identifier: MIT
from pathlib import Path

import onnx
import pytest

import helpers


@pytest.fixture(scope="session")
def encoder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A small ONNX model with the signature of BERT."""
    path = tmp_path_factory.mktemp("models") / "encoder.onnx"
    onnx.save(helpers.small_encoder(), path)
    return path
