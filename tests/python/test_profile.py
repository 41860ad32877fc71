# SPDX-License-Identifier: MIT
"""`braze bench --profile`: each kernel's time, its work, and its share of the device's peaks."""

import json

import onnx
import pytest

import braze
from helpers import build, cli, noise, output_of

HEADING = "      time   share    of peak  kernel"


def profile(model, folder, *flags):
    onnx.save(model, folder / "model.onnx")
    done = cli("bench", folder / "model.onnx", "--profile", "--seconds=0.05", "--threads=1", *flags)
    return output_of(done).splitlines()


def test_it_finds_the_heavy_kernel_among_stages(tmp_path):
    body = "found = NonZero(x) heavy = MatMul(x, w) y = Softmax(heavy)"
    lines = profile(build("float[64, 64] x", body, "y, found", w=noise(64, 8192)), tmp_path)
    rows = lines[lines.index(HEADING) + 1 :]
    assert len(rows) == len(braze.load(tmp_path / "model.onnx").explain()["kernels"])
    assert "MatMul:heavy" in rows[0] + rows[1]
    assert sum(float(row.split()[2].rstrip("%")) for row in rows) == pytest.approx(100, abs=1)
    assert {row.split()[3] for row in rows} == {"-"}


@pytest.mark.parametrize(("body", "peak"), [("y = MatMul(x, w)", "fma"), ("y = Neg(x)", "mem")])
def test_it_names_the_peak_that_holds_a_kernel_back(tmp_path, body, peak):
    model = build("float[n, 512] x", body, "y", w=noise(512, 512))
    assert profile(model, tmp_path, "--dim=n=512")[-1].split()[4] == peak


def test_work_follows_the_sizes_of_the_run(tmp_path):
    model = build("float[n, 64] x", "y = MatMul(x, w)", "y", w=noise(64, 32))
    report = json.loads(profile(model, tmp_path, "--dim=n=100", "--json")[0])
    (kernel,) = report["kernels"]
    assert kernel["operations"] == 2 * 100 * 64 * 32
    assert kernel["bytes"] == 4 * (100 * 64 + 64 * 32 + 100 * 32)
    needed = (
        kernel["operations"] / report["peak_operations"],
        kernel["bytes"] / report["peak_bytes"],
    )
    assert report["limit"] == pytest.approx(max(needed))
