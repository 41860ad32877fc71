# SPDX-License-Identifier: MIT
"""Whole networks, in inference and in training, against eager PyTorch."""

import copy
import io

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import braze
from networks import CLASSES, Bert, Llama, ResNet

NETWORKS = pytest.mark.parametrize("network", [Bert, Llama, ResNet])


@NETWORKS
@pytest.mark.usefixtures("no_fallback")
def test_inference_at_several_sizes(network, models):
    eager = network().eval()
    compiled = torch.compile(eager, backend="braze", fullgraph=True, dynamic=True)
    with torch.no_grad():
        for batch, size in [(2, 9), (5, 13), (3, 22)]:
            x = network.example(batch, size)
            assert_close(compiled(x), eager(x))
    assert len(models) == 1


@NETWORKS
@pytest.mark.usefixtures("no_fallback")
def test_five_training_steps(network):
    eager = network()
    twin = copy.deepcopy(eager)
    runs = [eager, torch.compile(twin, backend="braze", fullgraph=True)]
    optimisers = [torch.optim.SGD(run.parameters(), lr=0.05, momentum=0.9) for run in runs]
    for _ in range(5):
        x, labels = network.example(4, 11), torch.randint(CLASSES, (4,))
        losses = [functional.cross_entropy(run(x), labels) for run in runs]
        for loss, optimiser in zip(losses, optimisers, strict=True):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        assert_close(losses[1], losses[0])
        assert_close([p.grad for p in twin.parameters()], [p.grad for p in eager.parameters()])
    assert_close(twin.state_dict(), eager.state_dict())


@pytest.mark.parametrize(("network", "foreach"), [(Bert, False), (Llama, True), (ResNet, True)])
@pytest.mark.usefixtures("no_fallback")
def test_adam_is_fused_and_in_place(network, foreach, models):
    eager = network()
    twin = copy.deepcopy(eager)
    optimisers = [torch.optim.Adam(m.parameters(), foreach=foreach) for m in (eager, twin)]
    steps = [optimisers[0].step, torch.compile(optimisers[1].step, backend="braze")]
    addresses = [parameter.data_ptr() for parameter in twin.parameters()]
    for _ in range(3):
        for first, second in zip(eager.parameters(), twin.parameters(), strict=True):
            first.grad = torch.randn_like(first)
            second.grad = first.grad.clone()
        for step in steps:
            step()
    assert_close(twin.state_dict(), eager.state_dict())
    assert_close(optimisers[1].state_dict()["state"], optimisers[0].state_dict()["state"])
    assert addresses == [parameter.data_ptr() for parameter in twin.parameters()]

    (model,) = models
    assert not model.outputs
    # The parameter, both averages and the count of steps.
    assert sum(port.written for port in model.inputs) == 4 * len(addresses)
    # One for the three tensors, and one for the count.
    assert len(model.explain()["kernels"]) <= 2 * len(addresses)


@NETWORKS
def test_grad_matches_autograd(network, models, feeds):
    eager, x = network().eval(), network.example(3, 10)
    with torch.no_grad():
        torch.compile(eager, backend="braze", fullgraph=True)(x)
    names = {tensor.data_ptr(): name for name, tensor in feeds.items()}
    parameters, y = [*eager.parameters()], eager(x)
    seed = torch.randn_like(y)
    gradient = braze.grad(models[0], wrt=[names[p.data_ptr()] for p in parameters])
    # Llama's logits are a view of the last position in the model's output.
    (output,) = models[0].outputs
    whole = torch.zeros(output.shape)
    whole.view(len(x), -1, CLASSES)[:, -1] = seed
    got = gradient.run(feeds | {f"grad_{output.name}": whole})
    assert_close([*map(torch.from_numpy, got)], [*torch.autograd.grad(y, parameters, seed)])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["transformer", "convolutional"])
def test_grad_of_an_onnx_file_matches_autograd(kind):
    nn = torch.nn
    if kind == "transformer":
        layers = nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16), nn.Linear(16, 5), nn.Softmax(-1)
    else:
        layers = nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 2, 2), nn.Tanh()
    network, x = nn.Sequential(*layers), torch.randn(2, 3, 8, 8, requires_grad=True)
    inputs, file = {"x": x, **dict(network.named_parameters())}, io.BytesIO()
    torch.onnx.export(
        network,
        (x,),
        file,
        input_names=["x"],
        output_names=["y"],
        export_params=False,
        do_constant_folding=False,
        dynamo=False,
    )
    y = network(x)
    seed = torch.randn_like(y)
    gradient = braze.grad(braze.load(file.getvalue(), device="cpu"), wrt=inputs)
    got = gradient.run({name: value.detach() for name, value in inputs.items()} | {"grad_y": seed})
    assert_close([*map(torch.from_numpy, got)], [*torch.autograd.grad(y, [*inputs.values()], seed)])
