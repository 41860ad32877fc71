# SPDX-License-Identifier: MIT
"""Time braze on a GPU beside torch.compile, eager PyTorch, XLA and ONNX Runtime.

The workloads of workloads.py are repeated along an axis until they fill the GPU. Inputs and outputs
stay on it. "of copy" is the bytes that a workload must read and write, per second, as a share of
what a copy within the GPU moves. A result that differs from ONNX Runtime's on the CPU gets no time.
A contender that is not installed, or has no CUDA, is left out and named.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

import braze
from cuda_driver import Gpu
from tracing import to_onnx
from workloads import WORKLOADS, Workload
from yardstick import MAX_ERROR, build

SAMPLES = 100_003
ROUNDS = 5
NOT_MEMORY_BOUND = {"tiny_chain", "nearest_centroid", "mlp_block", "attention"}
GROWING_AXES = {  # the others grow along the first axis of every input
    "tiny_chain": {},
    "masked_softmax": {"scores": 0},
    "box_iou": {"a": 0},
    "matvec_add": {"x": 1, "w": 0, "mask": 0},
    "nearest_centroid": {"points": 0},
}


class Entry(NamedTuple):
    launch: Callable  # returns the outputs, and need not wait for them
    wait: Callable  # for those
    to_numpy: Callable


def on_cpu(work: Workload) -> list[np.ndarray]:
    session = onnxruntime.InferenceSession(to_onnx(work), providers=["CPUExecutionProvider"])
    return session.run(None, work.inputs)


def traffic(work: Workload, outputs: list[np.ndarray]) -> int:
    return sum(x.nbytes for x in (*work.inputs.values(), *work.weights.values(), *outputs))


def grown(name: str, factor: int) -> Workload:
    work = build(name)
    for key, axis in GROWING_AXES.get(name, dict.fromkeys(work.inputs, 0)).items():
        work.inputs[key] = np.concatenate([work.inputs[key]] * factor, axis)
    return work


def sample(outputs: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([x.flat[np.linspace(0, x.size - 1, SAMPLES, dtype=int)] for x in outputs])


def with_braze(work: Workload) -> Entry:
    gpu, model = Gpu(), braze.load(to_onnx(work), "cuda")
    feeds = {name: gpu.upload(array) for name, array in work.inputs.items()}
    return Entry(lambda: model.run(feeds), lambda _: gpu.wait(), gpu.download)


def with_torch(work: Workload, compiled: bool) -> Entry:
    import torch

    from namespaces import torch_namespace

    xp, arrays = torch_namespace(), work.inputs | work.weights
    tensors = {name: torch.from_numpy(array).cuda() for name, array in arrays.items()}
    torch.set_grad_enabled(False)
    torch.compiler.reset()
    run = torch.compile(work.fn, dynamic=False) if compiled else work.fn
    return Entry(
        lambda: run(xp, **tensors), lambda _: torch.cuda.synchronize(), lambda x: x.cpu().numpy()
    )


def with_xla(work: Workload) -> Entry:
    import jax

    from namespaces import jax_namespace

    jax.config.update("jax_default_matmul_precision", "highest")  # its default is TF32
    xp = jax_namespace()
    arrays = jax.device_put(work.inputs | work.weights, jax.devices("gpu")[0])
    run = jax.jit(lambda arrays: work.fn(xp, **arrays))
    return Entry(lambda: run(arrays), jax.block_until_ready, np.asarray)


def with_ort(work: Workload) -> Entry:
    provider = ("CUDAExecutionProvider", {"use_tf32": 0})
    session = onnxruntime.InferenceSession(to_onnx(work), providers=[provider])
    binding = session.io_binding()
    for name, array in work.inputs.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda"))
    for output in session.get_outputs():
        binding.bind_output(output.name, "cuda")

    def launch() -> list:
        session.run_with_iobinding(binding)
        return binding.get_outputs()

    return Entry(launch, lambda _: binding.synchronize_outputs(), lambda x: x.numpy())


CONTENDERS = {
    "braze": with_braze,
    "inductor": lambda work: with_torch(work, True),
    "eager": lambda work: with_torch(work, False),
    "xla": with_xla,
    "ort": with_ort,
}


def has_cuda(contender: str) -> bool:
    if contender == "ort":
        return "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if contender == "braze":
        return True
    module, question = "torch", "torch.cuda.is_available()"
    if contender == "xla":
        module, question = "jax", "jax.default_backend() == 'gpu'"
    ask = [sys.executable, "-c", f"import {module}; raise SystemExit(not {question})"]
    return bool(importlib.util.find_spec(module)) and not subprocess.call(ask)


def seconds_per_run(entry: Entry, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        outputs = entry.launch()
    entry.wait(outputs)
    return (time.perf_counter() - began) / count


def measure(entry: Entry, expected: np.ndarray, seconds: float) -> float:
    got = sample([entry.to_numpy(x) for x in entry.launch()])
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if not error <= MAX_ERROR:
        raise ValueError(f"relative error {error:.1e}")
    count = max(1, int(seconds / ROUNDS / seconds_per_run(entry, 3)))
    return min(seconds_per_run(entry, count) for _ in range(ROUNDS))


def serve(contender: str, folder: Path, seconds: float) -> None:
    """Each contender has a process, for some keep all the GPU's memory."""
    results: dict[str, float | str] = {}
    for name, row in json.loads((folder / "rows.json").read_text()).items():
        try:
            entry = CONTENDERS[contender](grown(name, row["factor"]))
            results[name] = measure(entry, np.load(folder / f"{name}.npy"), seconds)
        except Exception as error:  # one failure must not hide the other rows
            results[name] = f"{type(error).__name__}: {error}"[:200]
        (folder / f"{contender}.json").write_text(json.dumps(results))


