# SPDX-License-Identifier: MIT
"""Text graphs in short, and what the compiler makes of them."""

import itertools
import json
import re
import tempfile
from pathlib import Path

import braze
from helpers import cli, output_of

NODE = re.compile(r"^(\s*%\w+)( on \w+)? = ", re.M)


def text(lines: str, shape: str = "float32[n]") -> bytes:
    """A node may leave out its type if that is `shape`. Input x has it too, unless declared."""
    lines = NODE.sub(rf"\1: {shape}\2 = ", lines)
    x = "" if "input x:" in lines else f"input x: {shape}\n"
    return f"braze-graph 1\n{x}{lines}\n".encode()


def command(name: str, graph: bytes, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "graph").write_bytes(graph)
        return output_of(cli(name, Path(folder) / "graph", *options))


def after(passes: str, graph: bytes, *options: str) -> str:
    return command("opt", graph, "--passes", passes, *options)


def report(graph: bytes, fusion: str = "full", device: str = "cpu") -> braze.Report:
    return json.loads(command("explain", graph, "--json", "--fusion", fusion, "--device", device))


def kernels(graph: bytes, fusion: str = "full", device: str = "cpu") -> list[str]:
    return [kernel["name"] for kernel in report(graph, fusion, device)["kernels"]]


def refusals(graph: bytes, fusion: str = "full", device: str = "cpu") -> list[str]:
    return [d["reason"] for d in report(graph, fusion, device)["decisions"] if not d["fused"]]


def chain(first: str, name: str, count: int, op: str = "sin") -> str:
    """`count` nodes, from %`first` to %`name`."""
    labels = [first, *(f"{name}_{i}" for i in range(count - 1)), name]
    return "\n".join(f"%{b} = {op} %{a}" for a, b in itertools.pairwise(labels))


def rotary(half: str) -> bytes:
    """Llama's rotary embedding in a 16-bit type, as the PyTorch back end writes it."""
    return text(
        f"""
        input x: {half}[n, 64]
        input turned: {half}[n, 64]
        input cos: {half}[64]
        input sin: {half}[64]
        %x32 = cast %x
        %cos32: float32[64] = cast %cos
        %cosines = broadcast %cos32 axes=[1]
        %a32 = mul %x32, %cosines
        %a: {half}[n, 64] = cast %a32
        %turned32 = cast %turned
        %sin32: float32[64] = cast %sin
        %sines = broadcast %sin32 axes=[1]
        %b32 = mul %turned32, %sines
        %b: {half}[n, 64] = cast %b32
        %first = cast %a
        %second = cast %b
        %y32 = sub %first, %second
        %y: {half}[n, 64] = cast %y32
        output y = %y""",
        "float32[n, 64]",
    )
