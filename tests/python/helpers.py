# SPDX-License-Identifier: MIT
"""Small models, and ways to run them from the CLI, from C and in ONNX Runtime."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import braze

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BRAZE_BUILD", ROOT / "build"))
VOCABULARY, POSITIONS, WIDTH = 600, 16, 40

LEVELS = ("none", "basic", "loop", "full")
CPUS = [d.name for d in braze.devices() if d.usable and d.name.startswith("cpu:")]
# These have matrix instructions or tiles that AVX2 lacks, and run here with those spelt out.
PORTABLE = [f"cpu:{isa}+portable" for isa in ("avxvnni", "avx512", "avx512bf16", "neondot")]
MATMUL_CPUS = CPUS + PORTABLE * ("cpu:avx2" in CPUS)

Feeds = dict[str, np.ndarray]


def onnx_model(text: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]>\n{text}')
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def assert_same(actual, expected, rtol, atol):
    for got, value in zip(actual, expected, strict=True):
        if value is None or isinstance(got, list):
            assert type(got) is type(value)
            assert_same(got or [], value or [], rtol, atol)
            continue
        wanted = np.asarray(value)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            # ONNX's own runner allows bfloat16 this much.
            relative = 2**-6 if wanted.dtype.name == "bfloat16" else rtol
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), relative, atol)


def build(inputs: str, body: str, outputs="y", opset=21, functions="", **constants):
    """A model from ONNX's text form, in which `ms.` is short for ONNX Runtime's own domain."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    text = f"<ir_version: 10, opset_import: {imports}> g ({inputs}) => ({outputs}) {{ {body} }}"
    model = onnx.parser.parse_model(text.replace("ms.", "com.microsoft.") + functions)
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def noise(*shape: int, dtype=np.float32) -> np.ndarray:
    """Floats around zero, or integers from all of their range. One shape gives the same ones."""
    rng = np.random.default_rng([len(shape), *shape])
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_agrees(model: onnx.ModelProto, *runs: dict, tolerance=1e-4, levels=("none", "full")):
    """Compiled once, the model gives what ONNX Runtime does on each run.

    A run maps the names of sizes to numbers, and those of inputs that are not noise to arrays.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # its quantised LSTM quantises each thread's rows apart
    options.add_session_config_entry("session.x64quantprecision", "1")
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for level in levels:
        ours = braze.load(model.SerializeToString(), fusion=level)
        for run in runs or [{}]:
            feeds = {
                port.name: np.asarray(run[port.name], port.dtype)
                if port.name in run
                else noise(*(run.get(size, size) for size in port.shape), dtype=port.dtype)
                for port in ours.inputs
            }
            assert_same(ours.run(feeds), theirs.run(None, feeds), tolerance, tolerance)


def assert_agrees_on(model: onnx.ModelProto, *feeds: dict) -> braze.Model:
    """As `assert_agrees`, on inputs that are given in full."""
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    ours = braze.load(model.SerializeToString())
    for feed in feeds:
        assert_same(ours.run(feed), theirs.run(None, feed), 1e-4, 1e-4)
    return ours


def small_encoder() -> onnx.ModelProto:
    model = onnx_model(f"""
        encoder (int64[batch, seq] input_ids, int64[batch, seq] attention_mask,
                 int64[batch, seq] token_type_ids) => (float[batch, seq, {WIDTH}] states)
        <int64[1] zero = {{0}}, int64[1] last = {{-1}}> {{
            words = Gather(word_table, input_ids)
            types = Gather(type_table, token_type_ids)
            length = Shape<start = 1>(input_ids)
            positions = Slice(position_table, zero, length)
            typed = Add(words, types)
            placed = Add(typed, positions)
            mixed = MatMul(placed, weights)
            shares = Softmax(mixed)
            mask = Cast<to = 1>(attention_mask)
            column = Unsqueeze(mask, last)
            states = Mul(shares, column)
        }}""")
    rng = np.random.default_rng(0)
    rows = {
        "word_table": VOCABULARY,
        "type_table": 2,
        "position_table": POSITIONS,
        "weights": WIDTH,
    }
    for name, count in rows.items():
        values = rng.standard_normal((count, WIDTH), np.float32) / 2
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def identity(dtype: str, shape: str, output: str = "y") -> bytes:
    """A text graph that copies its input, x."""
    return f'braze-graph 1\ninput x: {dtype}[{shape}]\noutput "{output}" = %x\n'.encode()


def tokens(batch: int, length: int, vocabulary: int = VOCABULARY) -> Feeds:
    """Sentences of unequal length, padded with zeros."""
    rng = np.random.default_rng([batch, length])
    lengths = np.maximum(length - 3 * np.arange(batch), 1)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": rng.integers(1, vocabulary, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def reference(path: Path, feeds: Feeds) -> np.ndarray:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, feeds)[0]


def anonymous_bytes() -> int:
    """The resident memory of this process that no file backs."""
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


def execute(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def cli(*arguments: object) -> subprocess.CompletedProcess[str]:
    return execute(BUILD / "bin/braze", *arguments)


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def cli_run(model: Path, feeds: Feeds, folder: Path, *options: object):
    """Run the CLI with its inputs in `folder`, and its outputs in `folder`/out."""
    for number, (name, array) in enumerate(feeds.items()):
        np.save(folder / f"{number}.npy", array)
        options += ("--input", f"{name}={folder}/{number}.npy")
    return cli("run", model, "--output-dir", folder / "out", *options)


def embed_from_c(program: str, model: Path, feeds: Feeds) -> np.ndarray:
    rows = zip(feeds["input_ids"], feeds["attention_mask"], strict=True)
    sentences = [",".join(map(str, ids[mask == 1])) for ids, mask in rows]
    text = output_of(execute(BUILD / "examples" / program, model, *sentences))
    return np.loadtxt(io.StringIO(text)).reshape(*feeds["input_ids"].shape, -1)
