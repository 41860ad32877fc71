# SPDX-License-Identifier: MIT
"""Compile tensor graphs into fused kernels, and run them.

model = braze.load("model.onnx")
outputs = model.run({"x": array})
"""

import json
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypedDict

from braze import _native
from braze._native import GpuArray
from braze.errors import (
    ArgumentError,
    BadIndexError,
    DeviceError,
    Error,
    FileError,
    InternalError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)

__all__ = [
    "ArgumentError",
    "BadIndexError",
    "Decision",
    "Device",
    "DeviceError",
    "Error",
    "FileError",
    "GpuArray",
    "InternalError",
    "Kernel",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Placement",
    "Port",
    "Report",
    "UnsupportedError",
    "devices",
    "load",
]
__version__ = _native.version


class Device(NamedTuple):
    name: str
    description: str
    usable: bool


class Port(NamedTuple):
    """An input or an output. A string in `shape` is a size that each run decides."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    optional: bool


class Placement(NamedTuple):
    """Where a run took place. `reason` says why it fell back to the CPU, if it did."""

    on_gpu: bool
    reason: str | None
    description: str


class Kernel(TypedDict):
    name: str
    kind: str
    ops: list[str]
    nodes: list[str]


class Decision(TypedDict):
    producer: str
    consumer: str
    fused: bool
    reason: str


class Report(TypedDict):
    nodes: int
    kernels: list[Kernel]
    decisions: list[Decision]


class Model(_native.Model):
    """A compiled model, from `load`. Any number of threads may run it at once."""

    @property
    def inputs(self) -> list[Port]:
        return [Port(*port) for port in self._ports(True)]

    @property
    def outputs(self) -> list[Port]:
        return [Port(*port) for port in self._ports(False)]

    @property
    def device(self) -> str:
        return self._device()

    @property
    def placement(self) -> Placement | None:
        """Where the latest run to succeed took place, or None before the first."""
        placement = self._placement()
        return Placement(*placement) if placement else None

    def explain(self) -> Report:
        """Return the kernels in the order of launch, and why operations were fused or not."""
        report: Report = json.loads(self._explain("json"))
        return report

    def emit(self, stage: Literal["graph", "kernel", "llvm", "asm", "cuda"]) -> str:
        """Return the optimised graph, or the generated code, as text."""
        return self._explain(stage)

    def save(self, path: str | os.PathLike[str], targets: Iterable[str] = ()) -> None:
        """Write a .bzp program with code for `targets`, or for the device in use."""
        self._save(os.fsencode(path), (targets,) if isinstance(targets, str) else tuple(targets))


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    device: str = "auto",
    threads: int | None = None,
    fusion: str | None = None,
    *,
    priority: Literal["low", "normal", "high"] = "normal",
    fallback: bool = True,
    tf32: bool = False,
) -> Model:
    """Load an ONNX model, a text graph or a .bzp program, from a path or from its bytes.

    `threads` defaults to the processors that this process may use. `fusion` is "full" or "none";
    it defaults to "full", or to the level that a .bzp program was compiled at. `priority` is the
    class of its jobs on a device node's GPU. Without `fallback`, a run that was meant for a GPU
    fails rather than use the CPU. With `tf32`, a GPU's matrix products may round float32 to TF32.
    """
    options = (device, threads or 0, fusion, priority, fallback, tf32)
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(b"", source, *options)
    if not os.fspath(source):
        raise FileError("the model's path is empty")
    return Model(os.fsencode(source), b"", *options)


def devices() -> list[Device]:
    """Return the devices that this build knows, the preferred ones first."""
    return [Device(*device) for device in _native.devices()]
