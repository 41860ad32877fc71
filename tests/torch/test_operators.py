# SPDX-License-Identifier: MIT
"""Each family of operators against eager PyTorch, with nothing left to PyTorch."""

import itertools
import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from comparison import assert_as_eager, numbers, with_gradients

pytestmark = pytest.mark.usefixtures("no_fallback")

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.1, 2.5, -3.5, 7.0, 1e-30, -90.0, math.inf, -math.inf, math.nan]
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


def call_each(names, *operands):
    return [getattr(torch, name)(*operands) for name in names.split()]


def comparisons(x, y):
    return call_each("eq ne lt le gt ge maximum minimum logical_and logical_or logical_xor", x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_at_special_values(dtype):
    def function(x):
        return [
            *call_each("neg abs sqrt rsqrt reciprocal exp expm1 log log1p tanh erf sin cos", x),
            *call_each("tan floor ceil round trunc sign relu sigmoid isnan isinf logical_not", x),
            *(x**power for power in (-2, -1, 0, 1, 2, 3, 1.5)),
            *(x.clamp(min=-1), x.clamp(max=2), functional.hardtanh(x), functional.softplus(x)),
            *(functional.leaky_relu(x, 0.25), functional.elu(x, 0.5), functional.silu(x)),
        ]

    assert_as_eager(function, lambda: (torch.tensor(SPECIAL, dtype=dtype),))


def test_pairs_of_special_values():
    def function(x, y):
        return [
            *comparisons(x, y),
            *call_each("add sub mul div pow fmin fmax fmod remainder floor_divide", x, y),
            *(torch.div(x, y, rounding_mode="trunc"), torch.where(x > 0, x, y), x.sub(y, alpha=2)),
        ]

    assert_as_eager(function, lambda: (torch.tensor(SPECIAL)[:, None], torch.tensor(SPECIAL)))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64])
def test_integers(dtype):
    def function(x, y):
        return [
            *comparisons(x, y),
            *call_each("add sub mul div fmod remainder floor_divide bitwise_xor", x, y),
            *(torch.div(x, y, rounding_mode="trunc"), x << 2, x >> 1, ~x, x.abs(), x.sign()),
            *(x * 100, x + 0.5, x < 2.5, x**2, x.sum(), x.cumsum(0), x.bool() + y.bool()),
        ]

    assert_as_eager(function, lambda: (numbers(40, dtype=dtype), numbers(40, dtype=dtype) | 1))


