# SPDX-License-Identifier: MIT
"""MatMulNBits on every instruction set, against its definition in NumPy."""

import re
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import braze
from helpers import (
    BUILD,
    LEVELS,
    MATMUL_CPUS,
    ROOT,
    anonymous_bytes,
    build,
    cli,
    execute,
    noise,
    output_of,
)

INT8 = 4
ROWS = (0, 1, 2, 3, 4, 7, 33, 200)


def unpacked(packed, bits):
    fields = packed[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return fields.reshape(len(packed), -1)


@np.errstate(all="ignore")
def rounded(x, group):
    groups = x.reshape(len(x), x.shape[1] // group, group)
    peak = np.maximum(np.abs(groups).max(-1, keepdims=True), np.float32(2.0**-120))
    return (np.rint(groups * (127 / peak)).astype(float) * (peak / 127)).reshape(x.shape)


@dataclass
class Matrix:
    bits: int = 4
    depth: int = 96
    columns: int = 37
    block: int = 32
    zeros: str = ""
    level: int = INT8

    def __post_init__(self):
        blocks = -(-self.depth // self.block)
        self.tensors = {
            "w": noise(self.columns, blocks, self.block * self.bits // 8, dtype=np.uint8),
            "k": noise(self.columns, blocks),
        }
        if self.zeros == "packed":
            self.tensors["z"] = noise(self.columns, -(-blocks * self.bits // 8), dtype=np.uint8)
        elif self.zeros == "float":
            self.tensors["z"] = noise(self.columns, blocks) + 2 ** (self.bits - 1)

    def node(self):
        sizes = f"K={self.depth}, N={self.columns}, bits={self.bits}, block_size={self.block}"
        return f"ms.MatMulNBits<{sizes}, accuracy_level={self.level}>(x, {', '.join(self.tensors)})"

    def model(self):
        return build(f"float[n, {self.depth}] x", f"y = {self.node()}", **self.tensors)

    def load(self, *arguments, **options):
        return braze.load(self.model().SerializeToString(), *arguments, **options)

    def weights(self):
        scales, zeros = self.tensors["k"], self.tensors.get("z", np.array([[1 << self.bits - 1]]))
        if self.zeros == "packed":
            zeros = unpacked(zeros, self.bits)[:, : scales.shape[1]]
        fields = unpacked(self.tensors["w"], self.bits).reshape(*scales.shape, -1).astype(float)
        return ((fields - zeros[..., None]) * scales[..., None]).reshape(self.columns, -1).T

    @np.errstate(all="ignore")
    def check(self, y, x):
        weights = self.weights()
        x = np.pad(x, [(0, 0), (0, len(weights) - self.depth)])
        x = rounded(x, min(self.block, 32)) if self.level == INT8 else x
        expected = x @ weights
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(y[~finite], expected[~finite])
        assert (np.abs(y - expected) <= 1e-6 * np.abs(x) @ np.abs(weights))[finite].all()


FORMS = {
    "plain": {},
    "a ragged last block": {"depth": 70, "zeros": "packed"},
    "small blocks": {"block": 16, "zeros": "float", "columns": 64},
    "large blocks": {"block": 128, "depth": 384, "zeros": "packed"},
    "2 bits": {"bits": 2, "block": 16, "depth": 80, "zeros": "packed"},
    "8 bits": {"bits": 8, "zeros": "packed"},
    "one column": {"columns": 1, "zeros": "packed"},
}


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize("level", [0, INT8])
@pytest.mark.parametrize("form", FORMS)
def test_the_product(form, level, device):
    matrix = Matrix(level=level, **FORMS[form])
    model = matrix.load(device)
    for rows in ROWS:
        x = noise(rows, matrix.depth)
        matrix.check(*model.run({"x": x}), x)


@pytest.mark.parametrize("fusion", LEVELS)
def test_every_level_of_fusion(fusion):
    matrix, x = Matrix(zeros="packed"), noise(5, 96)
    matrix.check(*matrix.load("cpu", fusion=fusion).run({"x": x}), x)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_only_one_level_rounds(level):
    matrix, x = Matrix(level=level), noise(5, 96)
    matrix.check(*matrix.load("cpu").run({"x": x}), x)


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_no_sum_saturates(bits, device):
    matrix = Matrix(bits=bits)
    extremes = np.uint8([[255, 255, 0, 0], [0] * 4, [255] * 4])
    matrix.tensors["w"][:] = np.resize(extremes, (37, 1, 4))[..., np.arange(4 * bits) % 4]
    run = 2 * 8 // bits
    x = np.float32([np.ones(96), np.resize([1] * run + [-1] * run, 96)])
    x = np.concatenate([x, -x])
    matrix.check(*matrix.load(device).run({"x": x}), x)


@pytest.mark.parametrize("level", [0, INT8])
@pytest.mark.parametrize("special", [np.nan, np.inf, 0, 1e-30, 1e30])
def test_a_special_row_leaves_the_others_alone(special, level):
    matrix, x = Matrix(level=level), noise(3, 96)
    x[1] = np.where(np.arange(96) == 40, special, 0)
    matrix.check(*matrix.load("cpu").run({"x": x}), x)


def test_a_row_gives_the_same_bits_in_any_batch():
    model, x = Matrix().load("cpu"), noise(39, 96)
    alone = [model.run({"x": row[None]})[0] for row in x]
    np.testing.assert_array_equal(model.run({"x": x})[0], np.concatenate(alone))


@pytest.mark.parametrize("level", [0, INT8])
def test_weights_that_are_inputs(level):
    matrix, x = Matrix(level=level, zeros="packed"), noise(5, 96)
    inputs = "float[n, 96] x, uint8[37, 3, 16] w, float[37, 3] k, uint8[37, 2] z"
    model = braze.load(build(inputs, f"y = {matrix.node()}").SerializeToString(), "cpu")
    matrix.check(*model.run({"x": x, **matrix.tensors}), x)


@pytest.mark.parametrize("depth", [4096, 4096 + 32])
def test_unpacking_zeros_and_the_epilogue_take_no_kernel(depth):
    matrix = Matrix(depth=depth, columns=512, zeros="packed")
    model = build(f"float[n, {depth}] x", f"p = {matrix.node()} y = Relu(p)", **matrix.tensors)
    assert len(braze.load(model.SerializeToString(), "cpu").explain()["kernels"]) == 1


@pytest.mark.parametrize("level", [0, INT8])
def test_the_weights_are_held_once_and_can_be_saved(level, tmp_path):
    matrix, x = Matrix(depth=4096, columns=16384, level=level), noise(2, 4096)
    path = tmp_path / "a.onnx"
    path.write_bytes(matrix.model().SerializeToString())
    Matrix().load("cpu")
    before = anonymous_bytes()
    model = braze.load(path, "cpu")
    (y,) = model.run({"x": x})
    assert anonymous_bytes() - before < 1.15 * path.stat().st_size
    model.save(tmp_path / "a.bzp")
    np.testing.assert_array_equal(braze.load(tmp_path / "a.bzp", "cpu").run({"x": x})[0], y)


@pytest.mark.parametrize("level", [0, INT8])
@pytest.mark.parametrize("form", FORMS)
def test_the_evaluator_agrees(form, level, tmp_path):
    path = tmp_path / "a.onnx"
    path.write_bytes(Matrix(level=level, **FORMS[form]).model().SerializeToString())
    assert "agree" in output_of(cli("check", path, "--dim", "n=5"))


@pytest.mark.parametrize("level", [0, INT8])
def test_a_fixed_size_of_no_rows(level):
    matrix = Matrix(level=level)
    source = build("float[0, 96] x", f"y = {matrix.node()}", **matrix.tensors)
    assert braze.load(source.SerializeToString()).run({"x": noise(0, 96)})[0].shape == (0, 37)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_huge_activation_meets_its_scale_before_it_can_overflow(rows):
    matrix, x = Matrix(level=0), noise(rows, 96)
    matrix.tensors["k"] /= 1000
    x[0, 5] = 1e38
    matrix.check(*matrix.load("cpu").run({"x": x}), x)


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("cpu:avxvnni", r"{vex}\s+vpdpbusd.*ymm"),
        ("cpu:avx512vnni", "vpdpbusd.*zmm"),
        ("cpu:avx512", "vpmaddubsw.*zmm"),
        ("cpu:neondot", r"\bsdot"),
        ("cpu:neoni8mm", "usdot"),
    ],
)
def test_each_target_uses_its_instruction(target, instruction, tmp_path):
    path = tmp_path / "a.onnx"
    path.write_bytes(Matrix().model().SerializeToString())
    assert re.search(instruction, output_of(cli("explain", path, "--device", target, "--emit=asm")))


def check_on(device):
    for level in (0, INT8):
        matrix, x = Matrix(level=level, **FORMS["a ragged last block"]), noise(5, 70)
        matrix.check(*matrix.load(device).run({"x": x}), x)


def test_a_gpu_rounds_the_same_way(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/stand-in"))
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/tests/python", prepend=":")
    script = "import test_block_matmul; test_block_matmul.check_on('cuda'); print('done')"
    assert output_of(execute(sys.executable, "-c", script)) == "done\n"


@pytest.mark.parametrize("zeros", ["packed", "float"])
@pytest.mark.parametrize(("tensor", "name"), [("w", "B"), ("k", "scales"), ("z", "zero_points")])
def test_a_part_of_the_wrong_size_is_named(tensor, name, zeros):
    matrix = Matrix(zeros=zeros)
    size = matrix.tensors[tensor].size
    matrix.tensors[tensor] = matrix.tensors[tensor].ravel()[1:]
    with pytest.raises(braze.Error, match=f"{name} has {size - 1} elements, .* need {size}"):
        matrix.load()


def test_the_gradients():
    matrix, x, seed = Matrix(level=0, zeros="float"), noise(5, 96), noise(5, 37)
    feeds = {"x": x, "k": matrix.tensors["k"], "z": matrix.tensors["z"]}
    inputs = "float[n, 96] x, float[37, 3] k, float[37, 3] z"
    source = build(inputs, f"y = {matrix.node()}", w=matrix.tensors["w"])
    backward = braze.grad(braze.load(source.SerializeToString()), list(feeds))
    by_x, by_scales, by_zeros = backward.run(feeds | {"grad_y": seed})[-3:]
    by_weights, scales = (seed.T @ x).reshape(37, 3, 32), feeds["k"][..., None]
    centred = matrix.weights().T.reshape(37, 3, 32) / scales
    np.testing.assert_allclose(by_x, seed @ matrix.weights().T, atol=1e-3)
    np.testing.assert_allclose(by_scales, (by_weights * centred).sum(-1), atol=1e-3)
    np.testing.assert_allclose(by_zeros, -(by_weights * scales).sum(-1), atol=1e-3)
