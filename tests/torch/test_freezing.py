# SPDX-License-Identifier: MIT
"""Weights that are compiled in as constants."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from comparison import numbers, with_gradients
from networks import Bert, ResNet


def frozen(module):
    return torch.compile(module, backend="braze", fullgraph=True, options={"freezing": True})


@pytest.mark.parametrize("network", [Bert, ResNet])
@pytest.mark.usefixtures("no_fallback")
def test_only_the_data_stays_an_input(network, models):
    with torch.inference_mode():
        eager = network().eval()
        compiled = frozen(eager)
        for _ in range(2):
            x = network.example(2, 9)
            assert_close(compiled(x), eager(x))
    assert [len(model.inputs) for model in models] == [1]


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.turned = nn.Parameter(numbers(4, 3, dtype=torch.bfloat16).t())
        self.register_buffer("gapped", numbers(8)[::2])
        self.register_buffer("repeated", numbers(3, 1).expand(3, 4))
        self.register_buffer("flag", torch.tensor(True))
        self.register_buffer("nothing", numbers(0, 4))
        self.register_buffer("total", numbers(4))

    def forward(self, x):
        self.total += x
        y = x * self.turned + self.gapped * self.repeated + self.flag
        return torch.cat([y, self.nothing]) + self.total


@torch.no_grad()
@pytest.mark.usefixtures("no_fallback")
def test_any_layout_and_a_buffer_that_is_written(models):
    eager = Odd()
    torch.manual_seed(0)
    compiled = frozen(Odd())
    for x in numbers(3, 4):
        assert_close(compiled(x), eager(x))
    assert len(models) == 1


@torch.no_grad()
@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.weight.mul_(2),
        lambda layer: layer.load_state_dict(nn.Linear(4, 3).state_dict()),
        lambda layer: setattr(layer, "bias", nn.Parameter(numbers(3))),
        lambda layer: setattr(layer.bias, "data", numbers(3)),
        lambda layer: torch.compile(lambda w: w.add_(1), backend="braze")(layer.weight),
    ],
)
def test_a_changed_weight_is_noticed(change, caplog):
    layer, x = nn.Linear(4, 3), numbers(2, 4)
    compiled = frozen(layer)
    for _ in range(3):
        assert_close(compiled(x), layer(x))
        change(layer)
    assert caplog.text.count("a frozen weight has changed") == 1


@torch.no_grad()
def test_modules_that_share_their_code_keep_their_own_weights():
    layers, x = [nn.Linear(4, 3) for _ in range(2)], numbers(2, 4)
    for layer in layers * 2:
        assert_close(frozen(layer)(x), layer(x))


@pytest.mark.usefixtures("no_fallback")
def test_training_freezes_nothing():
    layer, x = nn.Linear(4, 3), numbers(2, 4)
    compiled = frozen(layer)
    for _ in range(2):
        assert_close(with_gradients(compiled, x), with_gradients(layer, x))
        layer.weight.data += 1
