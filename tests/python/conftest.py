# SPDX-License-Identifier: MIT
import os
from pathlib import Path

import huggingface_hub
import onnx
import pytest

import helpers

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A small ONNX model with the signature of BERT."""
    path = tmp_path_factory.mktemp("models") / "encoder.onnx"
    onnx.save(helpers.small_encoder(), path)
    return path


@pytest.fixture(scope="session")
def minilm() -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    except Exception as error:  # the client's network errors share no base class
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"cannot download {REPOSITORY}: {type(error).__name__}: {error}")
