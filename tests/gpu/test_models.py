# SPDX-License-Identifier: MIT
"""The benchmark's encoder, ResNet and decoder, against ONNX Runtime and the evaluator."""

import json
import re

import numpy as np
import pytest

import gpu_models
from gpu_cases import CASES, FULL, MAX_ERRORS, TOY, relative_error
from gpu_contenders import reference, with_braze
from gpu_models import ResNet, Transformer
from helpers import cli, output_of

# Further layers repeat the same kernels, and would only make the reference slower.
SHALLOW = FULL._replace(decoder=FULL.decoder._replace(layers=4), batch=8)


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_when_launched_and_as_a_graph(gpu, name):
    case = CASES[name](SHALLOW if gpu.is_real else TOY)
    (expected,), entry = reference(case), with_braze(case)
    for _ in range(3):
        (got,) = map(entry.to_numpy, entry.launch())
        assert (got.dtype, got.shape) == (case.dtype, expected.shape)
        assert relative_error(got, expected) <= MAX_ERRORS[case.dtype]
        assert not entry.remark()


ODD_DECODER, ODD_ENCODER = Transformer(1, 4, 2, 24, 160, 101), Transformer(1, 3, 3, 20, 77, 101)
ODD_MODELS = {
    "decoder": lambda dtype: gpu_models.decoder(ODD_DECODER, dtype),
    "int4 decoder": lambda dtype: gpu_models.decoder(ODD_DECODER, dtype, int4=True),
    "encoder": lambda dtype: gpu_models.encoder(ODD_ENCODER, dtype),
    "resnet": lambda dtype: gpu_models.resnet(ResNet((8, 20), 1, 11), dtype),
}
PROMPT = np.arange(67)[None]
ODD_RUNS = {
    "decoder": [
        ({"ids": PROMPT, "positions": PROMPT}, ["past=5"]),
        ({"ids": PROMPT[:, -3:].T, "positions": PROMPT[:, -3:].T}, ["past=131"]),
    ],
    "encoder": [(gpu_models.sentences(ODD_ENCODER, 2, 67), [])],
    "resnet": [({}, ["batch=3", "side=21"])],
}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("name", ODD_MODELS)
def test_it_agrees_with_the_evaluator_at_odd_sizes(name, dtype, tmp_path):
    (tmp_path / "model.onnx").write_bytes(ODD_MODELS[name](dtype))
    for feeds, sizes in ODD_RUNS[name.split()[-1]]:
        options = [f"--dim={size}" for size in sizes]
        if feeds:
            np.savez(tmp_path / "feeds.npz", **feeds)
            options.append(f"--input={tmp_path / 'feeds.npz'}")
        printed = output_of(cli("check", tmp_path / "model.onnx", "--device=cuda", *options))
        assert "agrees" in printed
        assert "but without" not in printed


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("f32")])
def test_no_16_bit_model_stores_scores_or_patches(name, tmp_path):
    """Scores would grow with the square of the length, and patches are what `window` gives."""
    case = CASES[name](FULL._replace(decoder=FULL.decoder._replace(layers=1, vocabulary=64)))
    (tmp_path / "model.onnx").write_bytes(case.build(case.dtype))
    state = ["--state=present_*=past_*"] if case.has_cache else []
    report = cli("explain", tmp_path / "model.onnx", "--json", "--device=cuda:sm_80", *state)
    kernels = json.loads(output_of(report))["kernels"]
    assert any(k["kind"] == "attention" or {"window", "contract"} < {*k["ops"]} for k in kernels)
    for kernel in kernels:
        assert not re.search(r"seq\*(seq|past)|past\*seq", str(kernel["bytes"]))
        assert "window" not in kernel["ops"] or {"contract", "reduce"} & {*kernel["ops"]}
