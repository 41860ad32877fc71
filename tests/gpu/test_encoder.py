# SPDX-License-Identifier: MIT
"""A model of MiniLM's shape, with random weights, against ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import braze

LAYERS, WIDTH, HEADS, INNER, VOCABULARY, POSITIONS = 6, 384, 12, 1536, 30522, 512

EMBEDDING = """
    length = Shape<start = 1>(ids)
    places = Slice(positions, zero, length)
    words = Gather(vocabulary, ids)
    placed = Add(words, places)
    x0 = LayerNormalization(placed, gain, shift)
    keep = Cast<to = 9>(mask)
    penalty = Where(keep, nothing, lowest)
    bias = Unsqueeze(penalty, middle)"""

PROJECTION = """
    {p}m{n} = MatMul(x{n}, {p}w{n})
    {p}a{n} = Add({p}m{n}, {p}b{n})
    {p}r{n} = Reshape({p}a{n}, split)
    {p}{n} = Transpose<perm = {order}>({p}r{n})"""

LAYER = """
    dots{n} = MatMul(q{n}, k{n})
    scaled{n} = Mul(dots{n}, scale)
    masked{n} = Add(scaled{n}, bias)
    shares{n} = Softmax(masked{n})
    heads{n} = MatMul(shares{n}, v{n})
    turned{n} = Transpose<perm = [0, 2, 1, 3]>(heads{n})
    joined{n} = Reshape(turned{n}, join)
    om{n} = MatMul(joined{n}, ow{n})
    o{n} = Sum(om{n}, ob{n}, x{n})
    h{n} = LayerNormalization(o{n}, gain, shift)
    um{n} = MatMul(h{n}, uw{n})
    ua{n} = Add(um{n}, ub{n})
    u{n} = Gelu(ua{n})
    dm{n} = MatMul(u{n}, dw{n})
    d{n} = Sum(dm{n}, db{n}, h{n})
    x{next} = LayerNormalization(d{n}, gain, shift)"""


@pytest.fixture(scope="module")
def encoder() -> bytes:
    body = EMBEDDING
    shapes = {"vocabulary": (VOCABULARY, WIDTH), "positions": (POSITIONS, WIDTH)}
    for n in range(LAYERS):
        for p in "qkv":
            body += PROJECTION.format(p=p, n=n, order=[0, 2, 3, 1] if p == "k" else [0, 2, 1, 3])
        body += LAYER.format(n=n, next=n + 1)
        for p in "qkvoud":
            rows, columns = {"u": (WIDTH, INNER), "d": (INNER, WIDTH)}.get(p, (WIDTH, WIDTH))
            shapes |= {f"{p}w{n}": (rows, columns), f"{p}b{n}": (columns,)}
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 20]>
        encoder (int64[batch, seq] ids, int64[batch, seq] mask)
            => (float[batch, seq, {WIDTH}] x{LAYERS})
        <int64[1] zero = {{0}}, int64[2] middle = {{1, 2}}, int64[3] join = {{0, 0, {WIDTH}}},
         int64[4] split = {{0, 0, {HEADS}, {WIDTH // HEADS}}}, float nothing = {{0}},
         float lowest = {{-1e9}}, float scale = {{{(WIDTH // HEADS) ** -0.5}}}> {{{body}}}""")
    rng = np.random.default_rng(0)
    for name, shape in (shapes | {"gain": (WIDTH,), "shift": (WIDTH,)}).items():
        values = rng.standard_normal(shape, np.float32) / 25 + np.float32(name == "gain")
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model.SerializeToString()


@pytest.fixture(scope="module")
def model(encoder):
    return braze.load(encoder, "cuda")


@pytest.fixture(scope="module")
def error_of(encoder):
    session = onnxruntime.InferenceSession(encoder, providers=["CPUExecutionProvider"])
    return lambda feeds, states: np.abs(states - session.run(None, feeds)[0]).max()


def tokens(batch, length, seed=0):
    ids = np.random.default_rng(seed).integers(0, VOCABULARY, (batch, length))
    return {"ids": ids, "mask": (np.arange(length) <= length - 1 - np.arange(batch)[:, None]) * 1}


def test_sizes_and_replays(gpu, model, error_of):
    sizes = [(1, 1), (2, 5), *[(1, 16), (5, 33), (8, 128), (1, 512)] * gpu.is_real]
    for size in sizes:
        for seed in range(3):  # the second is captured, and the third replayed
            feeds = tokens(*size, seed)
            assert error_of(feeds, model.run(feeds)[0]) <= 1e-4
    assert (model.device, model.placement.on_gpu) == ("cuda:0", True)


def test_threads(model, error_of):
    cases = [tokens(1, 2, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for feeds, (states,) in zip(cases, pool.map(model.run, cases), strict=True):
            assert error_of(feeds, states) <= 1e-4


def test_a_bad_token_does_not_spoil_the_next_run(gpu, model, error_of):
    feeds = tokens(1, 2)
    bad = feeds | {"ids": gpu.upload(np.array([[3, VOCABULARY]]))}
    with pytest.raises(braze.BadIndexError, match="index 30522 is out of range"):
        model.run(bad)
    assert error_of(feeds, model.run(feeds)[0]) <= 1e-4


def test_tf32_only_on_request(encoder, error_of):
    feeds = tokens(2, 16)
    assert 1e-4 < error_of(feeds, braze.load(encoder, "cuda", tf32=True).run(feeds)[0]) < 0.1
