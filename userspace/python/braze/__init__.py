# SPDX-License-Identifier: MIT
"""Compile tensor graphs into fused kernels, and run them.

model = braze.load("model.onnx")
outputs = model.run({"x": array})
"""

import json
import operator
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol, Self, SupportsIndex, TypedDict

import numpy as np
from numpy.typing import NDArray

from braze import _containers, _native
from braze._containers import PRESENT, SHAPES
from braze._native import GpuArray
from braze._support import numpy_dtype
from braze.errors import (
    ArgumentError,
    BadIndexError,
    BadValueError,
    CancelledError,
    DeadlineError,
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
    "BadValueError",
    "CancelledError",
    "DeadlineError",
    "Decision",
    "Device",
    "DeviceError",
    "Error",
    "FileError",
    "GpuArray",
    "InternalError",
    "Kernel",
    "KernelTime",
    "Metadata",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Placement",
    "Plan",
    "PlannedOutput",
    "Port",
    "Report",
    "SeenShape",
    "State",
    "UnsupportedError",
    "devices",
    "grad",
    "load",
    "watch",
]
__version__ = _native.version

_LONGEST_TIMEOUT = 1e9  # seconds; a deadline has 64 bits


class Device(NamedTuple):
    name: str
    description: str
    usable: bool


class Port(NamedTuple):
    """An input or an output. A string in `shape` is a size that each run decides.

    Each run changes a `written` input in place.
    """

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    optional: bool
    written: bool


class Metadata(NamedTuple):
    """What an ONNX file says about itself. `custom` has its metadata_props."""

    custom: dict[str, str]
    version: int = 0
    producer_name: str = ""
    producer_version: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""


class PlannedOutput(NamedTuple):
    """An output for certain inputs. A size of -1 depends on their data."""

    name: str
    dtype: str
    shape: tuple[int, ...]


class Plan(NamedTuple):
    """What a run would give, and the `workspace` that it needs, or 0 if that is not known."""

    outputs: list[PlannedOutput]
    workspace_bytes: int


class Placement(NamedTuple):
    """Where a run took place. `reason` says why it fell back to the CPU, if it did."""

    on_gpu: bool
    reason: str | None
    description: str


class Kernel(TypedDict):
    name: str
    kind: str
    target: str
    stage: int
    group: bool
    once: bool
    ops: list[str]
    nodes: list[str]
    bytes: int | str
    operations: int | str
    dtype: str
    shape: list[int | str]
    inputs: list[str]
    outputs: list[str]
    reads: list[int]


class KernelTime(NamedTuple):
    """The time that all of a kernel's launches took together."""

    kernel: Kernel
    launches: int
    seconds: float


class Decision(TypedDict):
    producer: str
    consumer: str
    fused: bool
    reason: str


class Report(TypedDict):
    nodes: int
    kernels: list[Kernel]
    decisions: list[Decision]


class SeenShape(TypedDict):
    name: str
    shape: list[int]
    runs: int
    specialised: bool
    specialised_runs: int


class Model(_native.Model):
    """A compiled model, from `load`. Any number of threads may run it at once."""

    @property
    def inputs(self) -> list[Port]:
        return [Port(*port[:-1]) for port in self._ports(True)]

    @property
    def outputs(self) -> list[Port]:
        return [Port(*port[:-1]) for port in self._ports(False)]

    @property
    def metadata(self) -> Metadata:
        entries = self._metadata()
        own = {key: value for key, value, is_custom in entries if not is_custom}
        custom = {key: value for key, value, is_custom in entries if is_custom}
        return Metadata(custom, int(own.pop("version", 0)), **own)

    @property
    def device(self) -> str:
        return self._device()

    @property
    def placement(self) -> Placement | None:
        """Where the latest run to succeed took place, or None before the first."""
        placement = self._placement()
        return Placement(*placement) if placement else None

    def plan(self, inputs: Mapping[str, object], /, outputs: Iterable[str] | None = None) -> Plan:
        """Return the shapes that `run` would give, without running."""
        planned, workspace_bytes = self._plan(inputs, outputs)
        return Plan([PlannedOutput(*output) for output in planned], workspace_bytes)

    def explain(self) -> Report:
        """Return the kernels in the order of launch, and why operations were fused or not."""
        report: Report = json.loads(self._explain("json"))
        return report

    @contextmanager
    def profile(self, trace: str | os.PathLike[str] | None = None) -> Iterator[list[KernelTime]]:
        """Time the kernels of this thread's runs in the block, those of a `State` too.

        When the block ends, the list that it gave has the kernels that ran, longest first, and the
        file `trace` has a timeline in Chrome's trace format.
        """
        times: list[KernelTime] = []
        profile = self._begin_profile()
        try:
            yield times
        finally:
            totals = self._end_profile(profile)
        kernels = self.explain()["kernels"] if totals else []
        times += (KernelTime(kernels[at], launches, ns / 1e9) for at, launches, ns in totals)
        times.sort(key=lambda time: -time.seconds)
        if trace is not None:
            self._write_trace(profile, os.fsencode(trace))

    def shapes(self) -> list[SeenShape]:
        """Return how many runs had each shape, at the inputs and at profile nodes."""
        shapes: list[SeenShape] = json.loads(self._explain("shapes"))
        return shapes

    def emit(self, stage: Literal["graph", "kernel", "llvm", "asm", "cuda"]) -> str:
        """Return the optimised graph, or the generated code, as text."""
        return self._explain(stage)

    def save(self, path: str | os.PathLike[str], targets: Iterable[str] = ()) -> None:
        """Write a .bzp program with code for `targets`, or for the device in use."""
        self._save(os.fsencode(path), (targets,) if isinstance(targets, str) else tuple(targets))


