# SPDX-License-Identifier: MIT
"""Registration, fallbacks, dynamic sizes and numbers, randomness and devices."""

import math
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from comparison import assert_as_eager, numbers, with_gradients
from networks import Bert


def test_the_entry_point_needs_no_import():
    program = (
        "import sys, torch\n"
        "print(torch.compile(lambda x: x + 1, backend='braze')(torch.ones(())).item())\n"
        "print('braze.torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["2.0", "True"], done.stderr


def test_one_line_names_what_runs_in_pytorch(caplog, models):
    def function(x):
        y = torch.lgamma(x.abs() + 1) * 2
        return torch.lgamma(y.abs() + 1).cummax(0).values - x

    assert_as_eager(function, lambda: (numbers(7),), lambda: (numbers(7),))
    assert [record.message for record in caplog.records if record.name == "braze.torch"] == [
        "braze leaves to PyTorch: aten.lgamma.default, aten.cummax.default"
    ]
    assert len(models) == 3


def test_an_independent_fallback_does_not_cut_a_region(models):
    assert_as_eager(lambda x: x.exp() + torch.atan(x), lambda: (numbers(7),))
    assert len(models) == 1


def test_a_type_that_braze_lacks_falls_back(caplog):
    assert_as_eager(lambda x: (torch.complex(x, x + 1) * 2).abs() + 1, lambda: (numbers(7),))
    assert "aten.mul.Tensor (braze has no torch.complex64)" in caplog.text


def test_sizes_from_data(models):
    def function(x):
        chosen = x[x > 0]
        return chosen * chosen.shape[0], chosen.sum()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_as_eager(function, lambda: (numbers(30),), lambda: (-torch.ones(30),))
    assert len(models) == 2


def test_control_flow_runs_in_pytorch():
    def function(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1

    assert_as_eager(function, lambda: (torch.ones(3),), lambda: (-torch.ones(3),))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.sum(0) / x.shape[0], x * math.sqrt(x.shape[0]), x.var(0, correction=0) > 99),
        lambda x: (
            x[: x.shape[0] // 2] * 2,
            x[-3:] + 1,
            x[2::3].neg(),
            x.flip(0)[x.shape[0] % 3 :],
        ),
        lambda x: torch.cat([x, x[1:], x[:1]]).reshape(3, -1) + torch.arange(2 * x.shape[0]),
        lambda x: functional.pad(x, (1, -1, x.shape[0], 2), value=7),
    ],
)
@pytest.mark.usefixtures("no_fallback")
def test_sizes_follow_the_input(function):
    assert_as_eager(function, *(lambda n=n: (numbers(n, 3),) for n in (8, 13, 30, 2, 1, 0, 8)))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.usefixtures("no_fallback")
def test_a_size_that_follows_from_a_later_one(order):
    def function(*parts):
        joined = torch.cat(parts[::order])
        return joined * 2 if len(joined) == 12 else joined

    calls = [lambda n=n: (numbers(n), numbers(12 - n)) for n in (5, 9)]
    assert_as_eager(function, *calls, dynamic=True)


@pytest.mark.usefixtures("no_fallback")
def test_numbers_follow_the_call():
    def function(x, real, whole):
        return (x * real).clamp(min=-real) + whole, x.long() // whole

    calls = [lambda k=k: (numbers(9), k / 4, k) for k in (3, 5, -7, 11)]
    assert_as_eager(function, *calls)


@pytest.mark.usefixtures("no_fallback")
def test_training_with_dynamic_sizes(models):
    def function(x, w):
        return (x.flatten(0, 1)[1:] @ w.t()).relu().sum(0) * x.shape[1]

    compiled = torch.compile(function, backend="braze", dynamic=True)
    for size in (5, 9):
        inputs = numbers(size + 1, size, 4), numbers(3, 4)
        assert_close(with_gradients(compiled, *inputs), with_gradients(function, *inputs))
    assert len(models) == 2


def test_pooling_to_no_windows_is_left_to_pytorch():
    assert_as_eager(lambda x: functional.adaptive_avg_pool2d(x, 0) + 1, lambda: (numbers(2, 4, 4),))


def test_options_reach_the_compiler(models):
    for fusion in ("none", "full"):
        assert_as_eager(lambda x: (x + 1) * x, lambda: (numbers(9),), options={"fusion": fusion})
    assert [len(model.explain()["kernels"]) for model in models] == [2, 1]


def test_a_mode_is_accepted():
    assert_as_eager(torch.neg, lambda: (numbers(9),), mode="reduce-overhead")


@pytest.mark.usefixtures("no_fallback")
def test_gradients_are_clipped():
    def function(*gradients):
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        torch._foreach_mul_(gradients, (1 / norm).clamp(max=1))

    assert_as_eager(function, lambda: (numbers(9), numbers(3, 4)))


@pytest.mark.usefixtures("no_fallback")
def test_dropout():
    count, rate = 200_000, 0.3
    twice = torch.compile(lambda x: [functional.dropout(x, rate) for _ in "ab"], backend="braze")
    x = torch.ones(count, requires_grad=True)
    torch.manual_seed(5)
    first, second = twice(x)
    first.sum().backward()
    assert_close(first.unique(), torch.tensor([0, 1 / (1 - rate)]))
    assert_close(x.grad, first)

    def has_share(events, share):
        return abs(events.float().mean() - share) < 5 * math.sqrt(share * (1 - share) / count)

    dropped = first == 0
    assert has_share(dropped, rate)
    for other in (second == 0, twice(x)[0] == 0, dropped.roll(1)):
        assert has_share(dropped & other, rate**2)
    torch.manual_seed(5)
    assert torch.equal(twice(x)[0], first)


@pytest.mark.usefixtures("no_fallback")
def test_random_numbers_have_their_moments():
    def draw(x):
        return torch.rand_like(x), torch.randn(x.shape), torch.bernoulli(x)

    draws = torch.compile(draw, backend="braze")(torch.full((400_000,), 0.2))
    moments = torch.tensor([torch.var_mean(y) for y in draws])
    assert_close(moments, torch.tensor([[1 / 12, 0.5], [1, 0], [0.16, 0.2]]), atol=0.01, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU that PyTorch can use")
def test_cuda_tensors(models):
    network, tokens = Bert().cuda().eval(), Bert.example(3, 9).cuda()
    step = torch.compile(lambda x, y: x.add_(y.t()), backend="braze")
    with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        assert_close(torch.compile(network, backend="braze")(tokens), network(tokens))
        x, y = numbers(5, 7).cuda(), numbers(7, 5).cuda()
        want = x + y.t()
        step(x, y)
        assert_close(x, want)
    assert all(model.placement.on_gpu for model in models)


@pytest.mark.parametrize("key_heads", [4, 2])
def test_causal_attention_is_one_kernel(key_heads, models):
    def attend(*tensors):
        return torch.nn.functional.scaled_dot_product_attention(
            *tensors, is_causal=True, enable_gqa=True
        )

    assert_as_eager(attend, lambda: [torch.randn(2, n, 70, 16) for n in (4, key_heads, key_heads)])
    names = [kernel["name"] for kernel in models[0].explain()["kernels"]]
    assert [name.count("amax") for name in names if "contract" in name] == [1]
