# SPDX-License-Identifier: MIT
"""What convolutional networks have besides matmuls: stencils, group norms, and many like layers."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from helpers import MATMUL_CPUS, assert_agrees, assert_same, build, cli, noise, output_of

STENCILS = {
    "3 x 3": ("Conv<group=37, pads=[1, 1, 1, 1]>(p, k)", (3, 3)),
    "7 x 7": ("Conv<group=37, pads=[3, 3, 3, 3]>(p, k)", (7, 7)),
    "strided": ("Conv<group=37, pads=[0, 0, 4, 4], strides=[2, 2]>(p, k)", (5, 5)),
    "dilated": (
        "Conv<group=37, pads=[2, 3, 2, 3], dilations=[2, 3], strides=[1, 2]>(p, k)",
        (3, 3),
    ),
    "max": ("MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(p)", (1, 1)),
    "mean": ("AveragePool<kernel_shape=[2, 3], pads=[1, 1, 0, 1]>(p)", (1, 1)),
}


@pytest.mark.parametrize("device", MATMUL_CPUS)
@pytest.mark.parametrize("name", STENCILS)
def test_stencils_on_lines_of_any_length(name, device):
    node, taps = STENCILS[name]
    weights = {"e": noise(37, 4, 1, 1), "k": noise(37, 1, *taps)}
    body = f"p = Conv(x, e) s = {node} r = Relu(s) y = Conv(r, back)"
    source = build("float[n, 4, h, w] x", body, back=noise(3, 37, 1, 1), **weights)
    model = braze.load(source.SerializeToString(), device)
    session = onnxruntime.InferenceSession(source.SerializeToString())
    for width in (1, 7, 8, 9, 16, 35):
        feeds = {"x": noise(2, 4, 5, width)}
        assert_same(model.run(feeds), session.run(None, feeds), 1e-4, 1e-4)


def kernels_of(source, folder):
    onnx.save(source, folder / "model.onnx")
    listing = output_of(cli("explain", folder / "model.onnx", "--device=cpu", "--emit=kernel"))
    return [line.split(": ")[1] for line in listing.splitlines() if line.startswith("# kernel")]


def test_layers_that_differ_only_in_size_share_their_code(tmp_path):
    widths = [48, 96, 144, 192, 240, 288, 336]
    weights = {
        f"w{i}": noise(*pair) / np.float32(10) for i, pair in enumerate(itertools.pairwise(widths))
    }
    body = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Relu(p{i})" for i in range(6))
    source = build("float[n, 48] x0", body, "x6", **weights)
    assert sorted(kernels_of(source, tmp_path)) == ["contract_max", "pack"]
    assert_agrees(source, {"n": 1}, {"n": 77})


GROUP_NORMS = {
    "the operator": ("n = GroupNormalization<num_groups=4>(p, scale, bias)", 12),
    "as PyTorch exports it": (
        "s = Shape(p) g = Reshape(p, groups) i = InstanceNormalization(g, scale, bias) "
        "n = Reshape(i, s)",
        4,
    ),
}


@pytest.mark.parametrize("name", GROUP_NORMS)
def test_a_group_norm_between_convolutions(name, tmp_path):
    nodes, count = GROUP_NORMS[name]
    constants = {"scale": noise(count), "bias": noise(count) + 1, "groups": [0, 4, -1]}
    weights = {"first": noise(12, 3, 1, 1), "second": noise(5, 12, 1, 1)}
    body = f"p = Conv(x, first) {nodes} y = Conv(n, second)"
    source = build("float[b, 3, h, w] x", body, **weights, **constants)
    assert_agrees(source, {"b": 2, "h": 5, "w": 7}, {"b": 1, "h": 70, "w": 33})
    onnx.save(source, tmp_path / "model.onnx")
    graph = output_of(cli("explain", tmp_path / "model.onnx", "--emit=graph"))
    assert "[b, h, w, 12]" in graph
    assert "[b, 12, h, w]" not in graph
