# SPDX-License-Identifier: MIT
"""Embed a few sentences with all-MiniLM-L6-v2, and compare fused kernels with unfused ones."""

import itertools
import statistics
import time
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import braze

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model.onnx", "tokenizer.json")
PATIENCE_SECONDS = 20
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


def median_milliseconds(model: braze.Model, feeds: Feeds) -> float:
    times = []
    for _ in range(30):
        start = time.perf_counter()
        model.run(feeds)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def compare_fusion(path: str | Path, feeds: Feeds) -> None:
    print()
    for label, level in (("fused", "full"), ("unfused", "none")):
        model = braze.load(path, fusion=level)
        report = model.explain()
        print(
            f"{label + ':':9}{report['nodes']} nodes in, {len(report['kernels']):3} kernels out,"
            f" {median_milliseconds(model, feeds):6.2f} ms a run on {model.device}"
        )


def main() -> None:
    print(f"Model: {REPOSITORY}")
    try:
        model_path, tokenizer_path = map(fetch, FILES)
    except Exception as error:  # the client's network errors share no base class
        print(f"It cannot be downloaded ({type(error).__name__}): this machine seems offline.")
        print("Running a small built-in graph instead: softmax over 1024 rows of 1024.")
        x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
        compare_fusion(Path(__file__).with_name("softmax.bzg"), {"x": x})
        return
    feeds = tokenize(tokenizer_path)
    print_similarities(braze.load(model_path), feeds)
    compare_fusion(model_path, feeds)


if __name__ == "__main__":
    main()