def prepare(name: str, size: int, folder: Path) -> dict:
    work = build(name)
    factor = max(1, size // traffic(work, on_cpu(work)))
    if name in NOT_MEMORY_BOUND:
        factor = max(1, factor // 16)  # their intermediate results are far larger
    work = grown(name, factor)
    outputs = on_cpu(work)
    np.save(folder / f"{name}.npy", sample(outputs))
    return {"factor": factor, "bytes": traffic(work, outputs)}


def run_contenders(contenders: list[str], rows: dict, folder: Path, seconds: float) -> None:
    (folder / "rows.json").write_text(json.dumps(rows))
    for contender in contenders:
        print(f"timing {contender}", file=sys.stderr)
        report = folder / f"{contender}.json"
        report.write_text("{}")
        options = ["--serve", contender, folder, "--seconds", str(seconds)]
        subprocess.run([sys.executable, __file__, *options], check=False)
        for name, row in rows.items():
            row[contender] = json.loads(report.read_text()).get(name, "the process died")


def print_table(rows: dict, contenders: list[str], bandwidth: float) -> None:
    print(
        f"\n{'steady run, us':20}{'MiB':>6}" + "".join(f"{c:>11}" for c in contenders), " of copy"
    )
    for name, row in rows.items():
        cells = ("FAILED" if isinstance(row[c], str) else f"{row[c] * 1e6:.1f}" for c in contenders)
        line = f"{name:20}{row['bytes'] >> 20:6}" + "".join(f"{cell:>11}" for cell in cells)
        if name not in NOT_MEMORY_BOUND and isinstance(row.get("braze"), float):
            line += f"{row['bytes'] / row['braze'] / bandwidth:9.0%}"
        print(line)
    print(f"\na copy moves {bandwidth / 1e9:.0f} GB/s")
    for name, row in rows.items():
        for contender in contenders:
            if isinstance(row[contender], str):
                print(f"{name}, {contender}: {row[contender]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--contenders", default=",".join(CONTENDERS))
    parser.add_argument("--mib", type=int, default=512, help="what a workload reads and writes")
    parser.add_argument("--seconds", type=float, default=0.25, help="timing per workload")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve[0], Path(args.serve[1]), args.seconds)
        return 0

    gpu, asked = Gpu(), args.contenders.split(",")
    contenders = list(filter(has_cuda, asked))
    for contender in sorted(set(asked) - set(contenders)):
        print(f"{contender}: not installed with CUDA, left out")
    with tempfile.TemporaryDirectory() as scratch:
        rows = {name: prepare(name, args.mib << 20, Path(scratch)) for name in args.names}
        run_contenders(contenders, rows, Path(scratch), args.seconds)
    bandwidth = gpu.copy_bandwidth(args.mib << 19)
    print_table(rows, contenders, bandwidth)
    print(f"on {gpu.description}" + ("" if gpu.is_real else ": THESE FIGURES MEAN NOTHING"))
    if args.json:
        args.json.write_text(json.dumps({"gpu": gpu.description, "copy": bandwidth, "rows": rows}))
    return any(isinstance(row.get("braze"), str) for row in rows.values())


if __name__ == "__main__":
    sys.exit(main())
