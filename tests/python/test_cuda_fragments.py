# SPDX-License-Identifier: MIT
"""The stand-in's tables of fragments, from the PTX manual, against CuTe's.

The generator and the stand-in could share a misreading of the manual, and no other test would show
it. The package tensor-layouts has CuTe's layouts, which map a lane and an element to a position.
"""

import ctypes
import itertools

import pytest
from tensor_layouts import atoms_nv

from helpers import BUILD

LANES = range(32)
OPCODES = ["float16", "bfloat16", "int8", "ldmatrix", "ldmatrix.trans"]


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """A copy under another name, or braze would take it for the driver in the tests that follow."""
    image = (BUILD / "tests/stand-in/libcuda.so.1").read_bytes()
    path = tmp_path_factory.mktemp("stand-in") / "tables.so"
    path.write_bytes(image.replace(b"libcuda.so.1\0", b"libtabs.so.1\0"))
    return ctypes.CDLL(path)


@pytest.mark.parametrize(
    ("name", "atom"),
    [
        ("float16", atoms_nv.SM80_16x8x16_F32F16F16F32_TN),
        ("bfloat16", atoms_nv.SM80_16x8x16_F32BF16BF16F32_TN),
        ("int8", atoms_nv.SM80_16x8x32_S32S8S8S32_TN),
    ],
)
def test_mma(stand_in, name, atom):
    """CuTe counts down the columns of A and C, and along the rows of B."""
    m, n, k = atom.shape_mnk
    matrices = {"a": (atom.a_layout, m, k), "b": (atom.b_layout, k, n), "c": (atom.c_layout, m, n)}
    for matrix, (layout, rows, columns) in matrices.items():
        for lane, i in itertools.product(LANES, range(rows * columns // len(LANES))):
            position = stand_in.stand_in_fragment_position(
                OPCODES.index(name), ord(matrix), lane, i
            )
            row, column = divmod(position, columns)
            assert layout(lane, i) == (position if matrix == "b" else column * rows + row)


@pytest.mark.parametrize(
    ("name", "atom"),
    [("ldmatrix", atoms_nv.SM75_U32x4_LDSM_N), ("ldmatrix.trans", atoms_nv.SM75_U16x8_LDSM_T)],
)
def test_ldmatrix(stand_in, name, atom):
    """CuTe counts bits."""
    for lane, i in itertools.product(LANES, range(8)):
        giver, element = divmod(stand_in.stand_in_ldmatrix_source(OPCODES.index(name), lane, i), 8)
        assert atom.dst_layout_bits(lane, 16 * i) == atom.src_layout_bits(giver, 16 * element)
