# SPDX-License-Identifier: MIT
"""Usage: seeds.py FOLDER. Writes each fuzz target's first inputs to FOLDER/TARGET/."""

import io
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import braze
from helpers import BUILD, ROOT, build

MOST_BYTES = 6000

COMPOSITES = """braze-graph 1
input x: float32[n, 4, 9, 9]
input w: float32[6, 2, 3, 3]
input i: int64[m]
input seed: int64[]
%a: float32[n, 6, 5, 5] = call convolution %x, %w groups=2 strides=[2, 2] dilations=[1, 1] \
padding=[1, 1, 1, 1]
%b: float32[n, 6, 2, 2] = call max_pool %a taps=[2, 2] strides=[2, 2] dilations=[1, 1] \
padding=[0, 0, 0, 0]
%c: float32[n, 6, 2, 2] = call softmax %b axes=[1]
%d: float32[n, m, 2, 2] = call take %c, %i axis=1
%e: int64[m] = call order %i axis=0 descending=1
%f: float32[m, 3] = call uniform %seed
output d = %d
output e = %e
output f = %f
"""


def weights(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) % 5).reshape(shape).astype(dtype)


def layers():
    """What the node tests lack: constant weights, chains of nodes, and other domains."""
    conv = "c = Conv<pads = [1, 1, 1, 1]>(x, w) r = Relu(c) y = MaxPool<kernel_shape = [2, 2]>(r)"
    yield build("float[n, 8, 6, 6] x", conv, w=weights(8, 8, 3, 3))
    yield build("float[n, 17] x", "p = MatMul(x, w) y = Softmax(p)", w=weights(17, 33))
    yield build("uint8[n, 18] x", "y = MatMulInteger(x, w)", w=weights(18, 9, dtype=np.int8))
    attention = (
        "t = Transpose<perm = [0, 2, 1]>(k) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, k)"
    )
    yield build("float[2, n, 8] q, float[2, m, 8] k", attention)
    nibbles = "y = ms.MatMulNBits<K = 32, N = 4, bits = 4, block_size = 16>(x, w, s)"
    yield build("float[n, 32] x", nibbles, w=weights(4, 2, 8, dtype=np.uint8), s=weights(8))
    yield build("float[n, 3, 8] x", "y = ms.SkipLayerNormalization(x, x, w)", w=weights(8))
    yield build("float[2, n, 8] x", "y = ms.MultiHeadAttention<num_heads = 2>(x, x, x)")
    rotary = "y = ms.RotaryEmbedding(x, at, w, w)"
    yield build("float[1, 2, n, 8] x, int64[1, n] at", rotary, w=weights(9, 4))
    grouped = """y, keys, values = ms.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
        q, k, k, past, past, last, total)"""
    ports = (
        "float[1, n, 16] q, float[1, n, 8] k, float[1, 1, m, 8] past, int32[1] last, int32 total"
    )
    yield build(ports, grouped, "y, keys, values")
    twice = '<domain: "local", opset_import: ["" : 21]> twice (a) => (b) { b = Add(a, a) }'
    yield build("float[n] x", "t = local.twice(x) y = local.twice(t)", functions=twice)


def variants(case):
    """The case as it is, and with what sets shapes made constant."""
    yield case.model
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[::-1]:
        is_list = isinstance(value, np.ndarray | np.generic) and np.ndim(value) <= 1
        if (
            is_list
            and value.dtype.kind in "biuf"
            and (value.dtype == "int64" or len(graph.input) > 1)
        ):
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), port.name))
            graph.input.remove(port)
    if graph.initializer:
        yield model


def onnx_seeds(every):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)[::every]
    for model in [*layers(), *(model for case in cases for model in variants(case))]:
        bare = onnx.ModelProto()
        bare.CopyFrom(model)
        for port in bare.graph.output:
            port.ClearField("type")
        yield bare.SerializeToString()


def text_seeds(every):
    yield COMPOSITES.encode()
    for path in sorted((ROOT / "tests").glob("passes/*.graph")):
        text = path.read_bytes().split(b"\n---")[0]
        yield text[text.index(b"braze-graph") :]
    for model in layers():
        graph = braze.load(model.SerializeToString(), "cpu").emit("graph").encode()
        yield graph + bytes(1 + 4096) if b"segment" in graph else graph
    command = [BUILD / "tests/fuzz/random-seeds", str(400 // every)]
    yield from subprocess.run(command, capture_output=True, check=True).stdout.split(b"\0")


def bzp_seeds(folder):
    branch = "y = If(c) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { \
        b = Abs(x) }>"
    loop = "y, z = Loop(n, , x) <body = b (int64 i, bool c, float[k] a) => (d, e, f) { \
        d = Identity(c) e = Neg(a) f = Abs(a) }>"
    for model in (
        build("float[n, 3] x, int64[m] i", "y = Gather(x, i)"),
        build("float[n, 2] x, float[2, 2] w", "p = MatMul(x, w) y = Add(p, x)", w=weights(2, 2)),
        build("float[n] x, bool c", branch),
        build("float[k] x, int64 n", loop, "y, z"),
        build("int8[n] x", "y = NonZero(x)"),
    ):
        braze.load(model.SerializeToString(), "cpu:baseline").save(folder / "program")
        yield (folder / "program").read_bytes()
    (folder / "program").unlink()


def npy_seeds():
    def saved(save, *arguments, **keywords):
        file = io.BytesIO()
        save(file, *arguments, **keywords)
        return file.getvalue()

    for array in (weights(2, 3), weights(3, 2, dtype=">i2").T, np.bool_(True), weights(0, 2)):
        yield saved(np.savez, x=array)
        yield saved(np.savez_compressed, x=array, y=array)
        for major in (1, 2, 3):
            yield saved(np.lib.format.write_array, np.asarray(array), (major, 0))


def config_seeds():
    general = b"first_uid = 70000\nmax_workers = 8\nmax_tenant_workers = 2\ncontext_memory = 1G\n"
    tenant = b"[tenant /a]\n# why\nweight = 200\nmax_priority = high\ngpu_memory = 512M\n"
    return general, tenant, general + tenant + tenant.replace(b"/a", b"/b/c")


def commands_seeds():
    def words(*numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers)

    parameters = struct.pack("<8q", 0, 1, 8, 32, 64, 100, 256, -1)
    dispatch = words(1, 80, 2, 2, 1, 0, 1, 3, 48, 16, 2, 0) + words(1, 1, 0, 5) + words(2, 2, 3, 3)
    copy = words(2, 40) + words(1, 1, 2, 4) + words(0, 2, 5, 4)
    code = b"BZCO" + words(48, 16, 1) + b"cpu:avx2".ljust(32, b"\0") + words(64, 0, 8, 0) + bytes(8)
    return parameters + dispatch, parameters + copy, parameters + dispatch + copy, code


def write(folder, every=1):
    """Of the many ONNX and text seeds, one in `every` is made."""
    folder.mkdir(parents=True, exist_ok=True)
    targets = {
        "onnx": (seed for seed in onnx_seeds(every) if len(seed) <= MOST_BYTES),
        "text": (seed for seed in text_seeds(every) if len(seed) <= MOST_BYTES),
        "bzp": bzp_seeds(folder),
        "npy": npy_seeds(),
        "config": config_seeds(),
        "commands": commands_seeds(),
    }
    for target, seeds in targets.items():
        (folder / target).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"{number:04}").write_bytes(seed)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
