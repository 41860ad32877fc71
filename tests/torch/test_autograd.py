# SPDX-License-Identifier: MIT
"""What passes between a compiled graph and autograd: lazy tensors, and buffers that change."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from comparison import assert_as_eager, numbers


def negated(x):
    """Return the values of `x` as a lazily negated view, whose memory holds their opposites."""
    return torch._neg_view(-x)


def assert_same_gradients(train, **settings):
    """`train` takes what wraps its forward function, and returns the gradients."""
    results = []
    for wrap in (lambda f: f, lambda f: torch.compile(f, backend="braze", **settings)):
        torch.manual_seed(0)
        results.append(train(wrap))
    assert_close(*results)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.usefixtures("no_fallback")
def test_lazy_gradients(dynamic):
    def train(wrap):
        x = numbers(3, 4).requires_grad_()
        outputs = wrap(lambda x: (x * x, (x * x).t()[::2] * 3, x.sum()))(x)
        return [
            torch.autograd.grad(outputs, x, list(map(make, outputs)), retain_graph=True)
            for make in (
                lambda y: negated(torch.empty_like(y).copy_(numbers(*y.shape))),
                lambda y: torch._neg_view(numbers().expand(y.shape)),
                lambda y: torch._efficientzerotensor(y.shape),
            )
        ]

    assert_same_gradients(train, dynamic=dynamic)


def test_lazy_saved_tensors():
    def train(wrap):
        x, y = numbers(5).requires_grad_(), numbers(5).requires_grad_()
        with torch.autograd.graph.saved_tensors_hooks(negated, lambda saved: saved):
            product = wrap(torch.mul)(x, y)
        return torch.autograd.grad(product.sum(), (x, y))

    assert_same_gradients(train)


def test_lazy_inputs_after_plain_ones():
    def function(x):
        return x[1:] * 2 + x.sum(), x.clamp(min=0)

    compiled = torch.compile(function, backend="braze")
    x = numbers(6)
    for given in (x, negated(x), torch.complex(x, x).conj().imag, torch._efficientzerotensor(6)):
        assert_close(compiled(given), function(given))


def test_a_write_to_a_negated_input():
    assert_as_eager(lambda x: x.add_(1) * 2, lambda: (numbers(6),), lambda: (negated(numbers(6)),))


def test_a_negated_view_between_regions():
    def function(x):
        z = torch.complex(x + 1, x * 2).conj()
        return z.imag * 3 + z.real

    assert_as_eager(function, lambda: (numbers(6),))


@pytest.mark.parametrize("norm", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm])
def test_two_forward_passes_through_a_spectral_norm(norm):
    def train(wrap):
        layer = norm(nn.Linear(4, 4))
        forward = wrap(lambda x: layer(x).sin().sum())
        loss = forward(numbers(3, 4)) - forward(numbers(3, 4))
        return torch.autograd.grad(loss, list(layer.parameters())), list(layer.buffers())

    assert_same_gradients(train)


def scaled_by_pairs(x, state):
    """The factors are larger than the state, so the partitioner would rather recompute them."""
    return x * (state[:, None] + state.split(6)[0])


def update_in_the_graph(x, state):
    y = scaled_by_pairs(x, state)
    state.mul_(0.5)
    return y


def update_after_a_graph_break(x, state):
    y = scaled_by_pairs(x, state)
    torch._dynamo.graph_break()
    state.data.mul_(0.5)
    return y


def update_a_parameter(x, _state):
    y = (x * 2).sin()
    with torch.no_grad():
        x.clamp_(-1, 1)
    return y


@pytest.mark.parametrize(
    "function", [update_in_the_graph, update_after_a_graph_break, update_a_parameter]
)
def test_the_backward_pass_sees_what_the_forward_pass_read(function):
    def train(wrap):
        x, state = numbers(6, 6).requires_grad_(), numbers(6)
        return torch.autograd.grad(wrap(function)(x, state).sum(), x), x, state

    assert_same_gradients(train)
