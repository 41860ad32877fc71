# SPDX-License-Identifier: MIT
"""Writes, aliasing and strides."""

import pytest
import torch
from torch.testing import assert_close

from comparison import assert_as_eager, numbers

LAYOUTS = {
    "dense": lambda rows: numbers(rows, 6, 5),
    "permuted": lambda rows: numbers(5, rows, 6).permute(1, 2, 0),
    "offset": lambda rows: numbers(rows + 3, 6, 5)[3:],
    "gapped": lambda rows: numbers(rows, 13, 17)[:, 1::2, 2::3],
    "repeated": lambda rows: numbers(5, 1, rows).permute(2, 1, 0).expand(rows, 6, 5),
    "repeated_and_gapped": lambda rows: numbers(rows, 1, 10)[..., ::2].expand(rows, 6, 5),
    "overlapping": lambda rows: numbers(rows, 10).unfold(1, 5, 1),
}


def transpose_onto_itself(x, y):
    x.copy_(x.t().clone())
    return x + y


def rotate_rows(x, y):
    x.copy_(x.roll(1, 0) - y)


def exchange(x, y):
    kept = x.clone()
    x.copy_(y)
    y.copy_(kept)


def read_before_write(x, y):
    before = x.to(torch.float32, copy=True)
    x.zero_()
    return before, x[1], y.mul_(before)


def write_through_views(x, y):
    x[1:, ::2] = y[:-1, 1::2]
    x.t()[0] += x[2]
    return x.view(-1)[3:]


def update_repeated_rows(x, y):
    rows = torch.tensor([3, 3, 0])
    x[rows] += x[rows]
    y.index_add_(0, rows, x[:3])


def write_another_type(x, y):
    return x.copy_((y * 3).to(torch.int16))[2:].t()


def write_around_a_fallback(x, y):
    x.add_(1)
    y.copy_(torch.atan2(x, y))
    return x.mul_(y)


@pytest.mark.parametrize(
    "function",
    [
        transpose_onto_itself,
        rotate_rows,
        exchange,
        read_before_write,
        write_through_views,
        update_repeated_rows,
        write_another_type,
        write_around_a_fallback,
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_writes(function, dynamic, models):
    calls = [lambda n=n: (numbers(n, n), numbers(n, n)) for n in ((38, 6) if dynamic else (38,))]
    assert_as_eager(function, *calls, dynamic=dynamic)
    assert any(port.written for model in models for port in model.inputs)


@pytest.mark.parametrize("layout", ["permuted", "offset", "gapped"])
def test_write_to_a_strided_input(layout):
    def function(x):
        x[1:].mul_(x[:1] + 1)
        return x.sum(1)

    assert_as_eager(function, *(lambda n=n: (LAYOUTS[layout](n),) for n in (3, 7, 9)))


@pytest.mark.parametrize(
    "cut",
    [
        lambda x: (x, x),
        lambda x: (x[:4], x[2:]),
        lambda x: (x[:3], x[3:]),
        lambda x: (x[1], x[::2, 0].repeat(2)),
        lambda x: (x[1, :3], x[::2, 5]),  # lies around the written one, but shares no element
    ],
)
def test_write_to_inputs_that_share_storage(cut):
    def function(a, b):
        a.sub_(b * 2)
        return a * b

    assert_as_eager(function, lambda: cut(numbers(6, 6)))


@pytest.mark.parametrize("first", [0, 1])
def test_the_overlap_of_inputs_changes_between_calls(first):
    def function(a, b):
        a.add_(10)
        return a * b, b[1]

    def cut(start):
        x = numbers(12)
        return x[:6], x[start : start + 6]

    calls = [lambda: (numbers(6), numbers(6)), *(lambda s=s: cut(s) for s in (3, 1, 6))]
    assert_as_eager(function, *calls[first:], calls[0])


@pytest.mark.usefixtures("no_fallback")
def test_slices_of_one_buffer_that_do_not_overlap_stay_compiled():
    assert_as_eager(lambda a, b: a.add_(b), lambda: numbers(12).split(6))


def test_dropout_that_drops_nothing_returns_its_input():
    def function(x):
        torch.nn.functional.dropout(x, 0.5, training=False).add_(1)
        return torch.dropout(x, 0.0, True).mul_(2), torch.dropout(x, 1.0, True).abs()

    assert_as_eager(function, lambda: (numbers(5),))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 1, x + 0, x / 1, x.clone(), x.pow(1), torch.cat([x]), x.repeat(1, 1)),
        lambda x: (x + 1, x + 1),
        lambda x: (x, x.t(), x[1, 2:], x[:1].expand(7, 5), x.contiguous(), x.neg()),
        lambda x: (y := x.exp(), y[1], y.t(), y.view(-1), *y.split(2)),
        lambda x: ((y := x * 2)[1:], y[:, 3], y.diagonal()),
        lambda x: torch.empty_strided((4, 5), (3, 14)).copy_(x * x),
    ],
)
def test_outputs_share_memory_as_in_eager(function):
    assert_as_eager(function, lambda: (numbers(4, 5),))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.usefixtures("no_fallback")
def test_inputs_are_read_where_they_lie(layout, dynamic, feeds):
    def function(x):
        return x * 2, x.sum(2), x[1:, 2]

    assert_as_eager(function, *(lambda n=n: (LAYOUTS[layout](n),) for n in (4, 9)), dynamic=dynamic)

    x = LAYOUTS[layout](4)
    torch.compile(function, backend="braze", dynamic=dynamic)(x)
    assert x.data_ptr() in [tensor.data_ptr() for tensor in feeds.values()]


def test_an_input_can_still_be_resized():
    x = numbers(3)
    torch.compile(torch.neg, backend="braze")(x)
    assert x.resize_(100).shape == (100,)


def test_a_permuted_output_can_be_changed_in_place_under_autograd():
    x = numbers(4, 5).t().requires_grad_()
    torch.compile(lambda x: x * 3, backend="braze")(x).mul_(2).sum().backward()
    assert_close(x.grad, torch.full((5, 4), 6.0))


def test_autograd_notices_a_write():
    x, scale = numbers(3).requires_grad_(), numbers(3)
    y = x * scale
    torch.compile(lambda scale: scale.add_(1), backend="braze")(scale)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
