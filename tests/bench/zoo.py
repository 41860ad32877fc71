# SPDX-License-Identifier: MIT
"""Time braze beside ONNX Runtime and OpenVINO on model files as people have them.

    zoo.py                        every model in zoo_models.py
    zoo.py piper silero_vad --contenders braze,ort --json out.json

The files keep their dynamic axes, and a pass is a list of requests of different sizes, as a
server would see them. Each contender and model gets a new process, with default settings except
for the thread count and OpenVINO's precision. A time is the lowest of the rounds' medians. The
first pass starts from an empty code cache and includes loading. Results are compared with those
of ONNX Runtime with its optimisations off, and a wrong one gets no time.
"""

import importlib
import json
import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness import (
    CACHE,
    QUIET,
    RUNTIMES,
    Feeds,
    Row,
    Run,
    check,
    command_line,
    print_errors,
    print_table,
    speedup,
    summary,
)

ZOO = CACHE / "zoo"
TIMEOUT_SECONDS = 180

# Each line of the summary has a title, a figure and a peer. None stands for each row's best peer.
SUMMARIES = [
    ("steady pass, against the fastest peer", "run", None),
    ("steady pass, against ONNX Runtime", "run", "ort"),
    ("cold start, against the fastest peer", "first", None),
    ("cold start, against ONNX Runtime", "first", "ort"),
    ("peak memory, against ONNX Runtime", "memory", "ort"),
]


def models() -> dict[str, Callable[[Path], Any]]:
    """ZOO_MODELS names another module of the same form to use instead."""
    return importlib.import_module(os.environ.get("ZOO_MODELS", "zoo_models")).MODELS


def prepare(name: str) -> None:
    """Write the model, its requests and their reference results, once."""
    folder = ZOO / name
    if (folder / "case.pickle").exists():
        return
    import onnxruntime

    print(f"preparing {name}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    case = models()[name](folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    results = [session.run(None, request) for request in case.requests]
    (folder / "case.pickle").write_bytes(pickle.dumps((case.requests, results, case.tolerance)))


def prepare_apart(names: Sequence[str]) -> list[str]:
    """Prepare the models, by default all, and return their names.

    This takes a process of its own, because exporting needs gigabytes and a child's peak memory
    starts from its parent's.
    """
    command = [sys.executable, __file__, *names, "--serve", "prepare"]
    printed = subprocess.check_output(command, env=os.environ | QUIET, text=True)
    return printed.splitlines()[-1].split()


def read_case(name: str) -> tuple[list[Feeds], list[list[np.ndarray]], float]:
    """Return a prepared model's requests, their reference results and the tolerance."""
    return pickle.loads((ZOO / name / "case.pickle").read_bytes())


def timed_pass(run: Run, requests: Sequence[Feeds]) -> float:
    began = time.perf_counter()
    for request in requests:
        run(request)
    return time.perf_counter() - began


def start(contender: str, name: str, requests: Sequence[Feeds]) -> tuple[Run, float]:
    """Return the loaded model, and the seconds that loading it and its first pass took."""
    load = RUNTIMES[contender]()
    began = time.perf_counter()
    run = load(ZOO / name / "model.onnx")
    timed_pass(run, requests)
    return run, time.perf_counter() - began


def measure(contender: str, name: str, seconds: float) -> dict[str, float]:
    requests, results, tolerance = read_case(name)
    run, first = start(contender, name, requests)
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < deadline:
        times.append(timed_pass(run, requests))
    # The peak is read before the comparison, which makes float64 copies of the outputs.
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    for request, reference in zip(requests, results, strict=True):
        check(run(request), reference, tolerance)
    return {"first": first, "run": statistics.median(times), "memory": memory}


def measure_apart(contender: str, name: str, seconds: float) -> dict[str, Any]:
    command = [sys.executable, __file__, name, "--serve", contender, "--seconds", str(seconds)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | QUIET | {"BRAZE_CACHE_DIR": cache}
        try:
            done = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            return {"error": f"no answer in {TIMEOUT_SECONDS} s"}
    if done.returncode:
        return {
            "error": (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1][:200]
        }
    return json.loads(done.stdout.splitlines()[-1])


def best_of_rounds(name: str, contenders: Sequence[str], rounds: int, seconds: float) -> Row:
    print(f"timing {name}", file=sys.stderr)
    row: Row = {contender: {} for contender in contenders}
    for contender in [*contenders] * rounds:
        best = row[contender]
        if "error" not in best:
            new = measure_apart(contender, name, seconds)
            row[contender] = {key: min(value, best.get(key, value)) for key, value in new.items()}
    return row


def print_summaries(rows: dict[str, Row]) -> None:
    print("\nThe peer's figure over braze's, on the models that both run:")
    for title, key, peer in SUMMARIES:
        if ratios := [ratio for row in rows.values() if (ratio := speedup(row, key, peer))]:
            print(f"{title:40}{summary(ratios)} ({len(ratios)} of {len(rows)} models)")


def main() -> None:
    parser = command_line(__doc__, RUNTIMES, rounds=2, seconds=1.0)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    if args.serve == "prepare":
        names = args.names or list(models())
        for name in names:
            prepare(name)
        print(*names)
        return
    if args.serve:
        print(json.dumps(measure(args.serve, args.names[0], args.seconds)))
        return

    rows = {
        name: best_of_rounds(name, args.contenders.split(","), args.rounds, args.seconds)
        for name in prepare_apart(args.names)
    }
    print_table(rows, "first", "load and first pass, ms", 1e3)
    print_table(rows, "memory", "peak memory, MiB")
    print_table(rows, "run", "steady pass, ms", 1e3)
    print_errors(rows)
    print_summaries(rows)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