def test_types_promote():
    def function(*tensors):
        return [(x * y, x < y) for x, y in itertools.product(tensors, repeat=2)]

    dtypes = [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float64]
    assert_as_eager(function, lambda: (numbers(), *(numbers(5, dtype=dtype) for dtype in dtypes)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_operands_are_rounded_to_a_half_type_but_factors_are_not(dtype):
    def function(x, whole):
        return [
            *(x % 0.1, x.fmod(0.3), x - 1.1, x - torch.tensor(1.1), x + whole - 2048, 1.7**x),
            *(x * 1e5, x / 1e5, x // 0.1, x.div(0.1, rounding_mode="trunc")),
        ]

    assert_as_eager(function, lambda: (3 * torch.randn(192).to(dtype), torch.arange(2048, 2240)))


def test_a_half_product_is_rounded_after_its_bias():
    def function(x, ones, bias):
        return functional.linear(x, ones, bias), functional.conv1d(x[None], ones[None], bias)

    operands = [[2048, 1]], [[1, 1]], [-2048]
    got = torch.compile(function, backend="braze")(*(torch.tensor(x).half() for x in operands))
    assert [y.item() for y in got] == [1, 1]


def test_an_optimisers_half_terms_do_not_overflow():
    def function(x, large):
        quotients = torch._foreach_addcdiv([x], [large], [1 / large], 1e-3)
        return quotients, torch._foreach_addcmul([x], [large], [1 / large], 100)

    assert_as_eager(function, lambda: (numbers(9).half(), torch.full((9,), 1024.0).half()))


def test_large_integers_stay_exact():
    assert_as_eager(lambda x: (x + (2**60 + 1), x // 3), lambda: (torch.tensor([2**61 - 1, -5]),))


def test_reductions_with_ties_and_nans():
    def function(x):
        return [
            *call_each("sum mean prod amax amin max min argmax argmin any all var", x[0, 1]),
            *call_each("sum mean amax amin max min argmax argmin any all var_mean", x, 1),
            *call_each("cumsum cumprod softmax log_softmax logsumexp", x[..., :4], -1),
            *(x.sum((0, 2), keepdim=True), x[0, 0, 0].sum(0), x[:0].sum(0), x[:0].mean()),
            *(x.sort(stable=True, descending=True), x.topk(3, 1).values),
        ]

    def arguments():
        x = numbers(3, 5, 19).round() / 4
        x[1, 2, 18] = x[1, 4, 18] = math.nan
        return (x,)

    assert_as_eager(function, arguments)


def test_layout_and_sources():
    def function(x):
        return [
            *(x.flip(0, 2), x.roll(2, 1), x.repeat(2, 1, 1, 3), x.tril(), torch.stack(x.unbind(1))),
            *(functional.pad(x, (2, -1, 0, 1), value=3), functional.pad(x, (2, 1), "reflect")),
            torch.cat([x, x.new_empty(0), x[:, :0], x.long()], 1),
            *(torch.arange(2, -3, -0.5), torch.eye(3), torch.full_like(x, 2.5, dtype=torch.int8)),
            functional.interpolate(x, scale_factor=2),
        ]

    assert_as_eager(function, lambda: (numbers(3, 4, 5),))


def test_indexing():
    def function(x, rows, columns):
        along = rows.expand(2, 4, 3)
        return [
            *(x[rows], x[:, rows - 3, columns], x[rows, :, columns], x.index_select(2, rows)),
            *(x.gather(2, along), x.scatter_add(2, along, x), x.scatter(2, along, 1.5)),
            x.scatter_reduce(2, along, -x, "amax"),
            x.index_put((rows, columns), x[0, 0], accumulate=True),
            x.index_put((x > 0,), x[0, 0, 0]),
            *(x.index_add(2, rows, x[..., :3], alpha=2), x.index_add(0, rows[0], x[:1])),
            *(x.index_copy(1, rows[:2], x[:, 2:]), x.index_fill(1, columns[:, 0], 7)),
            *(x.index_fill(-1, rows, x[0, 0, 0]), x[0, 0, 0].index_add(0, rows[1], x[1, 1, 1])),
        ]

    assert_as_eager(
        function, lambda: (numbers(3, 4, 5), torch.tensor([2, 0, 2]), torch.tensor([[1], [-1]]))
    )


def masked_attention(query, key, value):
    mask = torch.arange(5)[:, None] > torch.arange(6)  # the first row has nothing to attend to
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=0.01)


def average_pools(x):
    settings = itertools.product([False, True], repeat=2)
    return torch.cat([functional.avg_pool2d(x, 3, 2, 1, *each).flatten() for each in settings])


def pool_and_unpool(x):
    return functional.max_unpool2d(*functional.max_pool2d(x, 2, return_indices=True), 2)


def binary_cross_entropies(x, target):
    x, target, weight = x.sigmoid(), (target + 5) / 10, torch.arange(3.0)
    ways = ("none", "mean", "sum")
    return sum(functional.binary_cross_entropy(x, target, weight, reduction=w) for w in ways)


def multilabel_losses(x):
    labels = torch.tensor([[3, -1, 1, 2], [1, 2, 1, -1], [-1, 0, 0, 0]])
    loss = torch.nn.MultiLabelMarginLoss
    return (
        loss(reduction="none")(x, labels)
        + loss()(x, labels)
        + loss(reduction="sum")(x[0], labels[0])
    )


DIFFERENTIABLE = {
    "multilabel_losses": (multilabel_losses, [(3, 4)]),
    "unpool": (pool_and_unpool, [(2, 3, 4, 6)]),
    "binary_cross_entropy": (binary_cross_entropies, [(2, 3), (2, 3)]),
    "convolution_without_channels": (functional.conv2d, [(3, 0, 8, 8), (4, 0, 3, 3), (4,)]),
    "convolution_without_images": (functional.conv_transpose1d, [(0, 2, 8), (2, 4, 3), (4,)]),
    "average_pools": (average_pools, [(2, 3, 8, 9)]),
    "adaptive_pool": (lambda x: functional.adaptive_avg_pool2d(x, (3, 7)), [(2, 3, 8, 5)]),
    "norms": (lambda x: functional.normalize(x) + x.norm(1, 0), [(4, 7)]),
    "grouped_convolution": (
        lambda x, w, b: functional.conv2d(x, w, b, (2, 3), (2, 0), (2, 1), 2),
        [(2, 4, 10, 9), (6, 2, 3, 2), (6,)],
    ),
    "depthwise_convolution": (
        lambda x, w: functional.conv1d(x, w, None, 2, 1, groups=3),
        [(2, 3, 12), (6, 1, 3)],
    ),
    "transposed_convolution": (
        lambda x, w, b: functional.conv_transpose2d(x, w, b, 2, 1, 1, 2),
        [(2, 4, 3, 5), (4, 3, 3, 2), (6,)],
    ),
    "max_pool": (lambda x: functional.max_pool2d(x, 3, 2, 1, ceil_mode=True), [(2, 3, 8, 9)]),
    "products": (lambda x, y, z: torch.addmm(z, x, y.t(), beta=2, alpha=3), [(5, 7), (4, 7), (4,)]),
    "slices": (lambda x: x[1::2, -3:] * x[0, 1:4] + x[:2, 2:3], [(5, 6)]),
    "group_norm": (lambda x, w, b: functional.group_norm(x, 2, w, b), [(2, 4, 5), (4,), (4,)]),
    "tanh_gelu": (lambda x: functional.gelu(x, approximate="tanh"), [(9,)]),
    "masked_attention": (masked_attention, [(2, 3, 5, 4), (2, 3, 6, 4), (2, 3, 6, 4)]),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_values_and_gradients(name):
    function, shapes = DIFFERENTIABLE[name]
    inputs = [numbers(*shape) for shape in shapes]
    compiled = torch.compile(function, backend="braze", fullgraph=True)
    assert_close(with_gradients(compiled, *inputs), with_gradients(function, *inputs))


@pytest.mark.parametrize("slope", [0.25, -2.0])
def test_activations_keep_the_sign_of_zero(slope, no_fallback):
    def function(x):
        return functional.leaky_relu(x, slope), functional.elu(x, slope)

    x = torch.tensor([-3.0, -0.0, 0.0, 2.0])
    for got, want in zip(torch.compile(function, backend="braze")(x), function(x), strict=True):
        assert_close(got, want)
        assert got.signbit().tolist() == want.signbit().tolist()
