# SPDX-License-Identifier: MIT
"""Usage: scaling.py BRAZE. How time and memory grow with ten times the layers, batch or length.

It fails if either grows by half as much again as the work does. Times are the processor's.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import onnx

from helpers import build, execute, noise, output_of

WIDTH, HEADS = 128, 4
USUAL = {"layers": 24, "batch": 4, "length": 128}
SLACK = 1.5

# A child's peak starts at its parent's size, so it needs a small parent.
METER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)"""

LAYER = """
    q# = MatMul(x#, w#) k# = MatMul(x#, w#_k) v# = MatMul(x#, w#_v)
    qs# = Reshape(q#, heads) ks# = Reshape(k#, heads) vs# = Reshape(v#, heads)
    qt# = Transpose<perm = [0, 2, 1, 3]>(qs#) kt# = Transpose<perm = [0, 2, 3, 1]>(ks#)
    vt# = Transpose<perm = [0, 2, 1, 3]>(vs#) s# = MatMul(qt#, kt#) p# = Softmax(s#)
    a# = MatMul(p#, vt#) at# = Transpose<perm = [0, 2, 1, 3]>(a#) m# = Reshape(at#, whole)
    r# = Add(m#, x#) n# = LayerNormalization(r#, gain) f# = MatMul(n#, w#_f) g# = Gelu(f#)
    t# = Add(g#, n#) NEXT = LayerNormalization(t#, gain)"""


def encoder(layers):
    body = "".join(LAYER.replace("#", str(i)).replace("NEXT", f"x{i + 1}") for i in range(layers))
    names = (f"w{i}{part}" for i in range(layers) for part in ("", "_k", "_v", "_f"))
    weights = {name: noise(WIDTH, WIDTH) / (WIDTH + i) for i, name in enumerate(names)}
    shapes = {"heads": [0, 0, HEADS, WIDTH // HEADS], "whole": [0, 0, WIDTH]}
    ports = f"float[batch, length, {WIDTH}] x0"
    return build(ports, body, f"x{layers}", gain=noise(WIDTH), **weights, **shapes)


def work(layers, batch, length):
    """The multiplications of its products."""
    return layers * batch * length * WIDTH * (4 * WIDTH + 2 * length)


def spend(*command):
    """Its output, its seconds of the processor, and its peak of MiB."""
    printed = output_of(execute(sys.executable, "-S", "-c", METER, *command))
    *output, seconds, kib = printed.rsplit(maxsplit=2)
    return "".join(output), float(seconds), int(kib) / 1024


def measure(braze, folder, layers, batch, length):
    onnx.save(encoder(layers), folder / "a.onnx")
    common = ("--device=cpu", "--threads=1")
    _, *compiling = spend(braze, "compile", folder / "a.onnx", "-o", folder / "a.bzp", *common)
    sizes = (f"--dim=batch={batch}", f"--dim=length={length}", "--seconds=1e-6", "--json")
    report, seconds, peak = spend(braze, "bench", folder / "a.bzp", *sizes, *common)
    return *compiling, seconds / (json.loads(report)["runs"] + 1), peak


def main(braze):
    os.environ["BRAZE_CACHE_DIR"] = ""
    fine = True
    with tempfile.TemporaryDirectory() as folder:
        usual = measure(braze, Path(folder), **USUAL)
        print("            work  compiling: s, MiB     running: s, MiB")
        print("usual             {:9.2f} {:9.0f} {:9.2f} {:9.0f}".format(*usual))
        for name, value in USUAL.items():
            sizes = USUAL | {name: 10 * value}
            more = work(**sizes) / work(**USUAL)
            growth = [
                a / b for a, b in zip(measure(braze, Path(folder), **sizes), usual, strict=True)
            ]
            print(f"{name:10}{more:6.1f}x", *(f"{ratio:8.1f}x" for ratio in growth))
            fine &= max(growth) <= SLACK * more
    return not fine


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
