# SPDX-License-Identifier: MIT
"""What the CPU benchmarks share: the runtimes that load ONNX files, the checks and the tables."""

import argparse
import functools
import os
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

CACHE = Path(os.environ.get("YARDSTICK_CACHE", Path.home() / ".cache" / "braze-yardstick"))
THREADS = len(os.sched_getaffinity(0))

# These turn off the peers' telemetry, and the threads that NumPy would leave spinning.
QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "CI": "true",
    "OPENBLAS_NUM_THREADS": "1",
}

# These contenders are braze, directly or through torch.compile, so they are not its peers.
OURS = {"braze", "pt", "pt_frozen"}

Feeds: TypeAlias = dict[str, np.ndarray]
Run: TypeAlias = Callable[[Feeds], Sequence[Any]]
Load: TypeAlias = Callable[[Path], Run]

# A row holds each contender's figures for one workload, or a message under the key "error".
Row: TypeAlias = dict[str, dict[str, Any]]


def _braze() -> Load:
    import braze

    return lambda path: braze.load(path, device="cpu", threads=THREADS).run


def _ort() -> Load:
    import onnxruntime

    def load(path: Path) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return functools.partial(session.run, None)

    return load


def _openvino() -> Load:
    import openvino

    # OpenVINO computes in bfloat16 by default where the processor has it.
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
    }

    def load(path: Path) -> Run:
        infer = openvino.Core().compile_model(str(path), "CPU", config).create_infer_request().infer
        return lambda feeds: infer(feeds, share_inputs=True, share_outputs=True).to_tuple()

    return load


# Each entry imports its runtime, which is not timed, and returns the function that loads a file.
RUNTIMES: dict[str, Callable[[], Load]] = {"braze": _braze, "ort": _ort, "openvino": _openvino}


def command_line(
    description: str, contenders: Iterable[str], rounds: int, seconds: float
) -> argparse.ArgumentParser:
    """Return a parser of the common options. A script runs itself with --serve for each child."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--contenders", default=",".join(contenders))
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=seconds, help="per workload and round")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    return parser


def check(outputs: Iterable[Any], reference: Sequence[np.ndarray], tolerance: float) -> None:
    """Raise ValueError unless ||output - reference|| / ||reference|| is within `tolerance`."""
    for got, want in zip(map(np.asarray, outputs), reference, strict=True):
        if got.shape != want.shape:
            raise ValueError(f"shape {got.shape}, expected {want.shape}")
        want = want.astype(np.float64, copy=False)
        error = np.linalg.norm(got - want) / (np.linalg.norm(want) + 1e-30)
        if not error <= tolerance:
            raise ValueError(f"relative error {error:.1e}")


def speedup(row: Row, key: str = "run", peer: str | None = None) -> float | None:
    """Return the figure of `peer`, or by default the lowest of any peer, divided by braze's."""
    peers = {peer} if peer else row.keys() - OURS
    figures = [row[name][key] for name in peers if key in row.get(name, {})]
    return min(figures) / row["braze"][key] if figures and key in row.get("braze", {}) else None


def summary(ratios: Sequence[float]) -> str:
    return f"geomean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x"


def print_line(label: str, cells: Iterable[str], ratio: float | None = None) -> None:
    columns = "".join(f"{cell:>11}" for cell in cells)
    print(f"{label:24}{columns}" + (f"{ratio:8.2f}x" if ratio else ""))


def print_table(rows: dict[str, Row], key: str, title: str, scale: float = 1) -> None:
    print()
    print_line(title, next(iter(rows.values())))
    for name, row in rows.items():
        cells = (
            f"{result[key] * scale:.1f}" if key in result else "FAILED" if result else "-"
            for result in row.values()
        )
        print_line(name, cells, speedup(row, key))


def print_errors(rows: dict[str, Row]) -> None:
    for name, row in rows.items():
        for contender, result in row.items():
            if "error" in result:
                print(f"{name}, {contender}: {result['error']}")