def _whole_ports(ports: list[Port]) -> list[Port]:
    """Return one port for each sequence or optional, with a type such as "sequence(float32)"."""
    names = {port.name for port in ports}
    whole = []
    for part in ports:
        port, name = part, part.name
        if name + SHAPES in names:
            port = port._replace(dtype=f"sequence({port.dtype})", shape=port.shape[1:])
        if name + PRESENT in names:
            port = port._replace(dtype=f"optional({port.dtype})")
        if not any(name.endswith(end) and name[: -len(end)] in names for end in (SHAPES, PRESENT)):
            whole.append(port)
    return whole


class _ContainerModel(Model):
    """A model that takes or gives sequences, as lists, or optionals, which may be None."""

    @property
    def inputs(self) -> list[Port]:
        return _whole_ports(super().inputs)

    @property
    def outputs(self) -> list[Port]:
        return _whole_ports(super().outputs)

    def _to_tensors(self, inputs: Mapping[str, object]) -> dict[str, object]:
        ports = {port.name: port for port in super().inputs}
        tensors = dict(inputs)
        for name, dtype, shape, *_ in ports.values():
            value = inputs.get(name)
            is_absent = value is None and name + PRESENT in ports
            if name + PRESENT in ports:
                tensors[name + PRESENT] = not is_absent
            if name + SHAPES in ports and (is_absent or name in inputs):
                items = [] if is_absent else value
                tensors |= _containers.pad_and_stack(name, items, dtype, len(shape) - 1)
            elif is_absent:
                sizes = [size if isinstance(size, int) else 0 for size in shape]
                tensors[name] = np.zeros(sizes, numpy_dtype(dtype))
        return tensors

    def run(
        self,
        inputs: Mapping[str, object],
        /,
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, object] | None = None,
        workspace: object = None,
    ) -> list[Any]:
        outputs = [port.name for port in self.outputs] if outputs is None else outputs
        wanted = [outputs] if isinstance(outputs, str) else list(outputs)
        parts = {port.name for port in super().outputs}
        names = wanted + [n + end for n in wanted for end in (SHAPES, PRESENT) if n + end in parts]
        results = super().run(self._to_tensors(inputs), names, out=out, workspace=workspace)
        tensors = dict(zip(names, results, strict=True))

        def whole(name: str) -> object:
            if not tensors.get(name + PRESENT, True):
                return None
            shapes = tensors.get(name + SHAPES)
            return tensors[name] if shapes is None else _containers.unstack(tensors[name], shapes)

        return [whole(name) for name in wanted]


