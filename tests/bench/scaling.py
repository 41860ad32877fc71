# SPDX-License-Identifier: MIT
"""How the passes' time grows from 10,000 nodes to 100,000. Usage: scaling.py BRAZE"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SIZES = (10_000, 100_000)
REPEATS = 5


def graph(nodes: list[str]) -> str:
    lines = [f"%v{i}: float32[n] = {node}" for i, node in enumerate(nodes)]
    header = "braze-graph 1\ninput x: float32[n]\n%half: float32[] = constant [0.5]"
    return "\n".join([header, *lines, f"output y = %v{len(nodes) - 1}\n"])


def chain(count: int) -> str:
    return graph(["sin %x", *(f"sin %v{i}" for i in range(count - 1))])


def fan(count: int) -> str:
    """Every third node reads the input, which so has a vast number of uses."""
    nodes = ["sin %x"]
    for i in range(0, count - 3, 3):
        nodes += [f"pad %x, %half starts=[{i + 1}]", f"cos %v{i + 1}", f"add %v{i}, %v{i + 2}"]
    return graph(nodes)


def ladder(count: int) -> str:
    nodes = ["sin %x"]
    for i in range(0, count - 3, 3):
        nodes += [f"sin %v{i}", f"cos %v{i}", f"add %v{i + 1}, %v{i + 2}"]
    return graph(nodes)


SHAPES: dict[str, Callable[[int], str]] = {"chain": chain, "fan": fan, "ladder": ladder}


def seconds(*command: str) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main(braze: str) -> None:
    print(f"{'':8}{'opt --passes all':>26}{'compile, for a GPU':>30}")
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder) / f"{size}.bzg") for size in SIZES]
        for name, build in SHAPES.items():
            for path, size in zip(paths, SIZES, strict=True):
                Path(path).write_text(build(size))
            print(f"{name:8}", end="")
            for verb, *options in ("opt", "--passes=all"), ("explain", "--device=cuda:sm_80"):
                small, large = (seconds(braze, verb, path, *options) for path in paths)
                print(f"{small:8.3f} s {large:8.3f} s {large / small:5.1f}x", end="")
            print()


if __name__ == "__main__":
    main(sys.argv[1])
