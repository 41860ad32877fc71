# SPDX-License-Identifier: MIT
"""<braze/onnx.h>. test_provider.py runs the models that it loads."""

import ctypes

import onnx
import pytest

from helpers import BUILD, build, noise

LIBRARY = ctypes.CDLL(str(BUILD / "lib/libbraze.so"))
LIBRARY.braze_onnx_check.restype = LIBRARY.braze_onnx_load.restype = ctypes.c_void_p
LIBRARY.braze_error_message.restype = ctypes.c_char_p


class File(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


def message_of(error):
    if not error:
        return None
    message = LIBRARY.braze_error_message(ctypes.c_void_p(error)).decode()
    LIBRARY.braze_error_free(ctypes.c_void_p(error))
    return message


def verdict(model, *beside):
    """Return the check's error, which must also be the load's, and whether the model waits."""
    data = model.SerializeToString()
    files = (File * (1 + len(beside)))((None, data, len(data)), *beside)
    count, waits, loaded = ctypes.c_size_t(len(files)), ctypes.c_bool(), ctypes.c_void_p()
    message = message_of(LIBRARY.braze_onnx_check(files, count, ctypes.byref(waits)))
    assert message_of(LIBRARY.braze_onnx_load(files, count, None, ctypes.byref(loaded))) == message
    assert bool(loaded) == (message is None)
    LIBRARY.braze_model_free(loaded)
    return message, waits.value


def test_a_check_foretells_the_load():
    assert verdict(build("float[n] x", "y = Exp(x)")) == (None, False)
    assert verdict(build("float[] x", "y = Exp(x)")) == (None, True)
    assert verdict(build("float[n] x", "y = Frob(x)")) == (
        "unsupported operator: Frob (1 node)",
        False,
    )


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ([(b"w", bytes(32), 32)], None),
        ([(b"w", bytes(8), 8)], "but that file has only 8"),
        ([(b"w", None, 0)], "but that file has only 0"),
        ([(b"v", bytes(32), 32)], "its data is in w"),
        ([(b"w", bytes(32), 32)] * 2, "two files are called w"),
        ([(None, bytes(32), 32)], "file 1 has no name"),
        ([(b"w", None, 32)], "file 1 has no data"),
    ],
)
def test_external_data_in_memory(beside, message):
    model = build("float[8] x", "y = Add(x, w)", w=noise(8))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w")
    model.graph.initializer[0].ClearField("raw_data")
    found, _ = verdict(model, *beside)
    assert found is None if message is None else message in found
