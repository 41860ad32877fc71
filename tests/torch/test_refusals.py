# SPDX-License-Identifier: MIT
"""Where eager PyTorch raises an error, a compiled function raises one of that type."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import braze
from comparison import numbers


def assert_raises_as_eager(function, compiled, *arguments):
    with pytest.raises((IndexError, RuntimeError)) as eager:
        function(*arguments)
    with pytest.raises(eager.type) as ours:
        compiled(*arguments)
    return ours.value


def assert_checked(function, good, bad, message):
    """Each call in `bad` fails in braze's own code, and leaves the next call sound."""
    compiled = torch.compile(function, backend="braze", fullgraph=True)
    for arguments in bad:
        error = assert_raises_as_eager(function, compiled, *arguments)
        assert isinstance(error, braze.Error)
        assert message in str(error)
        assert_close(compiled(*good), function(*good))


DIVISIONS = {
    "floor_divide": lambda x, y: x // y,
    "remainder": lambda x, y: 100 % y,
    "fmod": torch.fmod,
    "div": lambda x, y: torch.where(y != 0, x.div(y, rounding_mode="trunc"), 0),
}


@pytest.mark.parametrize("node", DIVISIONS)
@pytest.mark.usefixtures("no_fallback")
def test_integer_division_by_zero(node):
    x, y = numbers(19, dtype=torch.int32), torch.arange(-18, 1, dtype=torch.int32)
    assert_checked(DIVISIONS[node], (x, y - 1), [(x, y)], f"{node}: integer division by zero")


@pytest.mark.usefixtures("no_fallback")
def test_a_dynamic_number_as_the_divisor():
    compiled = torch.compile(torch.floor_divide, backend="braze", dynamic=True)
    x = numbers(5, dtype=torch.int64)
    assert_close(compiled(x, -3), x // -3)
    assert_raises_as_eager(torch.floor_divide, compiled, x, 0)


LOOKUPS = {
    "index_add": lambda x, at: x.index_add(0, at, x[:2]),
    "index_copy": lambda x, at: x.index_copy(0, at, x[:2]),
    "index_select": lambda x, at: x.index_select(0, at),
    "embedding": lambda x, at: functional.embedding(at, x),
    "gather": lambda x, at: functional.nll_loss(x.t()[:2], at),
    "scatter_add": lambda x, at: x.scatter_add(0, at[:, None], x),
    "max_unpool2d": lambda x, at: functional.max_unpool1d(x[:1, :2], at[None], 2),
}


@pytest.mark.parametrize("node", LOOKUPS)
@pytest.mark.usefixtures("no_fallback")
def test_indices_that_cannot_count_from_the_end(node):
    good, *bad = ((numbers(4, 3), torch.tensor([0, index])) for index in (3, -1, 4))
    assert_checked(LOOKUPS[node], good, bad, f"node {node}: index")


@pytest.mark.parametrize(
    "function", [functional.binary_cross_entropy, lambda x, y: x.bernoulli() + y.bernoulli()]
)
@pytest.mark.usefixtures("no_fallback")
def test_probabilities_out_of_range(function):
    x = torch.tensor([0.0, 1, 1])
    assert_checked(function, (x, x), [(x + 0.5, x), (x, -x), (x / 0, x)], "between 0 and 1")


STATIC_ERRORS = {
    "negative power": lambda x: x.long() ** -1,
    "mask value": lambda x: x.half().masked_fill(x > 0, -1e9),
    "fill": lambda x: torch.full_like(x, 300, dtype=torch.int8),
    "bound": lambda x: x.half().clamp(max=1e5),
    "mixed types": lambda x: torch.addmm(x.double(), x, x),
    "maximum of nothing": lambda x: x[:0].max(),
    "dropout rate": lambda x: torch.dropout(x, 1.5, True),
    "constant divisor": lambda x: x.long() % 0,
}


@pytest.mark.parametrize("name", STATIC_ERRORS)
def test_errors_that_tracing_misses(name):
    function = STATIC_ERRORS[name]
    assert_raises_as_eager(function, torch.compile(function, backend="braze"), numbers(2, 2))
