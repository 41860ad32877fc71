# SPDX-License-Identifier: MIT
"""Reports credit each kernel to its own layer, although passes merge what the layers repeat."""

import json
import re

import numpy as np
import onnx
import pytest

from helpers import LEVELS, build, cli, noise, output_of

DEVICES = ["cpu", "cuda:sm_80"]
LAYER = """
    q_{n} = MatMul(x_{n}, a{n})  k_{n} = MatMul(x_{n}, b{n})  joined_{n} = Mul(q_{n}, k_{n})
    halved_{n} = Div(joined_{n}, two)  column_{n} = Unsqueeze(mask, last)
    {masking}  x_{next} = Softmax(masked_{n})"""
SHARED_VIEW = "masked_{n} = Add(halved_{n}, column_{n})"
SHARED_WORK = "flipped_{n} = Neg(column_{n})  masked_{n} = Add(halved_{n}, flipped_{n})"


def layers(folder, masking):
    """Three layers whose kernels are the same code. Each node's name is LAYER/OUTPUT."""
    body = "".join(LAYER.replace("{masking}", masking).format(n=n, next=n + 1) for n in range(3))
    weights = {
        f"{name}{n}": noise(64, 64) + n + (name == "a") / 2 for name in "ab" for n in range(3)
    }
    inputs = "float[rows, 64] x_0, float[rows] mask"
    model = build(inputs, body, "x_3", two=np.float32(2), last=[-1], **weights)
    for position, node in enumerate(model.graph.node):
        node.name = f"layer.{3 * position // len(model.graph.node)}/{node.output[0]}"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def nodes_of(model, *options):
    report = json.loads(output_of(cli("explain", model, "--json", *options)))
    return [kernel["nodes"] for kernel in report["kernels"]]


def layers_in(names):
    return set(re.findall(r"layer\.\d|embeddings", str(names)))


@pytest.mark.parametrize("device", DEVICES)
def test_no_kernel_of_minilm_names_two_layers(minilm, device):
    kernels = nodes_of(minilm, "--device", device)
    assert [names for names in kernels if len(layers_in(names)) > 1] == []
    activations = [layers_in(names) for names in kernels if "Erf" in str(names)]
    assert activations == [{f"layer.{n}"} for n in range(6)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("device", DEVICES)
def test_repeated_constants_and_views_are_no_layers_own(tmp_path, device, level):
    kernels = nodes_of(layers(tmp_path, SHARED_VIEW), "--device", device, "--fusion", level)
    assert {len(layers_in(names)) for names in kernels} == {1}


def test_work_that_each_layer_repeats_is_named_last(tmp_path):
    kernels = nodes_of(layers(tmp_path, SHARED_WORK), "--device=cpu")
    assert kernels[-1][-1] == "layer.0/flipped_0"
    assert layers_in(kernels[-1][:-1]) == {"layer.2"}


def test_a_merged_matmul_names_all_of_its_parts(tmp_path):
    kernels = nodes_of(layers(tmp_path, SHARED_VIEW), "--device=cuda:sm_80")
    assert ["layer.1/k_1", "layer.1/q_1"] in map(sorted, kernels)


def test_layers_that_share_code_are_told_apart_in_the_profile_and_the_picture(tmp_path):
    model = layers(tmp_path, SHARED_VIEW)
    options = ("--device=cpu", "--dim=rows=8")
    profile = output_of(cli("bench", model, *options, "--profile", "--seconds=0.01"))
    for shown in (profile, output_of(cli("explain", model, *options, "--dot"))):
        credited = sorted(
            "".join(layers_in(line)) for line in shown.splitlines() if "layer." in line
        )
        assert credited == sorted(len(credited) // 3 * ["layer.0", "layer.1", "layer.2"]) != []
