# SPDX-License-Identifier: MIT
"""Time braze on a GPU beside eager PyTorch, ONNX Runtime, XLA and torch.compile.

A name is a row, or one of the parts graphs, encoder, resnet, prompt and decode. The graphs are
those of workloads.py, repeated along an axis until they fill the GPU. "of copy" is the bytes that
one must read and write, per second, as a share of what a copy within the GPU moves. The other rows
are the whole models of gpu_cases.py. A result that differs from ONNX Runtime's on the CPU gets no
time. A contender that is not installed, or has no CUDA, is left out and named.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from cuda_driver import Gpu
from gpu_cases import CASES, FULL, MAX_ERRORS, TOY, relative_error
from gpu_contenders import CONTENDERS, Entry, Work, as_case, has_cuda, reference
from gpu_models import Array
from workloads import WORKLOADS, Workload
from yardstick import build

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
PARTS = {
    **{
        part: [name for name in CASES if name.startswith(part)]
        for part in ("encoder", "resnet", "prompt", "decode")
    },
    "graphs": list(WORKLOADS),
}
LATE, ABSENT = "out of time", "not offered"

Row = dict[str, Any]


def traffic(work: Workload, outputs: list[Array]) -> int:
    return sum(x.nbytes for x in (*work.inputs.values(), *work.weights.values(), *outputs))


def work_of(name: str, row: Row) -> Work:
    if name in CASES:
        return CASES[name](TOY if row["toy"] else FULL)
    work = build(name)
    for key, axis in GROWING_AXES.get(name, dict.fromkeys(work.inputs, 0)).items():
        work.inputs[key] = np.concatenate([work.inputs[key]] * row["factor"], axis)
    return work


def sample(outputs: list[Array]) -> Array:
    return np.concatenate([x.flat[np.linspace(0, x.size - 1, SAMPLES, dtype=int)] for x in outputs])


def prepare(name: str, args: argparse.Namespace, folder: Path) -> Row:
    """Chooses the row's size, and saves a sample of the result that it should have."""
    row: Row = {"toy": args.toy}
    if name in WORKLOADS:
        small = build(name)
        factor = (args.mib << 20) // traffic(small, reference(small))
        # The intermediate results of those that are not memory-bound are far larger.
        row["factor"] = max(1, factor // 16 if name in NOT_MEMORY_BOUND else factor)
    work = work_of(name, row)
    outputs = reference(work)
    np.save(folder / f"{name}.npy", sample(outputs))
    if name in WORKLOADS:
        row["bytes"] = traffic(work, outputs)
    return row


def seconds_per_launch(entry: Entry, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        outputs = entry.launch()
    entry.wait(outputs)
    return (time.perf_counter() - began) / count


def measure(entry: Entry, expected: Array, max_error: float, seconds: float) -> float:
    error = relative_error(sample([entry.to_numpy(x) for x in entry.launch()]), expected)
    if not error <= max_error:
        raise ValueError(f"relative error {error:.1e}")
    count = max(1, int(seconds / ROUNDS / seconds_per_launch(entry, 3)))
    return min(seconds_per_launch(entry, count) for _ in range(ROUNDS))


def serve(contender: str, folder: Path, seconds: float) -> None:
    """Each contender has a process, for some keep all the GPU's memory."""
    for name, row in json.loads((folder / "rows.json").read_text()).items():
        result: float | str
        try:
            work = work_of(name, row)
            entry, expected = CONTENDERS[contender](work), np.load(folder / f"{name}.npy")
            result = measure(entry, expected, MAX_ERRORS[as_case(work).dtype], seconds)
            shown = f"{result * 1e6:.1f} us {entry.remark()}"
        except NotImplementedError:
            shown = result = ABSENT
        except Exception as error:  # one failure must not hide the other rows
            shown = result = f"{type(error).__name__}: {error}"[:200]
        print(f"{name}, {contender}: {shown}".rstrip(), flush=True)
        with open(folder / f"{contender}.jsonl", "a") as report:
            print(json.dumps([name, result]), file=report)


def run_contender(contender: str, folder: Path, seconds: float, deadline: float) -> Row:
    """Returns each row's seconds, or why it has none. What it had by the deadline is kept."""
    report, missing = folder / f"{contender}.jsonl", "the process died"
    report.touch()
    command = [sys.executable, __file__, "--serve", contender, folder, f"--seconds={seconds}"]
    try:
        subprocess.run(command, check=False, timeout=deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        missing = LATE
    unfinished = dict.fromkeys(json.loads((folder / "rows.json").read_text()), missing)
    return unfinished | dict(map(json.loads, report.read_text().splitlines()))


def cell(result: float | str) -> str:
    if isinstance(result, float):
        return f"{result * 1e6:.1f}"
    return {LATE: "late", ABSENT: "-"}.get(result, "FAILED")


def print_table(rows: dict[str, Row], contenders: list[str], bandwidth: float) -> None:
    heading = "".join(f"{contender:>11}" for contender in contenders)
    print(f"\n{'steady launch, us':20}{'MiB':>6}{heading}  of copy")
    for name, row in rows.items():
        line = f"{name:20}{row['bytes'] >> 20 if 'bytes' in row else '':6}"
        line += "".join(f"{cell(row[contender]):>11}" for contender in contenders)
        if "bytes" in row and name not in NOT_MEMORY_BOUND and isinstance(row.get("braze"), float):
            line += f"{row['bytes'] / row['braze'] / bandwidth:9.0%}"
        print(line)
    print(f"\na copy moves {bandwidth / 1e9:.0f} GB/s")
    for name, row in rows.items():
        for contender in contenders:
            if cell(row[contender]) == "FAILED":
                print(f"{name}, {contender}: {row[contender]}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PARTS))
    parser.add_argument("--contenders", default=",".join(CONTENDERS))
    parser.add_argument("--mib", type=int, default=512, help="what a graph reads and writes")
    parser.add_argument("--toy", action="store_true", help="tiny models, to try the benchmark")
    parser.add_argument("--seconds", type=float, default=0.25, help="timing per row")
    parser.add_argument(
        "--minutes", type=float, default=8, help="after which nothing more is timed"
    )
    parser.add_argument("--json", type=Path)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.names = [row for name in args.names for row in PARTS.get(name, [name])]
    args.contenders = args.contenders.split(",")
    unknown = {*args.names} - {*CASES, *WORKLOADS} | {*args.contenders} - {*CONTENDERS}
    if unknown:
        parser.error(f"no such row, part or contender: {', '.join(sorted(unknown))}")
    return args


def main() -> int:
    args = parse_arguments()
    if args.serve:
        serve(args.serve[0], Path(args.serve[1]), args.seconds)
        return 0

    gpu, deadline = Gpu(), time.monotonic() + 60 * args.minutes
    contenders = list(filter(has_cuda, args.contenders))
    for contender in sorted(set(args.contenders) - set(contenders)):
        print(f"{contender}: not installed with CUDA, left out", flush=True)
    bandwidth = gpu.copy_bandwidth(args.mib << 19)
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in args.names:
            if time.monotonic() < deadline:
                rows[name] = prepare(name, args, folder)
                print(f"{name}: the reference is ready", flush=True)
        (folder / "rows.json").write_text(json.dumps(rows))
        for contender in contenders:
            results = run_contender(contender, folder, args.seconds, deadline)
            for name in args.names:
                rows.setdefault(name, {})[contender] = results.get(name, LATE)
    print_table(rows, contenders, bandwidth)
    print(f"on {gpu.description}" + ("" if gpu.is_real else ": THESE FIGURES MEAN NOTHING"))
    if args.json:
        args.json.write_text(json.dumps({"gpu": gpu.description, "copy": bandwidth, "rows": rows}))
    return any(isinstance(row.get("braze"), str) for row in rows.values())


if __name__ == "__main__":
    sys.exit(main())
