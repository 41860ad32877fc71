# SPDX-License-Identifier: MIT
from collections.abc import Iterable, Mapping
from threading import Event
from typing import Any, Self

from numpy.typing import NDArray

version: str

def devices() -> list[tuple[str, str, bool]]: ...
def swap_limits(deadline_ns: int, cancel: Event | None, /) -> tuple[int, Event | None]: ...

class GpuArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class Model:
    def __new__(
        cls,
        path: bytes,
        contents: bytes | bytearray | memoryview,
        device: str,
        threads: int,
        fusion: str | None,
        priority: str,
        fallback: bool,
        tf32: bool,
        bf16: bool,
        state: str | None,
        programs: bool,
        isolated: bool,
        /,
    ) -> Self: ...
    def run(
        self,
        inputs: Mapping[str, object],
        /,
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, object] | None = None,
        workspace: object = None,
    ) -> list[NDArray[Any]]: ...
    def run_on_stream(
        self,
        inputs: Mapping[str, object],
        /,
        stream: int | None = None,
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, object] | None = None,
        workspace: object = None,
    ) -> list[GpuArray]: ...
    def _plan(
        self, inputs: Mapping[str, object], outputs: Iterable[str] | None, /
    ) -> tuple[list[tuple[str, str, tuple[int, ...]]], int]: ...
    def _ports(
        self, inputs: bool, /
    ) -> list[tuple[str, str, tuple[int | str, ...], bool, bool, bool]]: ...
    def specialize(self) -> None: ...
    def _grad(
        self, wrt: tuple[str, ...], device: str, threads: int, fusion: str | None, /
    ) -> Self: ...
    def _new_state(self, original: object, /) -> object: ...
    def _run_state(self, state: object, inputs: Mapping[str, object], /) -> list[NDArray[Any]]: ...
    def _state_length(self, state: object, /) -> int: ...
    def _reset_state(self, state: object, /) -> None: ...
    def _rewind_state(self, state: object, length: int, /) -> None: ...
    def _select_rows(self, state: object, rows: NDArray[Any], /) -> None: ...
    def _get_kept(self, state: object, name: str, /) -> NDArray[Any]: ...
    def _set_kept(self, state: object, name: str, value: object, /) -> None: ...
    def _device(self) -> str: ...
    def _placement(self) -> tuple[bool, str | None, str] | None: ...
    def _explain(self, what: str, /) -> str: ...
    def _save(self, path: bytes, targets: tuple[str, ...], /) -> None: ...
