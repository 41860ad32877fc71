# SPDX-License-Identifier: MIT
"""Time braze beside ONNX Runtime, OpenVINO, XLA, Inductor and eager PyTorch on the same work.

    yardstick.py fusion                  every workload in workloads.py
    yardstick.py models                  every model in models.py
    yardstick.py bias_gelu resnet18 --contenders braze,ort --json out.json

Each contender runs in a process of its own, so nobody's spinning threads slow another, and
the rounds alternate between contenders. A time is the lowest of the rounds' medians. A result
that differs from the float64 reference gets no time. A contender that is not installed is
left out and named.
"""

import functools
import importlib
import importlib.util
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import (
    CACHE,
    QUIET,
    RUNTIMES,
    THREADS,
    check,
    command_line,
    print_errors,
    print_table,
    speedup,
    summary,
)

MAX_ERROR = 1e-4  # ||out - ref|| / ||ref||
# Keep freed memory in the heap: otherwise page faults on fresh outputs dominate the peers' times.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33)}


def workloads() -> dict[str, Callable]:
    """YARDSTICK_WORKLOADS names another module of the same form to use instead."""
    return importlib.import_module(os.environ.get("YARDSTICK_WORKLOADS", "workloads")).WORKLOADS


def build(name: str):
    import workloads as shared

    shared.rng = np.random.default_rng(0)  # the same arrays in every process
    return workloads()[name]()


def torch_module(name: str):
    import torch

    from namespaces import torch_namespace

    if name not in workloads():
        from models import MODELS

        return MODELS[name]()
    work, xp = build(name), torch_namespace()

    class Module(torch.nn.Module):
        def forward(self, *args):
            return work.fn(
                xp,
                **dict(zip(work.inputs, args, strict=True)),
                **{k: getattr(self, k) for k in work.weights},
            )

    module = Module()
    for key, value in work.weights.items():
        module.register_buffer(key, torch.from_numpy(value))
    return module.eval(), work.inputs


def prepare(name: str) -> None:
    """Write the ONNX file, the inputs and the float64 reference, once."""
    folder = CACHE / name
    if (folder / "reference.npz").exists():
        return
    import torch

    print(f"exporting {name}", file=sys.stderr)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", FutureWarning)
    folder.mkdir(parents=True, exist_ok=True)
    module, inputs = torch_module(name)
    args = tuple(torch.from_numpy(v) for v in inputs.values())
    with torch.no_grad():
        torch.onnx.export(
            module,
            args,
            folder / "model.onnx",
            input_names=list(inputs),
            opset_version=20,
            dynamo=True,
            external_data=False,
            verbose=False,
        )
        reference = module.double()(*(a.double() if a.is_floating_point() else a for a in args))
    np.savez(folder / "inputs.npz", **inputs)
    np.savez(folder / "reference.npz", *(r.numpy() for r in reference))


# A contender does its imports and returns `start`; `start()` compiles and returns the call to time.


def from_file(runtime: str, name: str, feeds: dict) -> Callable:
    load = RUNTIMES[runtime]()

    def start() -> Callable:
        run = load(CACHE / name / "model.onnx")
        return lambda: run(feeds)

    return start


def xla(name: str, feeds: dict) -> Callable | None:
    if name not in workloads():
        return None
    import jax

    from namespaces import jax_namespace

    work, xp, args = build(name), jax_namespace(), jax.device_put(list(feeds.values()))
    jax.jit(lambda x: x + 1)(1.0)  # start the back end outside the timed part

    def start():
        compiled = jax.jit(
            lambda *a: work.fn(xp, **dict(zip(feeds, a, strict=True)), **work.weights)
        )
        return lambda: jax.block_until_ready(compiled(*args))

    return start


def pytorch(name: str, feeds: dict, backend: str | None, freezing: bool = True) -> Callable:
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    module, args = torch_module(name)[0], [torch.from_numpy(v) for v in feeds.values()]
    torch.compiler.reset()  # past eight recompiles of one `forward`, Dynamo falls back to eager
    if backend == "inductor":
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if not pick_vec_isa():
            raise RuntimeError("Inductor found no vector ISA and would be timed on scalar code")

    def start():
        settings = {"backend": backend, "dynamic": False, "options": {"freezing": freezing}}
        run = torch.compile(module, **settings) if backend else module
        return lambda: run(*args)

    return start


