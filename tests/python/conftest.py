# SPDX-License-Identifier: MIT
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
def download():
    def fetch(repository: str, name: str) -> Path:
        return Path(huggingface_hub.hf_hub_download(repository, name))

    return fetch


@pytest.fixture(scope="session")
def minilm(download) -> Path:
    return download(REPOSITORY, "onnx/model.onnx")
