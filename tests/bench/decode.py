# SPDX-License-Identifier: MIT
"""Time a 4-bit language model's prompt and decoding beside ONNX Runtime and llama.cpp.

    decode.py [--model REPO] [--llama-bench PATH]

The ONNX file is what onnxruntime-genai's builder writes (MatMulNBits, GroupQueryAttention), as on
the hubs. ONNX Runtime runs it through onnxruntime-genai, which keeps its cache in place.
llama.cpp gets the same weights as Q4_0, and must be built for this processor: conda-forge's has no
AVX code. It gives a prompt's last logits only, where the ONNX file gives them all.

The last line is braze's alone: a batch of sequences of unequal lengths, against one at a time.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from harness import QUIET, THREADS, print_line, summary
from zoo import ZOO

if TYPE_CHECKING:
    import braze as bz

PROMPTS, NEW_TOKENS = (128, 1024), 48
BATCH = range(16, 129, 16)

# A step takes the new tokens, and returns the most likely next one.
Step: TypeAlias = Callable[[list[int]], int]
Rates: TypeAlias = dict[str, float]


def built(repo: str) -> Path:
    """Return the folder of the 4-bit ONNX model, which is built on the first call."""
    from huggingface_hub import snapshot_download

    folder = ZOO.absolute() / repo.split("/")[-1]
    if not (folder / "genai_config.json").exists():
        source = snapshot_download(repo, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        builder = Path(importlib.util.find_spec("onnxruntime_genai").origin).with_name("models")
        command = [sys.executable, "builder.py", "-i", source, "-o", folder, "-c", folder / "cache"]
        command += ["-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"]
        subprocess.run(command, cwd=builder, check=True, stdout=sys.stderr)
    return folder


def gguf_of(repo: str) -> Path:
    """Return a GGUF file of a Llama's weights with no vocabulary, which is enough to time it."""
    path = built(repo) / "q4_0.gguf"
    if path.exists():
        return path
    import gguf
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32)
    config, kind = model.config, gguf.GGMLQuantizationType.Q4_0
    # The file gets its name last, so that an interrupted run does not leave half of it in use.
    unfinished = path.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        name = names.get_name(name, try_suffixes=(".weight",))
        values = parameter.detach().numpy()
        if values.ndim == 2:
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return unfinished.rename(path)


def load_in_braze(folder: Path) -> "bz.Model":
    import braze as bz

    pairs = {"present.*": "past_key_values.*"}
    return bz.load(folder / "model.onnx", device="cpu", threads=THREADS, state=pairs)


def braze(folder: Path) -> Callable[[], Step]:
    import braze as bz

    model = load_in_braze(folder)

    def begin() -> Step:
        state, seen = bz.State(model), []

        def step(tokens: list[int]) -> int:
            seen.extend(tokens)
            mask = np.ones((1, len(seen)), np.int64)
            (logits,) = state.run({"input_ids": np.array([tokens]), "attention_mask": mask})
            return int(logits[0, -1].argmax())

        return step

    return begin


def ort(folder: Path) -> Callable[[], Step]:
    import onnxruntime_genai as og

    config = og.Config(str(folder))
    decoder = {"session_options": {"intra_op_num_threads": THREADS}}
    config.overlay(json.dumps({"model": {"decoder": decoder}}))
    model = og.Model(config)

    def begin() -> Step:
        params, length = og.GeneratorParams(model), max(PROMPTS) + NEW_TOKENS + 2
        params.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = og.Generator(model, params)

        def step(tokens: list[int]) -> int:
            # The generator feeds itself the tokens that it chose, so it needs only the prompt.
            if len(tokens) > 1:
                generator.append_tokens(np.array(tokens, np.int32))
            generator.generate_next_token()
            return int(generator.get_next_tokens()[0])

        return step

    return begin


# Each loads the model, and returns the function that begins a new sequence.
RUNTIMES = {"braze": braze, "ort": ort}


def labelled(length: int, prompt: float, decoding: float) -> Rates:
    return {f"prompt of {length}": prompt, f"decoding after {length}": decoding}


