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

import argparse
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

CACHE = Path(os.environ.get("YARDSTICK_CACHE", Path.home() / ".cache" / "braze-yardstick"))
THREADS = len(os.sched_getaffinity(0))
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


def braze(name: str, feeds: dict) -> Callable:
    import braze as bz

    def start():
        model = bz.load(str(CACHE / name / "model.onnx"), device="cpu", threads=THREADS)
        return lambda: model.run(feeds)

    return start


def ort(name: str, feeds: dict) -> Callable:
    import onnxruntime

    def start():
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(
            CACHE / name / "model.onnx", options, ["CPUExecutionProvider"]
        )
        return lambda: session.run(None, feeds)

    return start


def openvino(name: str, feeds: dict) -> Callable:
    import openvino as ov

    def start():
        config = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": THREADS,
        }
        request = (
            ov.Core()
            .compile_model(str(CACHE / name / "model.onnx"), "CPU", config)
            .create_infer_request()
        )
        return lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()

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
    "braze": ("braze", braze),
    "ort": ("onnxruntime", ort),
    "openvino": ("openvino", openvino),
    "xla": ("jax", xla),
    "inductor": ("torch", lambda name, feeds: pytorch(name, feeds, "inductor")),
    "eager": ("torch", lambda name, feeds: pytorch(name, feeds, None)),
}
THROUGH_TORCH = {  # braze as a back end of torch.compile: timed on request, and no peers
    "pt": ("torch", lambda name, feeds: pytorch(name, feeds, "braze", freezing=False)),
    "pt_frozen": ("torch", lambda name, feeds: pytorch(name, feeds, "braze")),
}


def check(outputs, reference: list[np.ndarray]) -> None:
    for got, want in zip(map(np.asarray, outputs), reference, strict=True):
        if got.shape != want.shape:
            raise ValueError(f"shape {got.shape}, expected {want.shape}")
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        if not error <= MAX_ERROR:
            raise ValueError(f"relative error {error:.1e}")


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
    check(outputs, reference)
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 10 or time.perf_counter() < deadline:
        began = time.perf_counter()
        outputs = call()
        times.append(time.perf_counter() - began)
    check(outputs, reference)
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
                "OPENBLAS_NUM_THREADS": "1",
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


def speedup(row: dict) -> float | None:
    """The fastest peer's time over braze's."""
    ours = {"braze", *THROUGH_TORCH}
    peers = [r["run"] for contender, r in row.items() if contender not in ours and "run" in r]
    return min(peers) / row["braze"]["run"] if peers and "run" in row.get("braze", {}) else None


def print_tables(results: dict, contenders: list[str]) -> None:
    for key, title, scale in (("first", "first result, ms", 1e3), ("run", "steady run, us", 1e6)):
        print(f"\n{title:20}" + "".join(f"{c:>11}" for c in contenders))
        for name, row in results.items():
            cells = (
                f"{row[c][key] * scale:.1f}" if key in row[c] else "FAILED" if row[c] else "-"
                for c in contenders
            )
            ratio = speedup(row) if key == "run" else None
            print(
                f"{name:20}"
                + "".join(f"{c:>11}" for c in cells)
                + (f"{ratio:8.2f}x" if ratio else "")
            )
    for name, row in results.items():
        for contender, result in row.items():
            if "error" in result:
                print(f"{name}, {contender}: {result['error']}")
    ratios = [speedup(row) for row in results.values()]
    if all(ratios):
        mean = statistics.geometric_mean(ratios)
        print(
            "\nbraze over the fastest peer of each row:"
            f" geomean {mean:.2f}x, worst {min(ratios):.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="+")
    parser.add_argument("--contenders", default=",".join(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="timing per workload and round")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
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
    print_tables(results, contenders)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