CONTENDERS = {  # name: (module it needs, set-up)
    "braze": ("braze", functools.partial(from_file, "braze")),
    "ort": ("onnxruntime", functools.partial(from_file, "ort")),
    "openvino": ("openvino", functools.partial(from_file, "openvino")),
    "xla": ("jax", xla),
    "inductor": ("torch", lambda name, feeds: pytorch(name, feeds, "inductor")),
    "eager": ("torch", lambda name, feeds: pytorch(name, feeds, None)),
}
THROUGH_TORCH = {  # braze as a back end of torch.compile: timed on request, and no peers
    "pt": ("torch", lambda name, feeds: pytorch(name, feeds, "braze", freezing=False)),
    "pt_frozen": ("torch", lambda name, feeds: pytorch(name, feeds, "braze")),
}


def measure(contender: str, name: str, seconds: float) -> dict:
    _, set_up = (CONTENDERS | THROUGH_TORCH)[contender]
    start = set_up(name, dict(np.load(CACHE / name / "inputs.npz")))
    if start is None:
        return {}
    reference = list(np.load(CACHE / name / "reference.npz").values())
    began = time.perf_counter()
    call = start()
    outputs = call()
    first = time.perf_counter() - began
    check(outputs, reference, MAX_ERROR)
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 10 or time.perf_counter() < deadline:
        began = time.perf_counter()
        outputs = call()
        times.append(time.perf_counter() - began)
    check(outputs, reference, MAX_ERROR)
    return {"first": first, "run": statistics.median(times[len(times) // 3 :])}


def serve(contender: str, names: list[str], seconds: float, report: Path) -> None:
    results = {}
    for name in names:
        try:
            results[name] = measure(contender, name, seconds)
        except Exception as error:  # one failure must not hide the other rows
            results[name] = {"error": f"{type(error).__name__}: {error}"[:200]}
        report.write_text(json.dumps(results))


def run_rounds(contenders: list[str], names: list[str], rounds: int, seconds: float) -> dict:
    """`first` comes from round one, whose compile caches are empty."""
    results = {name: {} for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        env = (
            os.environ
            | ALLOCATOR
            | {
                "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/inductor",
                "BRAZE_CACHE_DIR": f"{scratch}/braze",
            }
        )
        for number in range(rounds):
            for contender in contenders:
                print(f"round {number + 1}/{rounds}: {contender}", file=sys.stderr)
                report = Path(scratch, "report.json")
                report.write_text("{}")
                subprocess.run(
                    [
                        sys.executable,
                        __file__,
                        *names,
                        "--serve",
                        contender,
                        "--json",
                        report,
                        "--seconds",
                        str(seconds),
                    ],
                    env=env,
                    check=False,
                )
                rows = json.loads(report.read_text())
                for name in names:
                    row = rows.get(name, {"error": "the process died"})
                    kept = results[name].setdefault(contender, row)
                    if "error" in row:
                        results[name][contender] = row
                    elif "run" in kept:
                        kept["run"] = min(kept["run"], row["run"])
    return results


def print_tables(results: dict) -> None:
    print_table(results, "first", "first result, ms", 1e3)
    print_table(results, "run", "steady run, us", 1e6)
    print_errors(results)
    ratios = [speedup(row) for row in results.values()]
    if all(ratios):
        print(f"\nbraze over the fastest peer of each row: {summary(ratios)}")


def main() -> None:
    parser = command_line(__doc__, CONTENDERS, rounds=3, seconds=0.3)
    parser.add_argument("names", nargs="+")
    args = parser.parse_args()
    os.environ.update(QUIET)
    if args.serve:
        serve(args.serve, args.names, args.seconds, args.json)
        return

    names = []
    for name in args.names:
        if name == "models":
            names += importlib.import_module("models").MODELS
        else:
            names += workloads() if name == "fusion" else [name]
    contenders = []
    for contender in args.contenders.split(","):
        if importlib.util.find_spec((CONTENDERS | THROUGH_TORCH)[contender][0]):
            contenders.append(contender)
        else:
            print(f"{contender}: not installed, left out")
    for name in names:
        prepare(name)
    results = run_rounds(contenders, names, args.rounds, args.seconds)
    print_tables(results)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
