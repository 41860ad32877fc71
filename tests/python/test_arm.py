# SPDX-License-Identifier: MIT
"""The AArch64 build and its NEON code, under qemu-user.

LLVM is slow when emulated, so most programs are compiled here, and only run there.
"""

import numpy as np
import onnx
import onnxruntime
import pytest

from helpers import (
    BUILD,
    assert_same,
    build,
    cli,
    execute,
    noise,
    output_of,
    small_encoder,
    tokens,
)

EMULATOR = ("qemu-aarch64", "-L", BUILD / "arm-root")
X = {"x": noise(29, 70)}
ROWS = "float[n, 70] x"


def block_matmul(level):
    """Each block of a row is whole numbers with 127 among them, so rounding it changes nothing."""
    node = f"ms.MatMulNBits<K=64, N=21, bits=4, block_size=32, accuracy_level={level}>"
    weights = {"w": noise(21, 2, 16, dtype=np.uint8), "k": noise(42) / 1000}
    x = np.maximum(noise(11, 64, dtype=np.int8), -127).astype(np.float32)
    x[:, ::32] = 127
    return build("float[n, 64] x", f"y = {node}(x, w, k)", **weights), {"x": x}


CASES = {
    "blocks": block_matmul(0),
    "blocks_by_int8": block_matmul(4),
    "encoder": (small_encoder(), tokens(3, 13)),
    "dense": (
        build(
            ROWS,
            "p = MatMul(x, w) g = Gelu(p) y = LayerNormalization(g, s)",
            w=noise(70, 51),
            s=noise(51),
        ),
        X,
    ),
    "attention": (
        build(ROWS, "t = Transpose(x) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, x)"),
        {"x": X["x"] / 4},
    ),
    "functions": (
        build(ROWS, "a = Abs(x) l = Log(a) t = Tanh(l) s = Sin(t) r = Round(x) y = Add(s, r)"),
        X,
    ),
    "halves": (build(ROWS, "h = Cast<to=10>(x) y = Cast<to=1>(h)"), X),
    "winograd": (
        build(
            "float[1, 64, h, w] x", "y = Conv<pads=[1, 1, 1, 1]>(x, w)", w=noise(64, 64, 3, 3) / 24
        ),
        {"x": noise(1, 64, 9, 14)},
    ),
    "bytes in windows": (
        build(
            "uint8[1, 35, h, w] x",
            "y = ConvInteger<pads=[1, 1, 1, 1]>(x, w, z)",
            w=noise(37, 35, 3, 3, dtype=np.int8),
            z=np.uint8(9),
        ),
        {"x": noise(1, 35, 9, 14, dtype=np.uint8)},
    ),
    "bfloat16": (
        build(
            ROWS,
            """h = Cast<to=16>(x) r = Cast<to=1>(h) t = Transpose(r) p = MatMul(r, t)
            g = Cast<to=16>(w) v = Cast<to=1>(g) q = MatMul(r, v) y = Concat<axis=1>(p, q)""",
            w=noise(70, 300),
        ),
        X,
    ),
    "bytes": (
        build("uint8[n, 72] x", "y = MatMulInteger(x, w)", w=noise(72, 37, dtype=np.int8)),
        {"x": noise(13, 72, dtype=np.uint8)},
    ),
}


def run_emulated(program, feeds, folder):
    np.savez(folder / "inputs.npz", **feeds)
    arguments = ("run", program, "--input", folder / "inputs.npz", "--output-dir", folder / "out")
    return execute(*EMULATOR, BUILD / "arm/bin/braze", *arguments)


def compile_for(target, model, folder):
    onnx.save(model, folder / "model.onnx")
    output_of(cli("compile", folder / "model.onnx", "--target", target, "-o", folder / "model.bzp"))
    return folder / "model.bzp"


def check(model, feeds, target, folder):
    output_of(run_emulated(compile_for(target, model, folder), feeds, folder))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    assert_same([np.load(next((folder / "out").iterdir()))], expected, 1e-4, 1e-4)


@pytest.mark.parametrize("name", CASES)
def test_neon_code_agrees_with_onnx_runtime(name, tmp_path):
    check(*CASES[name], "cpu:neon", tmp_path)


@pytest.mark.parametrize("name", ["bytes", "blocks_by_int8"])
@pytest.mark.parametrize(
    ("target", "core"), [("cpu:neondot", "neoverse-n1"), ("cpu:neoni8mm", "max")]
)
def test_the_dot_instructions(target, core, name, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", core)
    check(*CASES[name], target, tmp_path)


def test_the_bfloat16_instruction(tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "max")
    check(*CASES["bfloat16"], "cpu:neonbf16", tmp_path)


@pytest.mark.parametrize(
    ("core", "best"), [("cortex-a53", "neon"), ("neoverse-n1", "neondot"), ("max", "neonbf16")]
)
def test_the_best_instruction_set_is_the_default(core, best, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", core)
    devices = output_of(execute(*EMULATOR, BUILD / "arm/bin/braze", "devices"))
    assert [f"cpu:{best}", "default"] in [line.split()[:2] for line in devices.splitlines()]


def test_a_program_for_x86_is_compiled_again(tmp_path):
    check(*CASES["halves"], "cpu:baseline", tmp_path)


def test_a_bad_index_fails_the_run(tmp_path):
    model = build("int64[n] x", "y = Gather(table, x)", table=noise(10))
    done = run_emulated(compile_for("cpu:neon", model, tmp_path), {"x": np.arange(11)}, tmp_path)
    assert done.returncode == 1
    assert "index 10" in done.stderr


def test_random_graphs_agree_with_the_evaluator(monkeypatch):
    monkeypatch.setenv("BRAZE_TEST_GPU", "1")  # for the stand-in is not cross-built
    monkeypatch.setenv("BRAZE_TEST_COUNT", "5")
    monkeypatch.setenv("BRAZE_TEST_FILTER", "generated_code_agrees")
    done = execute(*EMULATOR, BUILD / "arm/tests/random_test")
    assert done.returncode == 0, done.stderr
    assert "OK ] generated_code_agrees" in done.stdout
