# SPDX-License-Identifier: MIT
"""Fusion workloads, each written once against a small array namespace.

The same function is traced by PyTorch (eager, Inductor, ONNX export) and by JAX (XLA).
Softmax, layer norm, GELU and attention use each framework's own operator, so a peer with
a hand-written kernel for one gets to use it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass
class Workload:
    """`fn(xp, **inputs, **weights)` returns a tuple; weights are constants of the graph."""

    fn: Callable
    inputs: Arrays
    weights: Arrays = field(default_factory=dict)


WORKLOADS: dict[str, Callable[[], Workload]] = {}
rng = np.random.default_rng(0)


def workload(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)


def uniform(low: float, high: float, *shape: int) -> np.ndarray:
    return rng.uniform(low, high, shape).astype(np.float32)


@workload
def tiny_chain() -> Workload:
    """Call overhead: the arithmetic is negligible."""

    def fn(xp, a, b):
        return (xp.tanh(a * b + a) - b * 0.5,)

    return Workload(fn, {"a": normal(8, 32), "b": normal(8, 32)})


@workload
def bias_gelu() -> Workload:
    def fn(xp, x, bias):
        return (xp.gelu(x + bias),)

    return Workload(fn, {"x": normal(512, 3072)}, {"bias": normal(3072)})


@workload
def add_layernorm() -> Workload:
    def fn(xp, x, skip, bias, gamma, beta):
        return (xp.layer_norm(x + bias + skip, gamma, beta),)

    weights = {name: normal(768) for name in ("bias", "gamma", "beta")}
    return Workload(fn, {"x": normal(2048, 768), "skip": normal(2048, 768)}, weights)


@workload
def add_rmsnorm() -> Workload:
    def fn(xp, x, skip, gamma):
        h = x + skip
        return h, h / xp.sqrt(xp.mean(h * h, -1)[:, None] + 1e-6) * gamma

    return Workload(
        fn, {"x": normal(512, 4096), "skip": normal(512, 4096)}, {"gamma": normal(4096)}
    )


@workload
def masked_softmax() -> Workload:
    def fn(xp, scores, keep):
        return (xp.softmax(xp.where(keep, scores * 0.125, -1e9)),)

    return Workload(fn, {"scores": normal(12, 512, 512, scale=8), "keep": np.tri(512, dtype=bool)})


@workload
def swiglu() -> Workload:
    def fn(xp, x):
        gate, up = x[:, :4096], x[:, 4096:]
        return (gate * xp.sigmoid(gate) * up,)

    return Workload(fn, {"x": normal(256, 8192)})


@workload
def rotary() -> Workload:
    def fn(xp, q, cos, sin):
        q = xp.permute(q, (1, 0, 2))
        return (q * cos + xp.concat([-q[..., 64:], q[..., :64]], -1) * sin,)

    angle = uniform(0, 6.28, 512, 128)
    return Workload(fn, {"q": normal(512, 32, 128), "cos": np.cos(angle), "sin": np.sin(angle)})


@workload
def lstm_cell() -> Workload:
    def fn(xp, from_x, from_h, cell, bias):
        gates = from_x + from_h + bias
        i, f, g, o = (gates[:, k * 1024 : (k + 1) * 1024] for k in range(4))
        cell = xp.sigmoid(f) * cell + xp.sigmoid(i) * xp.tanh(g)
        return xp.sigmoid(o) * xp.tanh(cell), cell

    inputs = {"from_x": normal(128, 4096), "from_h": normal(128, 4096), "cell": normal(128, 1024)}
    return Workload(fn, inputs, {"bias": normal(4096)})


@workload
def adam_step() -> Workload:
    """Larger than the last-level cache: memory bandwidth is the limit."""

    def fn(xp, p, g, m, v):
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g * g
        return p - 0.1 * m / (xp.sqrt(v) + 1e-8), m, v

    n = 1 << 23
    return Workload(fn, {"p": normal(n), "g": normal(n), "m": normal(n), "v": uniform(0.1, 1, n)})


@workload
def box_iou() -> Workload:
    def fn(xp, a, b):
        a, b = a[:, None, :], b[None, :, :]
        side = xp.relu(xp.minimum(a[..., 2:], b[..., 2:]) - xp.maximum(a[..., :2], b[..., :2]))
        shared = side[..., 0] * side[..., 1]
        area_a, area_b = ((v[..., 2] - v[..., 0]) * (v[..., 3] - v[..., 1]) for v in (a, b))
        return (shared / (area_a + area_b - shared),)

    def boxes(n):
        corner = uniform(0, 100, n, 2)
        return np.concatenate([corner, corner + uniform(1, 50, n, 2)], -1)

    return Workload(fn, {"a": boxes(1000), "b": boxes(1500)})


@workload
def image_prep() -> Workload:
    def fn(xp, image, mean, std):
        x = (xp.cast_like(image[:, 16:240, 16:240], mean) / 255.0 - mean) / std
        return (xp.pad2d(xp.flip(xp.permute(x, (0, 3, 1, 2)), 3), 3),)

    image = rng.integers(0, 256, (8, 256, 256, 3), dtype=np.uint8)
    return Workload(
        fn, {"image": image}, {"mean": uniform(0.4, 0.5, 3), "std": uniform(0.2, 0.3, 3)}
    )


@workload
def matvec_add() -> Workload:
    """A producer fused into a matrix-vector product, and an add fused onto its output."""

    def fn(xp, x, w, mask, bias):
        return (x @ (w * mask) + bias,)

    inputs = {"x": normal(1, 1024), "w": normal(1024, 1024), "mask": normal(1024, 1024)}
    return Workload(fn, inputs, {"bias": normal(1, 1024)})


@workload
def cross_entropy() -> Workload:
    def fn(xp, logits, label):
        return (-xp.take_last(xp.log_softmax(logits), label),)

    return Workload(
        fn, {"logits": normal(128, 32000, scale=3), "label": rng.integers(0, 32000, (128, 1))}
    )


@workload
def black_scholes() -> Workload:
    def fn(xp, spot, strike, years):
        def cdf(v):
            return 0.5 + 0.5 * xp.erf(v * 0.7071067811865476)

        spread = 0.3 * xp.sqrt(years)
        d = (xp.log(spot / strike) + 0.065 * years) / spread
        discounted = strike * xp.exp(-0.02 * years)
        call = spot * cdf(d) - discounted * cdf(d - spread)
        return call, call - spot + discounted

    n = 1 << 20
    return Workload(
        fn, {"spot": uniform(5, 30, n), "strike": uniform(5, 50, n), "years": uniform(0.25, 5, n)}
    )


@workload
def nearest_centroid() -> Workload:
    def fn(xp, points, centroids):
        gap = points[:, None, :] - centroids[None, :, :]
        return (xp.amin(xp.sum(gap * gap, -1), -1),)

    return Workload(fn, {"points": normal(4096, 32), "centroids": normal(64, 32)})


@workload
def heat_stencil() -> Workload:
    def fn(xp, u):
        for _ in range(2):
            p = xp.pad2d(u, 1)
            u = u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4.0 * u)
        return (u,)

    return Workload(fn, {"u": normal(1024, 1024)})


@workload
def mlp_block() -> Workload:
    def fn(xp, x, w1, b1, w2, b2, gamma, beta):
        return (xp.layer_norm(xp.gelu(x @ w1 + b1) @ w2 + b2 + x, gamma, beta),)

    weights = {
        "w1": normal(384, 1536, scale=0.05),
        "b1": normal(1536),
        "w2": normal(1536, 384, scale=0.03),
    }
    weights |= {name: normal(384) for name in ("b2", "gamma", "beta")}
    return Workload(fn, {"x": normal(256, 384)}, weights)


@workload
def attention() -> Workload:
    def fn(xp, q, k, v):
        return (xp.attention(q, k, v),)

    return Workload(fn, {name: normal(1, 12, 512, 64) for name in "qkv"})
