# SPDX-License-Identifier: MIT
"""`--trace FILE`: a timeline of the load, the runs, their jobs and their kernels."""

import json
from itertools import pairwise

import numpy as np
import onnx
import pytest

import braze
from helpers import BUILD, build, cli, cli_run, output_of, tokens


def events_of(path):
    """In order, with whole nanoseconds."""
    events = json.loads(path.read_text())["traceEvents"]
    for event in events:
        event["start"] = round(event["ts"] * 1000)
        event["end"] = event["start"] + round(event["dur"] * 1000)
    return sorted(events, key=lambda event: (event["start"], -event["end"]))


def within(events, outer, kind):
    inside = (e for e in events if outer["start"] <= e["start"] <= e["end"] <= outer["end"])
    return [e for e in inside if e["name"] == kind or kind in e.get("args", ())]


@pytest.mark.parametrize(("device", "place"), [("cpu", "the CPU"), ("cuda", "the GPU")])
def test_kernels_lie_in_their_job_and_that_in_its_run(
    encoder, tmp_path, monkeypatch, device, place
):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    output_of(
        cli_run(encoder, tokens(2, 5), tmp_path, "--device", device, "--trace", tmp_path / "t")
    )
    report = json.loads(output_of(cli("explain", encoder, "--device", device, "--json")))
    load, run, *rest = events_of(tmp_path / "t")
    assert (load["name"], run["name"]) == ("load", "run")
    assert 0 == load["start"] < load["end"] <= run["start"]
    [job] = within(rest, run, "job")
    assert job["args"] == {"stage": 0, "placement": f"ran on {place}"}
    kernels = within(rest, job, "nodes")
    assert [(k["name"], k["args"]["nodes"]) for k in kernels] == [
        (k["name"], k["nodes"]) for k in report["kernels"] if not k["once"]
    ]
    assert all(a["end"] <= b["start"] for a, b in pairwise(kernels))


def test_each_trip_of_a_loop_is_a_job(tmp_path):
    body = """y = Loop("", go, x) <body = b (int64 i, bool c, float a) => (d, e) {
        e = Add(a, a) d = Less(e, most) }>"""
    onnx.save(build("float x", body, go=True, most=np.float32(100)), tmp_path / "a")
    output_of(cli_run(tmp_path / "a", {"x": np.float32(1)}, tmp_path, "--trace", tmp_path / "t"))
    events = events_of(tmp_path / "t")
    jobs = within(events, events[1], "job")
    nodes = [{n for k in within(events, job, "nodes") for n in k["args"]["nodes"]} for job in jobs]
    assert sum("Add:e" in held for held in nodes) == 7
    stage = {k["stage"] for k in braze.load(tmp_path / "a").explain()["kernels"] if k["nodes"]}
    assert stage <= {job["args"]["stage"] for job in jobs}


def test_bench_keeps_the_first_thousand_runs(tmp_path):
    onnx.save(build("float[4] x", "y = Neg(x)"), tmp_path / "a")
    options = ("--device=cpu", "--seconds=0.2", "--json", "--trace", tmp_path / "t")
    runs = json.loads(output_of(cli("bench", tmp_path / "a", *options)))["runs"] + 1
    names = [event["name"] for event in events_of(tmp_path / "t")]
    assert names == ["load"] + ["run", "job", "neg"] * min(runs, 1000)


def test_a_failed_run_leaves_no_trace(encoder, tmp_path):
    assert cli_run(encoder, tokens(1, 600), tmp_path, "--trace", tmp_path / "t").returncode == 1
    assert [path.suffix for path in tmp_path.iterdir()] == [".npy"] * 3
