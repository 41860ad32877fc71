# SPDX-License-Identifier: MIT
"""The GPU benchmark's PyTorch contender computes the same models as braze, here on the CPU."""

import pytest

import braze
from gpu_cases import CASES, MAX_ERRORS, TOY, relative_error
from gpu_contenders import with_torch
from gpu_models import CACHE


@pytest.mark.parametrize(
    ("name", "compiler"),
    [("encoder_batch_f32", "eager"), ("resnet_batch_f32", None), ("decode_int4", None)],
)
def test_pytorch_runs_the_same_model(name, compiler):
    case = CASES[name](TOY)._replace(dtype="float32")
    model = braze.load(case.build(case.dtype), "cpu", state=CACHE if case.has_cache else None)
    runner = braze.State(model) if case.has_cache else model
    (expected,) = [runner.run(feeds) for feeds in case.feeds_in(case.dtype)][-1]
    entry = with_torch(case, compiler, "cpu")
    (got,) = map(entry.to_numpy, entry.launch())
    assert relative_error(got, expected) <= MAX_ERRORS[case.dtype]
