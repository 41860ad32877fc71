# SPDX-License-Identifier: MIT
"""A real model, compiled once, against ONNX Runtime."""

import numpy as np
import pytest

import braze
from helpers import cli, cli_run, embed_from_c, output_of, reference, tokens

VOCABULARY = 30522
SIZES = [(1, 1), (1, 16), (2, 7), (5, 33), (8, 128), (1, 512)]


@pytest.fixture(scope="module")
def program(minilm, tmp_path_factory):
    path = tmp_path_factory.mktemp("minilm") / "minilm.bzp"
    output_of(cli("compile", minilm, "-o", path))
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def model(program):
    return braze.load(program)


@pytest.fixture(scope="module", params=SIZES, ids=str)
def case(request, minilm):
    feeds = tokens(*request.param, VOCABULARY)
    return feeds, reference(minilm, feeds)


def assert_agrees(states, expected):
    assert states.shape == expected.shape
    assert np.abs(states - expected).max() <= 1e-4


def test_from_python(model, case):
    feeds, expected = case
    assert_agrees(model.run(feeds)[0], expected)


def test_from_the_cli(program, case, tmp_path):
    feeds, expected = case
    output_of(cli_run(program, feeds, tmp_path))
    assert_agrees(np.load(tmp_path / "out/last_hidden_state.npy"), expected)


@pytest.mark.parametrize("example", ["embed", "embed-rt"])
def test_from_c(program, case, example):
    feeds, expected = case
    assert_agrees(embed_from_c(example, program, feeds), expected)


@pytest.mark.parametrize("fusion", ["full", "none"])
@pytest.mark.parametrize("device", [d.name for d in braze.devices() if d.usable])
def test_on_every_device(minilm, device, fusion):
    feeds = tokens(3, 19, VOCABULARY)
    (states,) = braze.load(minilm, device=device, fusion=fusion).run(feeds)
    assert_agrees(states, reference(minilm, feeds))


def test_launches(model):
    assert len(model.explain()["kernels"]) <= 80


def test_too_many_tokens(model):
    with pytest.raises(braze.ArgumentError, match=r"sequence_length is 600, but node .* most 512$"):
        model.run(tokens(1, 600))


def test_a_token_outside_the_vocabulary(model):
    feeds = tokens(2, 9)
    feeds["input_ids"][1, 2] = VOCABULARY
    with pytest.raises(braze.BadIndexError, match=r"word_embeddings.*30522 .*\[-30522, 30521\]"):
        model.run(feeds)
