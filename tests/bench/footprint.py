# SPDX-License-Identifier: MIT
"""Time a warm start, and two processes on the same cores, in braze and in ONNX Runtime.

The models and their passes are those of zoo.py. A warm start is the load and first pass of a new
process whose code cache is full. Two processes are compared with one that has the cores to itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

import zoo
from harness import QUIET

MODELS = ("minilm_queries", "minilm_documents", "piper", "resnet50", "whisper_encoder")
PAIR = ("braze", "ort")


def serve(contender: str, name: str) -> None:
    """Load the model, wait to be told for how long to run it, and report."""
    requests = zoo.read_case(name)[0]
    run, first = zoo.start(contender, name, requests)
    print(flush=True)

    seconds, times = float(input()), []
    while len(times) < 3 or sum(times) < seconds:
        times.append(zoo.timed_pass(run, requests))
    print(json.dumps({"first": first * 1e3, "rate": len(times) / sum(times)}))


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
        "warm start, ms": min(own["first"] for own in alone),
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
        os.environ.update(QUIET, BRAZE_CACHE_DIR=cache)
        for name in zoo.prepare_apart(args.names):
            ours, theirs = (measure(each, name, args.rounds, args.seconds) for each in PAIR)
            cells = (f"{key} {ours[key]:5.0f} / {theirs[key]:<5.0f}" for key in ours)
            print(f"{name:18}", *cells, flush=True)


if __name__ == "__main__":
    main()
