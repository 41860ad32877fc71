# SPDX-License-Identifier: MIT
"""What the GPU's tests check and its benchmark times: a model, and the runs of one launch."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

import gpu_models
from gpu_models import Array, ResNet, Transformer

# These bound ||out - ref|| / ||ref||. Each rounding to float16 adds up to 2**-11, and the deepest
# model has several hundred of them in a row.
MAX_ERRORS = {"float32": 1e-4, "float16": 1e-2}

Feeds = dict[str, Array]


class Case(NamedTuple):
    """A launch runs each of `steps`, from an empty KV cache if the model has one.

    Its result is the last step's outputs, less the cache.
    """

    build: Callable[[str], bytes]  # gives the model in a dtype
    steps: list[Feeds]
    dtype: str
    has_cache: bool = False

    def feeds_in(self, dtype: str) -> list[Feeds]:
        return [
            {
                name: x.astype(dtype, copy=False) if x.dtype.kind == "f" else x
                for name, x in s.items()
            }
            for s in self.steps
        ]


class Scale(NamedTuple):
    encoder: Transformer
    decoder: Transformer
    resnet: ResNet
    batch: int
    length: int
    side: int


FULL = Scale(gpu_models.MINILM, gpu_models.SMOLLM2, gpu_models.RESNET18, 32, 128, 224)
TOY = Scale(
    Transformer(1, 2, 2, 16, 64, 100),
    Transformer(2, 4, 2, 8, 64, 100),
    ResNet((8, 16), 1, 10),
    batch=2,
    length=6,
    side=20,
)


def encode(scale: Scale, dtype: str, batched: bool) -> Case:
    feeds = gpu_models.sentences(scale.encoder, scale.batch if batched else 1, scale.length)
    return Case(functools.partial(gpu_models.encoder, scale.encoder), [feeds], dtype)


def classify(scale: Scale, dtype: str, batched: bool) -> Case:
    shape = scale.batch if batched else 1, 3, scale.side, scale.side
    images = np.random.default_rng(0).standard_normal(shape).astype(np.float16)
    return Case(functools.partial(gpu_models.resnet, scale.resnet), [{"images": images}], dtype)


def generate(scale: Scale, dtype: str, int4: bool, decodes: bool) -> Case:
    """Either one long prompt, or a short one and then single tokens."""
    lengths = [max(scale.length // 8, 2)] + [1] * (scale.length // 2)
    ends = np.cumsum(lengths if decodes else [4 * scale.length])
    ids = np.random.default_rng(0).integers(0, scale.decoder.vocabulary, (1, ends[-1]))
    parts = (np.split(x, ends[:-1], 1) for x in (ids, np.arange(ends[-1])[None]))
    steps = [{"ids": tokens, "positions": places} for tokens, places in zip(*parts, strict=True)]
    return Case(functools.partial(gpu_models.decoder, scale.decoder, int4=int4), steps, dtype, True)


CASES: dict[str, Callable[[Scale], Case]] = {
    "encoder_one_f32": lambda scale: encode(scale, "float32", batched=False),
    "encoder_batch_f32": lambda scale: encode(scale, "float32", batched=True),
    "encoder_batch_f16": lambda scale: encode(scale, "float16", batched=True),
    "resnet_one_f32": lambda scale: classify(scale, "float32", batched=False),
    "resnet_batch_f32": lambda scale: classify(scale, "float32", batched=True),
    "resnet_batch_f16": lambda scale: classify(scale, "float16", batched=True),
    "prompt_f16": lambda scale: generate(scale, "float16", int4=False, decodes=False),
    "prompt_int4": lambda scale: generate(scale, "float16", int4=True, decodes=False),
    "decode_f32": lambda scale: generate(scale, "float32", int4=False, decodes=True),
    "decode_f16": lambda scale: generate(scale, "float16", int4=False, decodes=True),
    "decode_int4": lambda scale: generate(scale, "float16", int4=True, decodes=True),
}


def empty_cache(model: onnx.ModelProto) -> Feeds:
    """Returns the cache inputs of one sequence, in the order of the outputs that replace them."""
    types = {x.name: x.type.tensor_type for x in model.graph.input if x.name.startswith("past_")}
    return {
        name: np.zeros(
            [1, *(dim.dim_value for dim in kind.shape.dim[1:])],
            onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
        )
        for name, kind in types.items()
    }


def relative_error(got: Array, expected: Array) -> float:
    return float(np.linalg.norm(got.astype(np.float64) - expected) / np.linalg.norm(expected))
