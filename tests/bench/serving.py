# SPDX-License-Identifier: MIT
"""Time published models beside ONNX Runtime: greedy decoding, and quantised files.

Each contender runs in a process of its own, the rounds alternate, and the best round counts.
"""

import argparse
import logging
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from yardstick import CACHE, CONTENDERS, THREADS

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT, NEW_TOKENS = np.arange(1000, 1032), 96
PAST, PRESENT = "past_key_values.", "present."

Feeds = dict[str, np.ndarray]
Step = Callable[[Feeds], np.ndarray]


def export_decoder(path: Path) -> None:
    import torch
    import transformers as hf

    class Decoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = hf.AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)

        def forward(self, ids, mask, positions, *past):
            cache = hf.DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            logits = self.model(ids, mask, positions, cache, use_cache=True).logits
            return logits, *(half for own in cache.layers for half in (own.keys, own.values))

    decoder = Decoder().eval()
    config = decoder.model.config
    slots = [f"{i}.{half}" for i in range(config.num_hidden_layers) for half in ("key", "value")]
    tokens, past = torch.ones(2, 5).long(), (2, config.num_key_value_heads, 3, config.head_dim)
    axes = {"input_ids": "seq", "attention_mask": "total", "position_ids": "seq"}
    warnings.simplefilter("ignore")
    torch.onnx.export(
        decoder,
        (tokens, torch.ones(2, 8).long(), tokens + 1, *(torch.zeros(past) for _ in slots)),
        path,
        dynamo=False,
        opset_version=17,
        input_names=[*axes, *(PAST + slot for slot in slots)],
        output_names=["logits", *(PRESENT + slot for slot in slots)],
        dynamic_axes={name: {0: "batch", 1: size} for name, size in axes.items()}
        | {PAST + slot: {0: "batch", 2: "past"} for slot in slots},
    )


def export_four_bits(path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.WARNING)
    model = onnx.load(exported("smollm2", export_decoder))
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.topological_sort()
    onnx.save(quantiser.model.model, path)


def exported(name: str, export: Callable[[Path], None]) -> Path:
    path = CACHE / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        export(path)
    return path


def eight_bit_minilm() -> Path:
    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    return exported("minilm_8bit", lambda path: path.symlink_to(source))


def braze_decoder(path: Path) -> Callable[[], Step]:
    import braze

    model = braze.load(path, device="cpu", threads=THREADS, state={PRESENT + "*": PAST + "*"})

    def begin() -> Step:
        state = braze.State(model)
        return lambda feeds: state.run(feeds)[0]

    return begin


def ort_decoder(path: Path) -> Callable[[], Step]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    ports = [port for port in session.get_inputs() if port.name.startswith(PAST)]

    def begin() -> Step:
        past = {p.name: np.zeros((1, p.shape[1], 0, p.shape[3]), np.float32) for p in ports}

        def step(feeds: Feeds) -> np.ndarray:
            logits, *present = session.run(None, feeds | past)
            past.update(zip(list(past), present, strict=True))
            return logits

        return step

    return begin


def decode(contender: str, path: Path) -> tuple[float, str]:
    """Return the median seconds a token, and the tokens."""
    step = {"braze": braze_decoder, "ort": ort_decoder}[contender](path)()
    text, fresh, times = list(PROMPT), len(PROMPT), []
    for _ in range(NEW_TOKENS):
        began = time.perf_counter()
        logits = step(
            {
                "input_ids": np.array([text[-fresh:]]),
                "attention_mask": np.ones((1, len(text)), np.int64),
                "position_ids": np.arange(len(text) - fresh, len(text))[None],
            }
        )
        text.append(logits[0, -1].argmax())
        times.append(time.perf_counter() - began)
        fresh = 1
    return statistics.median(times[1:]), ",".join(map(str, text))


def encoder(batch: int, length: int) -> Callable[[str, Path], tuple[float, str]]:
    def encode(contender: str, path: Path) -> tuple[float, str]:
        ids = np.random.default_rng(0).integers(5, 30000, (batch, length))
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        call = CONTENDERS[contender][1](path.parent.name, feeds)()
        times, deadline = [], time.perf_counter() + 1.5
        while time.perf_counter() < deadline:
            began = time.perf_counter()
            [states] = call()
            times.append(time.perf_counter() - began)
        # The tests hold the values; roundings make them differ between any two runtimes.
        return statistics.median(times), "x".join(map(str, states.shape))

    return encode


ROWS = {
    "smollm2_fp32": (lambda: exported("smollm2", export_decoder), decode),
    "smollm2_4bit": (lambda: exported("smollm2_4bit", export_four_bits), decode),
    "minilm_8bit_1x16": (eight_bit_minilm, encoder(1, 16)),
    "minilm_8bit_8x128": (eight_bit_minilm, encoder(8, 128)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        find, measure = ROWS[args.rows[0]]
        print(*measure(args.serve, find()))
        return

    print(f"{'ms a token or run':20}{'braze':>10}{'ort':>10}")
    for row in args.rows:
        ROWS[row][0]()
        best, results = {"braze": np.inf, "ort": np.inf}, set()
        for contender in list(best) * args.rounds:
            command = [sys.executable, __file__, row, "--serve", contender]
            seconds, result = subprocess.check_output(command, text=True).split()
            best[contender] = min(best[contender], float(seconds))
            results.add(result)
        cells = "".join(f"{seconds * 1e3:10.2f}" for seconds in best.values())
        remark = "" if len(results) == 1 else "  THE RESULTS DIFFER"
        print(f"{row:20}{cells}{best['ort'] / best['braze']:8.2f}x{remark}", flush=True)


if __name__ == "__main__":
    main()
