# SPDX-License-Identifier: MIT
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import NDArray

version: str

def devices() -> list[tuple[str, str, bool]]: ...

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
        /,
    ) -> Self: ...
    def run(self, inputs: Mapping[str, object], /) -> list[NDArray[Any]]: ...
    def _ports(self, inputs: bool, /) -> list[tuple[str, str, tuple[int | str, ...], bool]]: ...
    def _device(self) -> str: ...
    def _placement(self) -> tuple[bool, str | None, str] | None: ...
    def _explain(self, what: str, /) -> str: ...
    def _save(self, path: bytes, targets: tuple[str, ...], /) -> None: ...
