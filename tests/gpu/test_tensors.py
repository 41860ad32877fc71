# SPDX-License-Identifier: MIT
"""Tensors that stay on the GPU, and the streams that they are used on."""

import ctypes

import numpy as np
import pytest

import braze
from cuda_driver import capsule_pointer, data_of

DOUBLE = b"""braze-graph 1
input x: float32[n]
%y: float32[n] = add %x, %x
output y = %y
"""
VALUES = np.arange(1000, dtype=np.float32)
STRIDES_OFFSET = 32  # in a DLPack tensor


class Altered:
    """Exports `tensor`, and lets `change` at the capsule."""

    def __init__(self, tensor, change):
        self.tensor, self.change = tensor, change
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, stream=None):
        capsule = self.tensor.__dlpack__(stream=stream)
        self.change(capsule)
        return capsule


@pytest.fixture
def double():
    return braze.load(DOUBLE, "cuda")


def test_auto_takes_the_gpu():
    assert braze.load(DOUBLE).device == "cuda:0"


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_outputs_follow_inputs(gpu, double, count):
    (y,) = double.run({"x": gpu.upload(VALUES[:count])})
    assert (y.shape, y.dtype, y.__dlpack_device__()) == ((count,), "float32", (2, 0))
    np.testing.assert_array_equal(gpu.download(y), 2 * VALUES[:count])


def test_a_chain_across_streams(gpu, double):
    streams = [gpu.new_stream(), None, gpu.new_stream()]
    x = gpu.upload(VALUES)
    for stream in streams * 3:
        (x,) = double.run_on_stream({"x": x}, stream)
    del double
    np.testing.assert_array_equal(gpu.download(x, streams[0]), 512 * VALUES)


def test_runs_on_two_streams_do_not_share_memory_at_once(gpu):
    """A misaligned input is copied into memory that the next run reuses."""
    model = braze.load(DOUBLE.replace(b"[n]", b"[999]"), "cuda")
    sizes = (ctypes.c_int64 * 1)(999)

    def skip_one(capsule):
        data_of(capsule).value += 4
        field(capsule, STRIDES_OFFSET - 8).value = ctypes.addressof(sizes)

    streams = gpu.new_stream(), gpu.new_stream()
    inputs = [Altered(gpu.upload(sign * VALUES), skip_one) for sign in (1, -1)]
    outputs = [model.run_on_stream({"x": x}, s)[0] for x, s in zip(inputs, streams, strict=True)]
    np.testing.assert_array_equal(gpu.download(outputs[1], streams[1]), -2 * VALUES[1:])
    np.testing.assert_array_equal(gpu.download(outputs[0], streams[0]), 2 * VALUES[1:])


def test_outputs_go_to_the_callers_memory_on_either_side(gpu, double):
    there, here = gpu.upload(0 * VALUES), 0 * VALUES
    for x in (gpu.upload(VALUES), VALUES):
        assert double.run({"x": x}, out={"y": there})[0] is there
        assert double.run({"x": x}, out={"y": here})[0] is here
        np.testing.assert_array_equal([gpu.download(there), here], [2 * VALUES] * 2)


STAGED = b"""braze-graph 1
input x: float32[n]
input trips: int64[]
%go: bool[] = cast %trips
%y: float32[n], %all: float32[k, n] = loop %trips, %go, %x { %trip: int64[], %a: float32[n]
  %b: float32[n] = add %a, %x
  yield %go, %b, %a
}
%z: float32[n] on cpu = neg %y
output z = %z
output all = %all
"""


def test_a_model_with_stages_takes_and_gives_tensors_on_the_gpu(gpu):
    model, wanted = braze.load(STAGED, "cuda"), np.arange(1, 21)[:, None] * VALUES
    feeds = {"x": gpu.upload(VALUES), "trips": np.int64(20)}
    z, rows = map(gpu.download, model.run_on_stream(feeds, gpu.new_stream()))
    np.testing.assert_array_equal([z, *rows], [-21 * VALUES, *wanted])
    np.testing.assert_array_equal(model.run(feeds | {"x": VALUES})[1], wanted)


def field(capsule, offset):
    return ctypes.c_void_p.from_address(capsule_pointer(capsule, b"dltensor") + offset)


def test_what_cannot_be_used_is_refused(gpu, double):
    x, strides = gpu.upload(VALUES), (ctypes.c_int64 * 1)(2)

    def make_strided(capsule):
        field(capsule, STRIDES_OFFSET).value = ctypes.addressof(strides)

    def point_at_the_host(capsule):
        data_of(capsule).value = VALUES.ctypes.data

    with pytest.raises(braze.ArgumentError, match="x: a tensor on a GPU must be contiguous"):
        double.run({"x": Altered(x, make_strided)})
    with pytest.raises(braze.ArgumentError, match="x: the tensor is not on GPU 0"):
        double.run({"x": Altered(x, point_at_the_host)})


def test_an_array_with_the_buffer_protocol_is_asked_for_its_device(gpu, double):
    class Array(Altered, bytearray):
        """As CuPy's and JAX's arrays do, it has a buffer slot that does not give its elements."""

    (y,) = double.run({"x": Array(gpu.upload(VALUES), lambda capsule: None)})
    np.testing.assert_array_equal(gpu.download(y), 2 * VALUES)


def test_an_output_takes_the_array_apis_keywords(gpu):
    x = gpu.upload(VALUES)
    plain = x.__dlpack__()
    asked = x.__dlpack__(stream=None, max_version=(1, 0), dl_device=(2, 0), copy=False)
    assert data_of(asked).value == data_of(plain).value
    for request in ({"copy": True}, {"dl_device": (1, 0)}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError, match="only in place"):
            x.__dlpack__(**request)


def library_for(gpu, name):
    if not gpu.is_real:
        pytest.skip(f"no GPU, which {name} needs")
    return pytest.importorskip(name)


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_array_libraries(gpu, double, name):
    xp = library_for(gpu, name)
    (y,) = double.run_on_stream({"x": xp.asarray(VALUES)})
    assert xp.from_dlpack(y).tolist() == (2 * VALUES).tolist()


def test_torch(gpu, double):
    torch = library_for(gpu, "torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(1 << 24, dtype=torch.float32, device="cuda")
        (y,) = double.run_on_stream({"x": x}, torch.cuda.current_stream().cuda_stream)
        assert torch.equal(torch.from_dlpack(y), 2 * x)


def test_a_long_product_of_bytes_is_exact():
    graph = b"""braze-graph 1
input x: uint8[n, k]
input w: int8[k, 5]
%y: int32[n, 5] = contract %x, %w
output y = %y
"""
    x, w = np.full((3, 1101), 255, np.uint8), np.full((1101, 5), -127, np.int8)
    x[1], w[:, 1] = np.arange(1101) % 251, np.arange(1101) % 127
    (y,) = braze.load(graph, "cuda").run({"x": x, "w": w})
    np.testing.assert_array_equal(y, x.astype(np.int32) @ w)
