# SPDX-License-Identifier: MIT
"""Turn the figures of `zoo.py` and `yardstick.py` into the tables and chart of docs/performance.md.

Each row of `yardstick.py` gets its share of the machine's limit, which `braze bench --profile`
measures now.
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from harness import CACHE, speedup
from yardstick import workloads
from zoo import print_summaries

NAMES = {
    "braze": "braze",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "xla": "XLA",
    "inductor": "Inductor",
    "eager": "eager",
}
PROFILES = 3


def limit(name: str) -> tuple[float, str]:
    """The least time that the kernels' work needs, and the peak that decides most of it."""
    folder = CACHE / name
    command = [Path(os.environ.get("BRAZE_BUILD", "build"), "bin/braze"), "bench", "--profile"]
    command += [folder / "model.onnx", "--input", folder / "inputs.npz", "--device=cpu"]
    runs = [
        json.loads(subprocess.check_output([*command, "--json", "--seconds=0.05"]))
        for _ in range(PROFILES)
    ]
    best = min(runs, key=lambda run: run["limit"])
    moving = sum(kernel["bytes"] for kernel in best["kernels"]) / best["peak_bytes"]
    computing = sum(kernel["operations"] for kernel in best["kernels"]) / best["peak_operations"]
    return best["limit"], "mem" if moving > computing else "fma"


def figure(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def print_table(rows: dict, key: str, scale: float, extra: dict[str, dict[str, str]]) -> None:
    contenders = [each for each in NAMES if all(key in row.get(each, {}) for row in rows.values())]
    headings = [NAMES[each] for each in contenders] + list(extra)
    print("\n| Workload |", " | ".join(headings), "|")
    print("|---|" + "---:|" * len(headings))
    for name, row in rows.items():
        cells = [figure(row[each][key] * scale) for each in contenders]
        print(f"| {name} |", " | ".join(cells + [column[name] for column in extra.values()]), "|")


def print_steady(rows: dict) -> None:
    shares = {}
    for name, row in rows.items():
        seconds, peak = limit(name)
        shares[name] = f"{seconds / row['braze']['run']:.0%} {peak}"
    ratios = {name: f"{speedup(row):.2f}x" for name, row in rows.items()}
    print_table(rows, "run", 1e6, {"Ratio": ratios, "Of the limit": shares})
    print(f"\nGeometric mean: {statistics.geometric_mean(map(speedup, rows.values())):.2f}x")


def print_files(rows: dict) -> None:
    for key, scale in (("run", 1e3), ("first", 1e3), ("memory", 1)):
        ratios = {name: f"{speedup(row, key):.2f}x" for name, row in rows.items()}
        print_table(rows, key, scale, {"Ratio": ratios})
    print_summaries(rows)


def draw(groups: dict[str, dict], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "braze", "font.size": 9})
    chart = Figure(figsize=(7, 1 + 0.22 * sum(map(len, groups.values()))), layout="constrained")
    axes = chart.subplots()
    for label, rows in groups.items():
        names = sorted(rows, key=lambda name: -speedup(rows[name]))
        bars = axes.barh(names, [speedup(rows[name]) for name in names], label=label)
        axes.bar_label(bars, fmt="%.2fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("the fastest peer's time over braze's")
    axes.legend(loc="lower right", frameon=False)
    chart.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+", help="files that --json wrote")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    results = {
        name: row for path in args.figures for name, row in json.loads(path.read_text()).items()
    }
    # Only zoo.py measures memory.
    files = {name: row for name, row in results.items() if "memory" in row["braze"]}
    graphs = {name: row for name, row in results.items() if name in workloads()}
    models = {name: row for name, row in results.items() if name not in graphs | files}
    if files:
        print_files(files)
    if graphs:
        print_steady(graphs)
        sooner = (row["xla"]["first"] / row["braze"]["first"] for row in graphs.values())
        print(f"First result: {statistics.geometric_mean(sooner):.1f}x sooner than XLA's")
    if models:
        print_steady(models)
        print_table(models, "first", 1e3, {})
    if args.chart:
        groups = {"model files": files, "small graphs": graphs, "PyTorch models": models}
        draw({label: rows for label, rows in groups.items() if rows}, args.chart)


if __name__ == "__main__":
    main()
