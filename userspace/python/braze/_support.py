# SPDX-License-Identifier: MIT
"""What the extension calls for its rare and slow cases."""

import importlib
import logging
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from braze import errors

_BY_CODE: dict[int, type[errors.Error]] = {
    1: errors.ArgumentError,
    2: errors.FileError,
    3: errors.ModelError,
    4: errors.UnsupportedError,
    5: errors.BadIndexError,
    6: errors.DeviceError,
    7: errors.OutOfMemoryError,
    8: errors.InternalError,
    9: errors.CancelledError,
    10: errors.DeadlineError,
    11: errors.BadValueError,
}


def log(message: str) -> None:
    logging.getLogger("braze").info("%s", message)


def raise_error(code: int, message: bytes) -> NoReturn:
    raise _BY_CODE.get(code, errors.Error)(message.decode(errors="replace"))


def as_dict(inputs: object) -> dict[object, object]:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"run() takes a mapping from names to arrays, not {type(inputs).__name__}")
    return dict(inputs)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # teaches NumPy the name
        except ImportError:
            raise errors.UnsupportedError("a bfloat16 output needs the ml_dtypes package") from None
    return np.dtype(name)


def refuse_gpu_input(name: str) -> NoReturn:
    raise errors.ArgumentError(
        f"{name}: a tensor on a GPU must be contiguous, and of a type that braze has"
    )


def refuse_unwritable(name: str) -> NoReturn:
    raise errors.ArgumentError(
        f"{name}: the model writes to it, so it must be a dense, writable array"
    )


def refuse_stray(out: Mapping[object, object], names: tuple[object, ...]) -> NoReturn:
    stray = next(name for name in out if name not in names)
    raise errors.ArgumentError(f"{stray}: it is in `out`, but is not among the outputs to compute")


def as_type(name: str, value: object, dtype: str) -> NDArray[Any]:
    """Return Python's own lists or numbers as an array of `dtype`. Only floats may be rounded."""
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise errors.ArgumentError(f"{name}: not usable as an array on the CPU: {error}") from error
    if given.dtype.kind not in "biuf":
        return given
    with np.errstate(invalid="ignore"):
        typed = given.astype(numpy_dtype(dtype))
    if typed.dtype.kind in "biu" and not np.array_equal(typed, given):
        raise errors.ArgumentError(f"{name}: expected {dtype}, got numbers that it cannot hold")
    return typed


def densify(name: str, value: Any) -> tuple[NDArray[Any], bool, bool]:
    """Return `value` dense and in native byte order.

    Also return whether its bits are bfloat16, and whether it still is `value`'s own memory.
    """
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    try:
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise errors.ArgumentError(f"{name}: not usable as an array on the CPU: {error}") from error
    if array.dtype.name == "bfloat16":
        is_dense_array = isinstance(value, np.ndarray) and array.flags.c_contiguous
        return np.asarray(array, order="C").view(np.uint16), True, is_dense_array
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise errors.ArgumentError(f"{name}: braze has no element type {array.dtype}")
    return np.asarray(array, array.dtype.newbyteorder("="), order="C"), False, False
