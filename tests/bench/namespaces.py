# SPDX-License-Identifier: MIT
"""The array namespace of workloads.py, for PyTorch and for JAX."""

from types import SimpleNamespace

SAME_NAME = (
    "tanh",
    "exp",
    "log",
    "sqrt",
    "sin",
    "cos",
    "abs",
    "where",
    "minimum",
    "maximum",
    "sum",
    "mean",
    "amin",
    "amax",
    "concat",
    "stack",
)


def torch_namespace() -> SimpleNamespace:
    import torch
    import torch.nn.functional as F

    return SimpleNamespace(
        **{name: getattr(torch, name) for name in SAME_NAME},
        erf=torch.erf,
        sigmoid=torch.sigmoid,
        relu=F.relu,
        gelu=F.gelu,
        permute=torch.permute,
        flip=lambda x, axis: torch.flip(x, (axis,)),
        cast_like=lambda x, like: x.to(like.dtype),
        pad2d=lambda x, n: F.pad(x, (n,) * 4),
        take_last=lambda x, index: torch.gather(x, -1, index),
        softmax=lambda x: F.softmax(x, -1),
        log_softmax=lambda x: F.log_softmax(x, -1),
        layer_norm=lambda x, gamma, beta: F.layer_norm(x, gamma.shape, gamma, beta, 1e-5),
        attention=F.scaled_dot_product_attention,
    )


def jax_namespace() -> SimpleNamespace:
    import jax
    import jax.numpy as jnp

    def layer_norm(x, gamma, beta):
        centred = x - x.mean(-1, keepdims=True)
        return (
            centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gamma
            + beta
        )

    def attention(q, k, v):
        return jax.nn.softmax(q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5) @ v

    return SimpleNamespace(
        **{name: getattr(jnp, name) for name in SAME_NAME if name != "concat"},
        concat=jnp.concatenate,
        erf=jax.lax.erf,
        sigmoid=jax.nn.sigmoid,
        relu=jax.nn.relu,
        gelu=lambda x: jax.nn.gelu(x, approximate=False),
        permute=jnp.transpose,
        flip=jnp.flip,
        cast_like=lambda x, like: x.astype(like.dtype),
        pad2d=lambda x, n: jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(n, n)] * 2),
        take_last=lambda x, index: jnp.take_along_axis(x, index, -1),
        softmax=jax.nn.softmax,
        log_softmax=jax.nn.log_softmax,
        layer_norm=layer_norm,
        attention=attention,
    )
