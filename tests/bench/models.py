# SPDX-License-Identifier: MIT
"""Whole models as PyTorch modules, for the comparison with Inductor and eager PyTorch.

They have their published sizes and seeded random weights, which cost the same as trained ones.
"""

from collections.abc import Callable

import numpy as np
import torch
import transformers as hf

Model = tuple[torch.nn.Module, dict[str, np.ndarray]]
rng = np.random.default_rng(0)


class FirstOutput(torch.nn.Module):
    """Gives a transformers model positional inputs and one tensor out."""

    def __init__(self, model: torch.nn.Module, names: list[str]):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *args):
        return (self.model(**dict(zip(self.names, args, strict=True)))[0],)


def wrap(model_class: Callable, config: hf.PretrainedConfig, **inputs: np.ndarray) -> Model:
    torch.manual_seed(0)
    return FirstOutput(model_class(config), list(inputs)).eval(), inputs


def tokens(batch: int, length: int) -> np.ndarray:
    return rng.integers(5, 30000, (batch, length))


def image() -> np.ndarray:
    return rng.standard_normal((1, 3, 224, 224), dtype=np.float32)


def minilm(batch: int, length: int) -> Model:
    config = hf.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    mask = np.ones((batch, length), np.int64)
    mask[:, -3:] = 0
    return wrap(hf.BertModel, config, input_ids=tokens(batch, length), attention_mask=mask)


def smollm() -> Model:
    config = hf.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        use_cache=False,
    )
    return wrap(hf.LlamaModel, config, input_ids=tokens(1, 64))


def vit_small() -> Model:
    config = hf.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    return wrap(hf.ViTModel, config, pixel_values=image())


def resnet18() -> Model:
    config = hf.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512]
    )
    return wrap(hf.ResNetModel, config, pixel_values=image())


MODELS: dict[str, Callable[[], Model]] = {
    "minilm_1x16": lambda: minilm(1, 16),
    "minilm_8x128": lambda: minilm(8, 128),
    "smollm_prefill64": smollm,
    "vit_small": vit_small,
    "resnet18": resnet18,
}
