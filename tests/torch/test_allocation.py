# SPDX-License-Identifier: MIT
"""Results are ordinary tensors from PyTorch's allocator."""

import pytest
import torch
from torch.testing import assert_close

import braze
from comparison import numbers


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
@pytest.mark.parametrize("rows", [0, 3, 1 << 19])
def test_a_result_can_grow(dtype, rows, no_fallback):
    x = numbers(rows, 4, dtype=dtype)
    results = torch.compile(lambda x: (x * 2, x.t() + 1), backend="braze")(x)
    assert_close(results, (x * 2, x.t() + 1))
    for y in results:
        assert torch.ones(x.numel() + 9, dtype=dtype, out=y.resize_(0)).all()


def test_results_of_successive_calls_share_nothing(no_fallback):
    double = torch.compile(lambda x: x * 2, backend="braze")
    results = [double(torch.full((5,), float(n))) for n in range(3)]
    assert [y[0].item() for y in results] == [0, 2, 4]


def test_each_set_of_sizes_is_planned_once(monkeypatch, no_fallback):
    planned, plan = [], braze.Model.plan
    monkeypatch.setattr(braze.Model, "plan", lambda *args: planned.append(1) or plan(*args))

    def function(x, count):
        return x * 2, torch.arange(count)

    compiled = torch.compile(function, backend="braze", dynamic=True, fullgraph=True)
    for length, count in [(3, 7), (4, 7), (3, 8)] * 2:
        x = numbers(length)
        assert_close(compiled(x, count), function(x, count))
    assert len(planned) == 3


def test_a_model_reads_a_lazily_negated_tensor_and_does_not_write_to_one():
    model = braze.load(
        b"braze-graph 1\ninput x: float32[n]\n%y: float32[n] = neg %x\noutput y = %y\n"
    )
    negated = torch.tensor([1j]).conj().imag
    assert model.run({"x": negated})[0].tolist() == [1]
    with pytest.raises(braze.Error, match=r"^y"):
        model.run({"x": torch.ones(1)}, out={"y": negated})