class State:
    """What one sequence carries from run to run, for a model that was loaded with `state`."""

    def __init__(self, model: Model) -> None:
        self._model, self._state, self._lock = model, model._new_state(None), threading.Lock()

    @property
    def inputs(self) -> list[Port]:
        """The model's inputs that `run` takes."""
        return [Port(*port[:-1]) for port in self._model._ports(True) if not port[-1]]

    @property
    def outputs(self) -> list[Port]:
        """The model's outputs that `run` gives."""
        return [Port(*port[:-1]) for port in self._model._ports(False) if not port[-1]]

    @property
    def length(self) -> int:
        """The positions that the longest cache holds."""
        with self._lock:
            return self._model._state_length(self._state)

    def run(self, inputs: Mapping[str, object], /) -> list[NDArray[Any]]:
        """As `Model.run`, less the inputs and outputs that the state keeps."""
        with self._lock:
            return self._model._run_state(self._state, inputs)

    @property
    def kept(self) -> list[Port]:
        """The model's inputs that the state keeps. `state[name]` reads or sets one."""
        return [Port(*port[:-1]) for port in self._model._ports(True) if port[-1]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        with self._lock:
            return self._model._get_kept(self._state, name)

    def __setitem__(self, name: str, value: object) -> None:
        with self._lock:
            self._model._set_kept(self._state, name, value)

    def reset(self) -> None:
        """Make the state as it was when it was new."""
        with self._lock:
            self._model._reset_state(self._state)

    def rewind(self, length: int) -> None:
        """Cut every cache to its first `length` positions."""
        with self._lock:
            self._model._rewind_state(self._state, length)

    def select(self, rows: Iterable[SupportsIndex]) -> None:
        """Make the batch of these rows of the present one. They may repeat, as beams do."""
        indices = np.array([operator.index(row) for row in rows], np.int64)
        with self._lock:
            self._model._select_rows(self._state, indices)

    def fork(self) -> Self:
        """Return a copy that shares only the model. `copy.copy` and `copy.deepcopy` do the same."""
        other = object.__new__(type(self))
        with self._lock:
            own = {"_state": self._model._new_state(self._state), "_lock": threading.Lock()}
            vars(other).update(vars(self), **own)
        return other

    def __copy__(self) -> Self:
        return self.fork()

    def __deepcopy__(self, _memo: object) -> Self:
        return self.fork()


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    device: str = "auto",
    threads: int | None = None,
    fusion: str | None = None,
    *,
    priority: Literal["low", "normal", "high"] = "normal",
    fallback: bool = True,
    tf32: bool = False,
    precision: Literal["float32", "bf16"] = "float32",
    state: Mapping[str, str] | None = None,
    programs: bool = True,
    isolated: bool = False,
) -> Model:
    """Load an ONNX model, a text graph or a .bzp program, from a path or from its bytes.

    `threads` defaults to the processors that this process may use. `fusion` is "full", "loop",
    "basic" or "none", and ",cpu=off" or ",gpu=off" may follow; it defaults to "full", or to what a
    .bzp program was compiled with. `priority` is the class of its jobs on a device node's GPU.
    Without `fallback`, a run that was meant for a GPU fails rather than use the CPU. With
    `tf32`, a GPU's matrix products may round float32 to TF32, and with the `precision` "bf16", a
    CPU's may round it to bfloat16. `state` maps outputs to the inputs
    that a `State` takes them back to, as in {"present.*": "past_key_values.*"}. Without `programs`,
    a .bzp program is refused: it holds machine code, so a stranger's must never be loaded.
    An `isolated` model shares no memory, driver client or GPU worker with the process's others.
    """
    if precision not in ("float32", "bf16"):
        raise ArgumentError(f"unknown precision {precision}; use float32 or bf16")
    pairs = ",".join(map("=".join, state.items())) if state else None
    rounding = (tf32, precision == "bf16")
    options = (
        device,
        threads or 0,
        fusion,
        priority,
        fallback,
        *rounding,
        pairs,
        programs,
        isolated,
    )
    if isinstance(source, bytes | bytearray | memoryview):
        model = Model(b"", source, *options)
    elif os.fspath(source):
        model = Model(os.fsencode(source), b"", *options)
    else:
        raise FileError("the model's path is empty")
    # Other models keep the extension's own `run`, which costs less.
    if any(port.name.endswith((SHAPES, PRESENT)) for port in model.inputs + model.outputs):
        model.__class__ = _ContainerModel
    return model


def grad(
    model: Model,
    wrt: str | Iterable[str],
    device: str | None = None,
    threads: int | None = None,
    fusion: str | None = None,
) -> Model:
    """Compile the gradient of `model` with respect to the inputs that `wrt` names.

    It takes the model's inputs, and for each float output NAME that output's gradient,
    "grad_NAME", which for a scalar defaults to one. It returns a gradient for each of `wrt`.
    `device` and `fusion` default to the model's.
    """
    names = (wrt,) if isinstance(wrt, str) else tuple(wrt)
    return model._grad(names, device or model.device, threads or 0, fusion)


class _Flag(Protocol):
    def is_set(self) -> bool: ...


@contextmanager
def watch(timeout: float | None = None, cancel: _Flag | None = None) -> Iterator[None]:
    """Stop this thread's loads and runs in the block after `timeout` seconds, or on `cancel`.

    Within another block, the earlier deadline holds, and the outer event unless one is given.
    """
    outer_deadline, outer_cancel = _native.swap_limits(0, None)
    try:
        deadline = outer_deadline
        if timeout is not None:
            own = time.monotonic_ns() + int(min(max(timeout, 0), _LONGEST_TIMEOUT) * 1e9)
            deadline = min(own, outer_deadline or own)
        _native.swap_limits(deadline, cancel or outer_cancel)
        yield
    finally:
        _native.swap_limits(outer_deadline, outer_cancel)


def devices() -> list[Device]:
    """Return the devices that this build knows, the preferred ones first."""
    return [Device(*device) for device in _native.devices()]
