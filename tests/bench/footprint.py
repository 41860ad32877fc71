# SPDX-License-Identifier: MIT
"""What a model costs beside its steady speed, in braze and in ONNX Runtime.

For each of the yardstick's models: the first result of a new process whose caches are warm, that
process's peak memory, and what two processes on the same cores get done against one alone.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from yardstick import CACHE, CONTENDERS, prepare

MODELS = ("minilm_1x16", "minilm_8x128", "smollm_prefill64", "vit_small", "resnet18")
PAIR = ("braze", "ort")


def serve(contender: str, name: str) -> None:
    """Load the model, wait to be told for how long to run it, and report."""
    start = CONTENDERS[contender][1](name, dict(np.load(CACHE / name / "inputs.npz")))
    began = time.perf_counter()
    call = start()
    call()
    first = time.perf_counter() - began
    print(flush=True)

    seconds, began, runs = float(input()), time.perf_counter(), 0
    while runs < 3 or time.perf_counter() < began + seconds:
        call()
        runs += 1
    rate = runs / (time.perf_counter() - began)
    # Unlike getrusage(), this does not count the process that started this one.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(json.dumps({"first": first * 1e3, "peak": peak / 1024, "rate": rate}))


def run_together(contender: str, name: str, count: int, seconds: float) -> list[dict[str, float]]:
    command = [sys.executable, __file__, name, "--serve", contender]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, **pipes) for _ in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(seconds, file=process.stdin, flush=True)
    return [json.loads(process.communicate()[0]) for process in processes]


def measure(contender: str, name: str, rounds: int, seconds: float) -> dict[str, float]:
    run_together(contender, name, 1, 0)
    alone, shared = [], []
    for _ in range(rounds):
        alone += run_together(contender, name, 1, seconds)
        shared.append(sum(own["rate"] for own in run_together(contender, name, 2, seconds)))
    return {
        "warm first, ms": min(own["first"] for own in alone),
        "peak, MiB": min(own["peak"] for own in alone),
        "two processes, %": 100 * max(shared) / max(own["rate"] for own in alone),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve, args.names[0])
        return

    print(f"Each cell is {' / '.join(PAIR)}.")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(BRAZE_CACHE_DIR=cache, OPENBLAS_NUM_THREADS="1")
        for name in args.names:
            prepare(name)
            ours, theirs = (measure(each, name, args.rounds, args.seconds) for each in PAIR)
            cells = (f"{key} {ours[key]:5.0f} / {theirs[key]:<5.0f}" for key in ours)
            print(f"{name:18}", *cells, flush=True)


if __name__ == "__main__":
    main()
