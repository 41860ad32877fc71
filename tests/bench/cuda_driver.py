# SPDX-License-Identifier: MIT
"""The little of CUDA that tests and benchmarks need, on GPU 0, with no package for it."""

import ctypes
import time
from ctypes import byref, c_char_p, c_size_t, c_void_p

import numpy as np

import braze

NON_BLOCKING = 1
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Gpu:
    def __init__(self) -> None:
        device = next(device for device in braze.devices() if device.name == "cuda:0")
        if not device.usable:
            raise SystemExit(f"cuda:0: {device.description}")
        self.description = device.description
        self.is_real = not device.description.startswith("stand-in")
        self.library = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {result}")

    def new_stream(self) -> int:
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), NON_BLOCKING)
        return stream.value

    def wait(self, stream: int | None = None) -> None:
        self.call("cuStreamSynchronize", c_void_p(stream))

    def upload(self, array: np.ndarray, stream: int | None = None) -> braze.GpuArray:
        shape = ", ".join(map(str, array.shape))
        copy = f"braze-graph 1\ninput x: {array.dtype}[{shape}]\noutput y = %x\n"
        return braze.load(copy.encode(), "cuda").run_on_stream({"x": array}, stream)[0]

    def download(self, tensor: braze.GpuArray, stream: int | None = None) -> np.ndarray:
        capsule = tensor.__dlpack__(stream=stream)
        array = np.empty(tensor.shape, tensor.dtype)
        if array.size:
            places = c_void_p(array.ctypes.data), data_of(capsule)
            self.call("cuMemcpyDtoHAsync_v2", *places, c_size_t(array.nbytes), c_void_p(stream))
        self.wait(stream)
        return array

    def copy_bandwidth(self, size: int) -> float:
        """Bytes read and written per second, at best."""
        places, times = (c_void_p(), c_void_p()), []
        for place in places:
            self.call("cuMemAlloc_v2", byref(place), c_size_t(size))
        for _ in range(5):
            began = time.perf_counter()
            for _ in range(20):
                self.call("cuMemcpyDtoDAsync_v2", *places, c_size_t(size), None)
            self.wait()
            times.append((time.perf_counter() - began) / 20)
        for place in places:
            self.call("cuMemFree_v2", place)
        return 2 * size / min(times)


def data_of(capsule: object) -> c_void_p:
    """The first field of a DLPack tensor, in place."""
    return c_void_p.from_address(capsule_pointer(capsule, b"dltensor"))
