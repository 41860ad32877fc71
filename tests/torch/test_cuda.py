# SPDX-License-Identifier: MIT
"""torch.compile on a GPU, against eager PyTorch on the CPU, which never rounds to TF32.

On the stand-in, which PyTorch cannot use, the tensors stay on the host and only braze uses "cuda".
"""

import copy

import pytest
import torch
from torch.testing import assert_close

import braze
from networks import Bert, Llama, ResNet

HAS_GPU = any(device.name == "cuda:0" and device.usable for device in braze.devices())
PLACE = "cuda" if torch.cuda.is_available() else "cpu"
OPTIONS = {} if torch.cuda.is_available() else {"device": "cuda"}
BOUNDS = {"rtol": 1e-4, "atol": 1e-4, "check_device": False}


@pytest.mark.skipif(not HAS_GPU, reason="no GPU")
class TestOnGpu:
    @pytest.fixture(autouse=True)
    def braze_uses_the_gpu(self, models):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield
        assert {model.device for model in models} == {"cuda:0"}

    @staticmethod
    def compile(eager, **settings):
        twin = copy.deepcopy(eager).to(PLACE)
        return twin, torch.compile(twin, backend="braze", options=OPTIONS, **settings)

    @pytest.mark.parametrize("network", [Bert, Llama, ResNet])
    def test_inference_at_several_sizes(self, network):
        eager = network().eval()
        _, compiled = self.compile(eager, fullgraph=True, dynamic=True)
        with torch.no_grad():
            for x in (network.example(2, 9), network.example(5, 13)):
                assert_close(compiled(x.to(PLACE)), eager(x), **BOUNDS)

    @pytest.mark.parametrize("network", [Bert, Llama, ResNet])
    def test_gradients(self, network):
        eager, x = network(), network.example(4, 11)
        twin, compiled = self.compile(eager, fullgraph=True)
        eager(x).square().mean().backward()
        compiled(x.to(PLACE)).square().mean().backward()
        gradients = ([p.grad for p in module.parameters()] for module in (twin, eager))
        assert_close(*gradients, **BOUNDS)

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
    def test_a_cuda_graph_can_hold_a_compiled_model(self):
        eager, x = Bert().eval(), Bert.example(2, 9)
        _, compiled = self.compile(eager, fullgraph=True)
        graph, given = torch.cuda.CUDAGraph(), torch.zeros_like(x, device="cuda")
        with torch.no_grad():
            compiled(given)
            with torch.cuda.graph(graph):
                result = compiled(given)
            given.copy_(x)
            graph.replay()
            assert_close(result, eager(x), **BOUNDS)
