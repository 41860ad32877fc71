# SPDX-License-Identifier: MIT
"""The files that the CLI reads, `braze check` and `braze operators`."""

import re

import numpy as np
import onnx
import pytest

import braze
from helpers import ROOT, build, cli, cli_run, identity, noise, output_of, reference, tokens

FEEDS = tokens(2, 5)


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def assert_runs(encoder, folder, *inputs):
    output_of(cli("run", encoder, "--output-dir", folder, *(f"--input={each}" for each in inputs)))
    np.testing.assert_allclose(np.load(folder / "states.npy"), reference(encoder, FEEDS), atol=1e-5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_as_a_whole_or_by_name(encoder, tmp_path, save):
    path = tmp_path / "entrée n=2.npz"
    save(path, **FEEDS)
    assert_runs(encoder, tmp_path, path)
    assert_runs(encoder, tmp_path, *(f"{name}={path}" for name in FEEDS))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive(encoder, tmp_path, save):
    save(tmp_path / "whole.npz", **FEEDS)
    whole = (tmp_path / "whole.npz").read_bytes()
    flipped = whole[:130] + bytes([whole[130] ^ 0x55]) + whole[131:]
    for contents, words in [
        (whole[:100], "truncated"),
        (flipped, "input_ids: it is damaged"),
    ]:
        (tmp_path / "bad.npz").write_bytes(contents)
        done = cli("run", encoder, "--output-dir", tmp_path, "--input", tmp_path / "bad.npz")
        assert done.returncode == 1
        assert re.search(f"bad.npz: .*{words}", done.stderr)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_of_npy(encoder, tmp_path, version):
    for name, array in FEEDS.items():
        with open(tmp_path / f"{name} é.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
    assert_runs(encoder, tmp_path, *(f"{name}={tmp_path}/{name} é.npy" for name in FEEDS))


def test_onnx_tensors_bring_their_names(encoder, tmp_path):
    for number, (name, array) in enumerate(FEEDS.items()):
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), tmp_path / f"input_{number}.pb")
    assert_runs(encoder, tmp_path, *tmp_path.glob("*.pb"))


def test_an_array_without_a_name(encoder, tmp_path):
    np.save(tmp_path / "x.npy", np.int8([4, 2]))
    (tmp_path / "copy.bzg").write_bytes(identity("int8", "n"))
    options = ("--output-dir", tmp_path, "--input", tmp_path / "x.npy")
    output_of(cli("run", tmp_path / "copy.bzg", *options))
    assert np.load(tmp_path / "y.npy").tolist() == [4, 2]
    assert "does not say which input it is" in cli("run", encoder, *options).stderr


def convert(array, dtype, folder):
    (folder / "copy.bzg").write_bytes(identity(dtype, "n"))
    return cli_run(folder / "copy.bzg", {"x": array}, folder)


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.float64([0.1, -np.inf, np.nan]), "float32"),
        (np.int32([-5, 2**31 - 1]), "int64"),
        (np.float64([3, -(2**40)]), "int64"),
        (np.int64([0, 1]), "bool"),
    ],
)
def test_a_conversion_is_announced(array, dtype, tmp_path):
    done = convert(array, dtype, tmp_path)
    assert done.stderr == f"braze: x: converted from {array.dtype} to {dtype}\n"
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy"), array.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.float64([0, 1e300]), "float32"),
        (np.float64([0, 0.5]), "int64"),
        (np.float64([0, 2**63]), "int64"),
        (np.int64([0, 2**31]), "int32"),
        (np.int32([0, -1]), "uint32"),
        (np.int32([0, 2**24 + 1]), "float32"),
    ],
)
def test_a_value_that_does_not_fit(array, dtype, tmp_path):
    done = convert(array, dtype, tmp_path)
    assert re.fullmatch(
        f"braze: x: expected {dtype}, .* element 1, .*, does not fit\n", done.stderr
    )
    assert done.returncode == 1
    assert not (tmp_path / "out").exists()


def test_check_agrees(encoder, tmp_path):
    braze.load(encoder).save(tmp_path / "encoder.bzp")
    for model in (encoder, tmp_path / "encoder.bzp"):
        printed = output_of(cli("check", model, "--dim=batch=2", "--dim=seq=9"))
        assert printed.startswith("states: float32[2, 9, 40] agrees")


def test_check_names_the_first_node_that_differs(tmp_path):
    """The evaluator sums in float64, and so keeps the ones that float32 loses."""
    body = "a = Neg(x) b = ReduceSum(a, axis) c = Relu(b) y = Sqrt(c)"
    model = saved(build("float[n] x, int64[1] axis", body), tmp_path)
    np.savez(tmp_path / "in.npz", x=-np.float32([1e8, 1, 1, -1e8]), axis=[0])
    done = cli("check", model, "--input", tmp_path / "in.npz")
    message = "first at node ReduceSum:b: element 0 of float32[1] is 0, but the evaluator has 2"
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"braze: output y differs, {message}\n"
    assert "agrees" in output_of(
        cli("check", model, "--input", tmp_path / "in.npz", "--tolerance=1")
    )


@pytest.mark.parametrize("body", ["y = Add(x, b)", "y = Reshape(x, shape)"])
def test_a_run_that_needs_code_of_its_own(body, tmp_path):
    model = saved(build("float[n] x, float[m] b, int64[2] shape", body, shape=[-1, 1]), tmp_path)
    feeds = {"x": noise(4), "b": noise(1)}
    if "shape" in body:
        feeds["shape"] = np.array([2, 2])
    np.savez(tmp_path / "in.npz", **feeds)
    output_of(cli("run", model, "--input", tmp_path / "in.npz", "--output-dir", tmp_path))
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), reference(model, feeds))
    assert "agrees" in output_of(cli("check", model, "--input", tmp_path / "in.npz"))


def test_the_page_of_operators_is_current():
    assert output_of(cli("operators")) in (ROOT / "docs/operators.md").read_text()
