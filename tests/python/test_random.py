# SPDX-License-Identifier: MIT
"""When random operators draw anew, and when they repeat."""

import os

import numpy as np
import onnx
import pytest

import braze
from helpers import build, cli, output_of

FEEDS = {"x": np.full((4, 256), 0.5, np.float32)}
NODES = [
    "RandomNormalLike<{}>(x)",
    "RandomUniformLike<{}>(x)",
    "RandomNormal<shape=[64] {}>()",
    "RandomUniform<shape=[64] {}>()",
    "Bernoulli<{}>(x)",
    "Multinomial<sample_size=16 {}>(x)",
    "Dropout<{}>(x, half, yes)",
]


def source(node, seeded=False):
    seed = "seed=3" if node.startswith("Dropout") else "seed=3.0"
    node = node.replace(" {}", ", {}" if seeded else "").format(seed if seeded else "")
    body = "y = " + node.replace("<>", "")
    return build("float[4, 256] x", body, half=np.float32(0.5), yes=True)


def draws(model, count=2, **seed):
    return {model.run(FEEDS | seed)[0].tobytes() for _ in range(count)}


@pytest.mark.parametrize("node", NODES)
def test_only_a_seed_makes_runs_repeat(node):
    model = braze.load(source(node).SerializeToString())
    assert len(draws(model, 3)) == 3
    assert len(draws(model, random_seed=np.array(-7))) == 1

    seeded = source(node, seeded=True).SerializeToString()
    first = draws(braze.load(seeded))
    assert len(first) == 1
    assert draws(braze.load(seeded)) == first
    assert draws(braze.load(seeded), random_seed=np.array(5)) != first


def test_programs_text_graphs_and_specialised_code_draw_anew(tmp_path):
    data = build("float[n, 256] x", "y = RandomNormalLike(x)").SerializeToString()
    model = braze.load(data)
    model.save(tmp_path / "model.bzp")
    (tmp_path / "model.onnx").write_bytes(data)
    text = output_of(cli("opt", tmp_path / "model.onnx")).encode()
    model.run(FEEDS)
    model.specialize()
    for other in (model, braze.load(tmp_path / "model.bzp"), braze.load(text)):
        assert len(draws(other)) == 2


def test_a_branch_draws_anew():
    branch = "g () => (r) { r = RandomUniformLike(x) }"
    body = f"y = If<then_branch = {branch}, else_branch = {branch}>(c)"
    model = braze.load(build("float[4, 256] x, bool c", body).SerializeToString())
    assert len(draws(model, c=np.True_)) == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_draws_other_numbers():
    model = braze.load(source(NODES[2]).SerializeToString(), "cpu")
    draws(model)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, draws(model, 1).pop())
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert os.read(reader, 256) not in draws(model, 1)
    os.close(reader)
    os.close(writer)


def test_check_compares_one_draw(tmp_path):
    onnx.save(source(NODES[0]), tmp_path / "model.onnx")
    assert "agrees" in output_of(cli("check", tmp_path / "model.onnx"))
