# SPDX-License-Identifier: MIT
"""Write a GPT-2 checkpoint as ONNX, with the inputs and outputs that exported decoders have."""

import json
from pathlib import Path

import numpy as np
import onnx

HEAD_SIZE = 64
LAYER = """
    a{i} = LayerNormalization(x{i}, {p}ln_1_weight, {p}ln_1_bias)
    b{i} = MatMul(a{i}, {p}attn_c_attn_weight)
    c{i} = Add(b{i}, {p}attn_c_attn_bias)
    q{i}, k{i}, v{i} = Split<axis=2, num_outputs=3>(c{i})
    d{i}, "present.{i}.key", "present.{i}.value" =
        Attention<is_causal=1, q_num_heads={heads}, kv_num_heads={heads}>
        (q{i}, k{i}, v{i}, , "past_key_values.{i}.key", "past_key_values.{i}.value")
    e{i} = MatMul(d{i}, {p}attn_c_proj_weight)
    f{i} = Sum(e{i}, {p}attn_c_proj_bias, x{i})
    g{i} = LayerNormalization(f{i}, {p}ln_2_weight, {p}ln_2_bias)
    h{i} = MatMul(g{i}, {p}mlp_c_fc_weight)
    i{i} = Add(h{i}, {p}mlp_c_fc_bias)
    j{i} = Gelu<approximate="tanh">(i{i})
    l{i} = MatMul(j{i}, {p}mlp_c_proj_weight)
    x{next} = Sum(l{i}, {p}mlp_c_proj_bias, f{i})
"""
MODEL = """<ir_version: 11, opset_import: ["" : 23]>
gpt2 (int64[batch, seq] input_ids, int64[batch, seq] position_ids, {past}) => (logits, {present}) {{
    words = Gather(wte_weight, input_ids)
    places = Gather(wpe_weight, position_ids)
    x0 = Add(words, places)
    {layers}
    states = LayerNormalization(x{count}, ln_f_weight, ln_f_bias)
    head = Transpose(wte_weight)
    logits = MatMul(states, head)
}}"""


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """A .safetensors file is the length of a JSON header, that header, and the elements."""
    file = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    weights = {}
    for name, entry in json.loads(file[8:start].tobytes()).items():
        if entry.get("dtype") == "F32" and not name.endswith(".attn.bias"):
            first, end = entry["data_offsets"]
            array = file[start + first : start + end].view(np.float32).reshape(entry["shape"])
            weights[name.removeprefix("transformer.").replace(".", "_")] = array
    return weights


def export(checkpoint: Path, path: Path) -> None:
    weights = read_weights(checkpoint)
    count = sum(name.endswith("ln_1_weight") for name in weights)
    heads = weights["wte_weight"].shape[1] // HEAD_SIZE
    caches = [f"{i}.{kind}" for i in range(count) for kind in ("key", "value")]
    shape = f"float[batch, {heads}, past, {HEAD_SIZE}]"
    text = MODEL.format(
        past=", ".join(f'{shape} "past_key_values.{name}"' for name in caches),
        present=", ".join(f'"present.{name}"' for name in caches),
        layers="".join(
            LAYER.format(i=i, next=i + 1, p=f"h_{i}_", heads=heads) for i in range(count)
        ),
        count=count,
    )
    model = onnx.parser.parse_model(text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}_data")
