# SPDX-License-Identifier: MIT
"""ONNX Runtime's Python interface, on braze. It needs no onnxruntime.

import braze.ort as ort
outputs = ort.InferenceSession("model.onnx").run(None, {"x": array})
"""

from braze.ort import options
from braze.ort.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from braze.ort.provider import library_path
from braze.ort.session import InferenceSession, ModelMetadata, NodeArg
from braze.ort.substitute import install

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "install",
    "library_path",
    "set_default_logger_severity",
]


def get_available_providers() -> list[str]:
    """Return the providers that braze can stand in for here, the preferred one first."""
    return [options.CUDA, options.CPU] if options.has_gpu() else [options.CPU]


def get_device() -> str:
    return "GPU" if options.has_gpu() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Do nothing, for braze's lines go to the logger "braze" of the logging module."""


def disable_telemetry_events() -> None:
    """Do nothing, for braze has no telemetry."""
