# SPDX-License-Identifier: MIT
"""Small models, and ways to run them from the CLI, from C and in ONNX Runtime."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BRAZE_BUILD", ROOT / "build"))
VOCABULARY, POSITIONS, WIDTH = 600, 16, 40

Feeds = dict[str, np.ndarray]


def onnx_model(text: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]>\n{text}')
    for node in model.graph.node:
        node.name = node.output[0]
    return model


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


def execute(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def cli(*arguments: object) -> subprocess.CompletedProcess[str]:
    return execute(BUILD / "bin/braze", *arguments)


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    assert (done.returncode, done.stderr) == (0, "")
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
