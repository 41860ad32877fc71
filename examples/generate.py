# SPDX-License-Identifier: MIT
"""Continue a text with a language model, whose key-value cache stays inside a `braze.State`."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import gpt2
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import braze

REPOSITORY = "distilbert/distilgpt2"
CACHE = {"present.*": "past_key_values.*"}


def generate(model: braze.Model, prompt: list[int], count: int) -> Iterator[int]:
    """Yield the likeliest next token, `count` times."""
    state, tokens, seen = braze.State(model), prompt, 0
    names = {port.name for port in model.inputs}
    for _ in range(count):
        total = seen + len(tokens)
        feeds = {
            "input_ids": np.array([tokens]),
            "position_ids": np.arange(seen, total)[None],
            "attention_mask": np.ones((1, total), np.int64),
            "use_cache_branch": np.array([seen > 0]),
        }
        logits = state.run({name: feeds[name] for name in feeds.keys() & names})[0]
        tokens, seen = [int(logits[0, -1].argmax())], total
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The history of the bicycle begins")
    parser.add_argument("--model", type=Path, help=f"an ONNX decoder; by default, {REPOSITORY}")
    parser.add_argument("--tokenizer", help="its tokenizer.json")
    parser.add_argument("--tokens", type=int, default=50)
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(
        arguments.tokenizer or hf_hub_download(REPOSITORY, "tokenizer.json")
    )
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.model or Path(folder, "gpt2.onnx")
        if not arguments.model:
            gpt2.export(Path(hf_hub_download(REPOSITORY, "model.safetensors")), path)
        model = braze.load(path, state=CACHE)

    start = time.perf_counter()
    tokens = list(generate(model, tokenizer.encode(arguments.prompt).ids, arguments.tokens))
    rate = len(tokens) / (time.perf_counter() - start)
    print(f"{arguments.prompt}{tokenizer.decode(tokens)}\n\n{rate:.0f} tokens/s on {model.device}")


if __name__ == "__main__":
    main()
