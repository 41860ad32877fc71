# SPDX-License-Identifier: MIT
"""These tests need PyTorch, so they have their own environment: see scripts/make-torch-env."""

from collections.abc import Iterator
from typing import Any

import pytest
import torch

import braze


@pytest.fixture(autouse=True)
def fresh_compiler() -> Iterator[None]:
    torch.compiler.reset()
    torch.manual_seed(0)
    # Otherwise Dynamo would quietly run eagerly.
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        yield


@pytest.fixture
def models(monkeypatch: pytest.MonkeyPatch) -> list[braze.Model]:
    """The models that the back end compiles, as it does."""
    loaded, load = [], braze.load

    def record(*arguments: Any, **options: Any) -> braze.Model:
        loaded.append(load(*arguments, **options))
        return loaded[-1]

    monkeypatch.setattr(braze, "load", record)
    return loaded


@pytest.fixture
def feeds(monkeypatch: pytest.MonkeyPatch) -> dict[str, torch.Tensor]:
    """The inputs of the latest run of a model."""
    latest, run = {}, braze.Model.run

    def record(model: braze.Model, inputs: dict[str, Any], **options: Any) -> Any:
        tensors = {name: torch.from_dlpack(tensor) for name, tensor in inputs.items()}
        latest.clear()
        latest.update(tensors)
        return run(model, tensors, **options)

    monkeypatch.setattr(braze.Model, "run", record)
    return latest


@pytest.fixture
def no_fallback(caplog: pytest.LogCaptureFixture, models: list[braze.Model]) -> Iterator[None]:
    yield
    assert [r.message for r in caplog.get_records("call") if r.name == "braze.torch"] == []
    assert models
