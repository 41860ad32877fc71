# SPDX-License-Identifier: MIT
"""Answer a prompt with a language model, whose key-value cache stays inside a `braze.State`.

The model is a folder as onnxruntime-genai's builder writes it, or any ONNX decoder with a
tokenizer.json. For a 4-bit SmolLM2:

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
        -o smollm2 -p int4 -e cpu --extra_options hf_token=false
    python examples/generate.py --model smollm2 "What is the capital of France?"

Without a model, it continues the text with distilgpt2.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import gpt2
import numpy as np
from huggingface_hub import hf_hub_download
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

import braze

REPOSITORY = "distilbert/distilgpt2"
CACHE = {"present.*": "past_key_values.*"}


@dataclass
class LanguageModel:
    decoder: braze.Model
    tokenizer: Tokenizer
    as_chat: Callable[[str], str] | None = None
    end_tokens: frozenset[int] = frozenset()


def generate(model: braze.Model, prompt: list[int]) -> Iterator[int]:
    """Yield the likeliest next token, again and again."""
    state, tokens, seen = braze.State(model), prompt, 0
    names = {port.name for port in model.inputs}
    while True:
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


def load_default() -> LanguageModel:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gpt2.onnx")
        gpt2.export(Path(hf_hub_download(REPOSITORY, "model.safetensors")), path)
        decoder = braze.load(path, state=CACHE)
    return LanguageModel(
        decoder, Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    )


def load(path: Path, tokenizer: Path | None) -> LanguageModel:
    """Load a decoder, with whatever its folder says about chats and where they end."""
    path = path / "model.onnx" if path.is_dir() else path
    decoder = braze.load(path, state=CACHE)
    if not tokenizer and not path.with_name("tokenizer.json").exists():
        tokenizer = Path(hf_hub_download(REPOSITORY, "tokenizer.json"))
    model = LanguageModel(
        decoder, Tokenizer.from_file(str(tokenizer or path.with_name("tokenizer.json")))
    )
    if (config := path.with_name("genai_config.json")).exists():
        ends = json.loads(config.read_bytes())["model"]["eos_token_id"]
        model.end_tokens = frozenset(np.ravel(ends).tolist())
    if (chat := path.with_name("chat_template.jinja")).exists():
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        template = jinja.from_string(chat.read_text("utf-8"))
        model.as_chat = lambda text: template.render(
            messages=[{"role": "user", "content": text}], add_generation_prompt=True
        )
    return model


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="The history of the bicycle begins")
    parser.add_argument("--model", type=Path, help="a folder, or an ONNX decoder")
    parser.add_argument("--tokenizer", type=Path, help="by default, the tokenizer.json beside it")
    parser.add_argument("--tokens", type=int, default=50, help="the most to write")
    arguments = parser.parse_args()
    model = load(arguments.model, arguments.tokenizer) if arguments.model else load_default()

    text = model.as_chat(arguments.prompt) if model.as_chat else arguments.prompt
    start = time.perf_counter()
    endless = generate(model.decoder, model.tokenizer.encode(text).ids)
    tokens = list(takewhile(lambda t: t not in model.end_tokens, islice(endless, arguments.tokens)))
    rate = len(tokens) / (time.perf_counter() - start)
    print(("" if model.as_chat else text) + model.tokenizer.decode(tokens))
    print(f"\n{rate:.0f} tokens/s on {model.decoder.device}")


if __name__ == "__main__":
    main()
