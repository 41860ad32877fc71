# SPDX-License-Identifier: MIT
"""Sequences and optionals as Python has them, to and from the tensors that the library takes.

A sequence is a list of arrays, and an empty optional is None. <braze/braze.h> has the other form.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braze import errors
from braze._support import as_type, numpy_dtype

SHAPES, PRESENT = "#shapes", "#present"
LACKING = -1  # This is the size of an axis that an element does not have.


def pad_and_stack(name: str, tensors: object, dtype: str, rank: int) -> dict[str, object]:
    """Return the two tensors for a sequence. If it is empty, its elements have `rank` axes."""
    if not isinstance(tensors, Sequence):
        raise errors.ArgumentError(f"{name}: a sequence must be a list of arrays")
    arrays = [np.asarray(x) if hasattr(x, "dtype") else as_type(name, x, dtype) for x in tensors]
    if wrong := next((x.dtype.name for x in arrays if x.dtype.name != dtype), None):
        raise errors.ArgumentError(f"{name}: expected {dtype}, got {wrong}")
    rank = max((x.ndim for x in arrays), default=rank)
    shapes = np.full((len(arrays), rank), LACKING, np.int64)
    for row, x in zip(shapes, arrays, strict=True):
        row[: x.ndim] = x.shape
    padded = np.zeros((len(arrays), *np.abs(shapes).max(axis=0, initial=0)), numpy_dtype(dtype))
    for i, x in enumerate(arrays):
        padded[i, *_region(shapes[i])] = x
    return {name: padded, name + SHAPES: shapes}


def _region(sizes: NDArray[Any]) -> Iterator[slice | int]:
    return (0 if size == LACKING else slice(size) for size in sizes)


def unstack(padded: NDArray[Any], shapes: NDArray[Any]) -> list[NDArray[Any]]:
    return [np.array(padded[i, *_region(sizes)]) for i, sizes in enumerate(shapes)]
