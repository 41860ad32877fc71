# SPDX-License-Identifier: MIT
"""Once a model is loaded, nothing that happens to its files reaches it."""

import numpy as np
import onnx
import pytest

import braze
from helpers import build, noise

TABLE, WEIGHTS = noise(512, 96), noise(96, 384)
BODY = "rows = Gather(table, i) wide = MatMul(rows, w)"


def overwrite(path):
    path.write_bytes(b"\x7f" * path.stat().st_size)


def shorten(path):
    path.write_bytes(b"")


def remove(path):
    path.unlink()


def save(model, folder, form):
    path = folder / "model"
    if form == "bzp":
        braze.load(model.SerializeToString()).save(path)
    else:
        onnx.save(model, path, "protobuf", save_as_external_data=form == "external")
    return path


@pytest.fixture(params=[overwrite, shorten, remove])
def load_and_spoil(request, tmp_path):
    def load(model, form):
        loaded = braze.load(save(model, tmp_path, form))
        for path in tmp_path.iterdir():
            request.param(path)
        return loaded

    return load


@pytest.mark.parametrize("form", ["onnx", "external", "bzp"])
def test_running_specialising_and_saving(load_and_spoil, form, tmp_path):
    model = load_and_spoil(build("int64[n] i", BODY, "wide", table=TABLE, w=WEIGHTS), form)
    feeds = {"i": np.array([500, 3, 77])}
    results = model.run(feeds)
    model.specialize()
    model.save(tmp_path / "again.bzp")
    results += model.run(feeds) + braze.load(tmp_path / "again.bzp").run(feeds)
    for result in results:
        np.testing.assert_allclose(result, TABLE[feeds["i"]] @ WEIGHTS, atol=1e-4)


@pytest.mark.parametrize("form", ["onnx", "external"])
def test_weights_that_only_a_variant_reads(load_and_spoil, form):
    body = "u = Unsqueeze(j, axes) i = Squeeze(u, axes) " + BODY
    source = build("int64[n] j, int64[1] axes", body, "wide", table=TABLE, w=WEIGHTS)
    (result,) = load_and_spoil(source, form).run({"j": np.array([9, 1]), "axes": np.array([0])})
    np.testing.assert_allclose(result, TABLE[[9, 1]] @ WEIGHTS, atol=1e-4)


def test_a_missing_file_that_no_node_needs_is_no_error(tmp_path):
    source = build("float[2] x", "y = Neg(x)", unused=TABLE)
    onnx.save(source, tmp_path / "model.onnx", save_as_external_data=True, location="data")
    (tmp_path / "data").unlink()
    assert braze.load(tmp_path / "model.onnx").run({"x": np.float32([1, 2])})[0][1] == -2
