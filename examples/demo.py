# SPDX-License-Identifier: MIT
"""Embed a few sentences with all-MiniLM-L6-v2, and time braze beside ONNX Runtime."""

import itertools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import huggingface_hub as hub
import numpy as np
import onnx
from numpy.typing import NDArray
from tokenizers import Tokenizer

import braze

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model.onnx", "tokenizer.json")
PATIENCE_SECONDS = 20
ROUNDS = 3
OFFLINE_MODEL = """<ir_version: 9, opset_import: ["" : 17]>
swish_softmax (float[rows, columns] x) => (float[rows, columns] y) {
    gate = Sigmoid(x)
    swish = Mul(x, gate)
    y = Softmax(swish)
}"""
SENTENCES = (
    "A man is playing a guitar on stage.",
    "A musician performs for the crowd.",
    "The central bank raised interest rates again.",
    "Borrowing money just became more expensive.",
)

Feeds = dict[str, NDArray[Any]]


def fetch(name: str) -> str:
    cached = hub.try_to_load_from_cache(REPOSITORY, name)
    if isinstance(cached, str):
        return cached
    # A download retries for a long time, so first see whether the hub answers at all.
    hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, name), timeout=PATIENCE_SECONDS)
    return str(hub.hf_hub_download(REPOSITORY, name))


def tokenize(path: str) -> Feeds:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(list(SENTENCES))
    return {
        "input_ids": np.array([e.ids for e in encodings], np.int64),
        "attention_mask": np.array([e.attention_mask for e in encodings], np.int64),
        "token_type_ids": np.array([e.type_ids for e in encodings], np.int64),
    }


def print_similarities(model: braze.Model, feeds: Feeds) -> None:
    (states,) = model.run(feeds)
    embeddings = (states * feeds["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    scores = embeddings @ embeddings.T
    print("\nCosine similarity:")
    for a, b in sorted(itertools.combinations(range(len(SENTENCES)), 2), key=lambda p: -scores[p]):
        print(f"  {scores[a, b]:5.2f}  {SENTENCES[a]:46} {SENTENCES[b]}")


def median_milliseconds(run: Callable[[], object]) -> float:
    # The pause lets the other runtime's threads stop spinning.
    time.sleep(0.1)
    times = []
    for _ in range(20):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def compare(source: str | bytes, feeds: Feeds) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    model = braze.load(source, "cpu", threads)
    runs = (lambda: model.run(feeds), lambda: session.run(None, feeds))
    ours, theirs = np.min([[median_milliseconds(run) for run in runs] for _ in range(ROUNDS)], 0)
    difference = np.abs(model.run(feeds)[0] - session.run(None, feeds)[0]).max()
    report = model.explain()
    print(f"\n{report['nodes']} nodes in, {len(report['kernels'])} kernels out")
    print(f"braze         {ours:6.2f} ms a run, on {threads} threads of {model.device}")
    print(f"ONNX Runtime  {theirs:6.2f} ms, or {theirs / ours:.2f}x as long")
    print(f"The results differ by {difference:.0e} at most.")


def main() -> None:
    print(f"Model: {REPOSITORY}")
    try:
        model_path, tokenizer_path = map(fetch, FILES)
    except Exception as error:  # the client's network errors share no base class
        print(f"It cannot be downloaded ({type(error).__name__}): this machine seems offline.")
        print("Running a small built-in graph instead: swish and softmax over 1024 rows of 1024.")
        x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
        compare(onnx.parser.parse_model(OFFLINE_MODEL).SerializeToString(), {"x": x})
        return
    feeds = tokenize(tokenizer_path)
    print_similarities(braze.load(model_path), feeds)
    compare(model_path, feeds)


if __name__ == "__main__":
    main()