def measure(begin: Callable[[], Step]) -> Rates:
    """Return the tokens a second of each prompt, and of the median step that follows it."""
    rates: Rates = {}
    # A short sequence first warms the runtime up.
    begin()(list(range(1000, 1008)))
    for length in PROMPTS:
        step, tokens, times = begin(), list(range(1000, 1000 + length)), []
        for _ in range(NEW_TOKENS + 1):
            began = time.perf_counter()
            tokens = [step(tokens)]
            times.append(time.perf_counter() - began)
        rates |= labelled(length, length / times[0], 1 / statistics.median(times[1:]))
    return rates


def decode_together(model: "bz.Model", lengths: Sequence[int]) -> tuple[list[list[int]], float]:
    """Return each sequence's new tokens, and the seconds of the median step."""
    import braze as bz

    state, last = bz.State(model), np.array(lengths) - 1
    mask = (np.arange(max(lengths)) <= last[:, None]).astype(np.int64)
    tokens, chosen, times = mask * (1000 + np.arange(max(lengths))), [], []
    for _ in range(NEW_TOKENS + 1):
        began = time.perf_counter()
        (logits,) = state.run({"input_ids": tokens, "attention_mask": mask})
        tokens = logits[np.arange(len(lengths)), last].argmax(-1)[:, None]
        times.append(time.perf_counter() - began)
        chosen.append(tokens)
        mask, last = np.hstack([mask, np.ones_like(tokens)]), np.zeros_like(last)
    return np.hstack(chosen).tolist(), statistics.median(times[1:])


def print_batch(folder: Path) -> None:
    model = load_in_braze(folder)
    together, step = decode_together(model, BATCH)
    alone = [decode_together(model, [length]) for length in BATCH]
    equal = sum([row] == tokens for row, (tokens, _) in zip(together, alone, strict=True))
    ours, single = len(BATCH) / step, 1 / statistics.median(step for _, step in alone)
    print(
        f"a batch of {len(BATCH)}: {ours:.0f} tokens a second, {ours / single:.2f}x the "
        f"{single:.0f} of one sequence; {equal} rows have the tokens that they have alone"
    )


def measure_apart(runtime: str, repo: str) -> Rates:
    command = [sys.executable, __file__, "--model", repo, "--serve", runtime]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def measure_llama(bench: str, gguf: Path) -> Rates:
    def rate(prompt: int, new: int, depth: int) -> float:
        options = ("-t", THREADS, "-p", prompt, "-n", new, "-d", depth, "-r", 2, "-o", "json")
        done = subprocess.run(
            [bench, "-m", gguf, *map(str, options)], capture_output=True, check=True
        )
        return json.loads(done.stdout)[0]["avg_ts"]

    rates: Rates = {}
    for length in PROMPTS:
        rates |= labelled(length, rate(length, 0, 0), rate(0, NEW_TOKENS, length))
    return rates


def print_rates(best: dict[str, Rates]) -> None:
    print_line("tokens a second", best)
    ratios = []
    for row, ours in best["braze"].items():
        ratios.append(ours / max(rates[row] for name, rates in best.items() if name != "braze"))
        print_line(row, (f"{rates[row]:.1f}" for rates in best.values()), ratios[-1])
    print(f"\nbraze over the fastest peer of each row: {summary(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-bench")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ.update(QUIET)
    folder = built(args.model)
    if args.serve:
        print(json.dumps(measure(RUNTIMES[args.serve](folder))))
        return

    best: dict[str, Rates] = {}
    for _ in range(args.rounds):
        found = {name: measure_apart(name, args.model) for name in RUNTIMES}
        if args.llama_bench:
            found["llama.cpp"] = measure_llama(args.llama_bench, gguf_of(args.model))
        for name, rates in found.items():
            earlier = best.get(name, rates)
            best[name] = {row: max(rate, earlier[row]) for row, rate in rates.items()}
    print_rates(best)
    print_batch(folder)


if __name__ == "__main__":
    main()
