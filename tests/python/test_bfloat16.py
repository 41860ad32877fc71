# SPDX-License-Identifier: MIT
"""Matmuls by a processor's bfloat16 instruction, and the precision that lets float32 use it."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import braze
from helpers import CPUS, MATMUL_CPUS, build, cli, noise, output_of

WITH_INSTRUCTION = [name for name in MATMUL_CPUS if "bf16" in name]


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float64)


def product(form, depth):
    weights = noise(depth, 83) / 8
    if form == "constant":
        source = build(f"float[n, {depth}] x", "y = MatMul(x, w)", w=weights)
        return source, {}, weights
    if form == "input":
        source = build(f"float[n, {depth}] x, float[{depth}, m] w", "y = MatMul(x, w)")
        return source, {"w": weights}, weights
    source = build(f"float[n, {depth}] x, float[m, {depth}] w", "y = Gemm<transB=1>(x, w)")
    return source, {"w": weights.T}, weights


@pytest.mark.parametrize("device", WITH_INSTRUCTION)
@pytest.mark.parametrize("form", ["constant", "input", "transposed"])
@pytest.mark.parametrize("depth", [2, 70, 1024])
def test_the_precision_rounds_the_factors_and_nothing_else(device, form, depth):
    source, feeds, weights = product(form, depth)
    model = braze.load(source.SerializeToString(), device, precision="bf16")
    for rows in (1, 13, 300):
        x = noise(rows, depth)
        (y,) = model.run(feeds | {"x": x})
        np.testing.assert_allclose(y, rounded(x) @ rounded(weights), atol=1e-4)


@pytest.mark.parametrize("device", WITH_INSTRUCTION)
def test_a_convolution_at_that_precision(device):
    weights, x = noise(40, 6, 3, 3), noise(2, 6, 9, 7)
    source = build("float[n, 6, h, w] x", "y = Conv<pads=[1, 1, 1, 1]>(x, k)", k=weights)
    (y,) = braze.load(source.SerializeToString(), device, precision="bf16").run({"x": x})
    padded = np.pad(rounded(x), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    np.testing.assert_allclose(
        y, np.einsum("nchwij,ocij->nohw", windows, rounded(weights)), atol=1e-4
    )


@pytest.mark.parametrize("device", WITH_INSTRUCTION)
def test_float32_is_the_default(device):
    source, _, weights = product("constant", 70)
    (y,) = braze.load(source.SerializeToString(), device).run({"x": noise(9, 70)})
    np.testing.assert_allclose(y, noise(9, 70).astype(np.float64) @ weights, atol=1e-5)


@pytest.mark.parametrize("device", WITH_INSTRUCTION)
def test_bfloat16_weights_come_back_from_their_panels(device, tmp_path):
    weights, x = (noise(*shape).astype(ml_dtypes.bfloat16) for shape in ((512, 300), (5, 512)))
    source = build("bfloat16[n, 512] x", "p = MatMul(x, w) y = Cast<to=1>(p)", w=weights)
    model = braze.load(source.SerializeToString(), device)
    (y,) = model.run({"x": x})
    np.testing.assert_allclose(y, rounded(x) @ rounded(weights), rtol=2**-8, atol=1e-3)
    model.save(tmp_path / "model.bzp")
    np.testing.assert_array_equal(braze.load(tmp_path / "model.bzp", device).run({"x": x})[0], y)


@pytest.mark.parametrize(
    ("target", "instruction"), [("cpu:avx512bf16", "vdpbf16ps"), ("cpu:neonbf16", "bfdot")]
)
def test_which_matmuls_use_the_instruction(target, instruction, tmp_path):
    def uses_it(dtype, *options):
        source = build(f"{dtype}[n, 64] x, {dtype}[64, 64] w", "y = MatMul(x, w)")
        onnx.save(source, tmp_path / "model.onnx")
        arguments = ("--device", target, "--emit", "asm", *options)
        return instruction in output_of(cli("explain", tmp_path / "model.onnx", *arguments))

    assert uses_it("bfloat16")
    assert uses_it("float", "--precision", "bf16")
    assert not uses_it("float")
    assert not uses_it("float16")


def test_a_program_of_one_precision_does_not_serve_another(tmp_path):
    source = product("constant", 70)[0].SerializeToString()
    braze.load(source, "cpu", precision="bf16").save(tmp_path / "model.bzp")
    assert braze.load(tmp_path / "model.bzp", "cpu").device == CPUS[0]
    assert braze.load(tmp_path / "model.bzp", "cpu", precision="bf16").device == f"{CPUS[0]}+bf16"


def test_an_unknown_precision_is_refused():
    with pytest.raises(braze.ArgumentError, match="unknown precision fp8"):
        braze.load("model.onnx", precision="fp8")
    assert "unknown precision fp8" in cli("explain", "model.onnx", "--precision", "fp8").stderr
