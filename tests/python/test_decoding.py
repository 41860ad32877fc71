# SPDX-License-Identifier: MIT
"""A decoder's kernels have a form for one row. tests/unit/forms_test.c shows their dispatches."""

import numpy as np
import onnx
import pytest

import braze
from attention_checks import MASKINGS, attention, causal, make_feeds, reference
from helpers import CPUS, build, noise

CACHE = {"past": np.zeros(0, np.float32), "new": np.zeros(1, np.float32)}


def load(model: onnx.ModelProto, device: str, decodes: bool = True) -> braze.Model:
    """Adds a cache to the model, which is all that makes it a decoder if its length is symbolic."""
    cache = build(
        f"float[{'seen' if decodes else 0}] past, float[1] new",
        "present = Concat<axis=0>(past, new)",
        "present",
    )
    whole = onnx.ModelProto.FromString(model.SerializeToString())
    for part in "input", "node", "output":
        getattr(whole.graph, part).extend(getattr(cache.graph, part))
    return braze.load(whole.SerializeToString(), device)


@pytest.fixture(params=CPUS)
def device(request):
    return request.param


@pytest.mark.parametrize(("decodes", "rows", "sum_"), [(True, 1, 1), (True, 2, 0), (False, 1, 0)])
def test_only_one_row_of_a_decoder_takes_dot_products(device, decodes, rows, sum_):
    """In the order of K the 1 is lost beside 2**24. In a dot product, it has a lane of its own."""
    source = build("float[n, 128] x, float[8, 128] w", "y = Gemm<transB=1>(x, w)")
    w = np.zeros((8, 128), np.float32)
    w[:, [0, 1, 64]] = 2**24, 1, -(2**24)
    y, _ = load(source, device, decodes).run(CACHE | {"x": np.ones((rows, 128), "f"), "w": w})
    np.testing.assert_array_equal(y, np.full((rows, 8), sum_))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("perm", ["0, 1, 2", "0, 2, 1"], ids=["axpy", "dot"])
def test_operands_of_any_size_that_are_not_packed(device, dtype, perm):
    name = "float" if dtype is np.float32 else "double"
    shape = "2, k, m" if perm == "0, 1, 2" else "2, m, k"
    body = f"t = Transpose<perm=[{perm}]>(w) p = MatMul(x, t) y = Add(p, bias)"
    model = load(build(f"{name}[2, n, k] x, {name}[{shape}] w, {name}[m] bias", body), device)
    for n, k, m in [(1, 1, 1), (1, 0, 5), (0, 3, 5), (1, 70, 131), (1, 25000, 3), (2, 70, 131)]:
        x, w, bias = (noise(*s, dtype=dtype).round() for s in [(2, n, k), (2, k, m), (m,)])
        given = w if perm == "0, 1, 2" else w.swapaxes(1, 2).copy()
        y, _ = model.run(CACHE | {"x": x, "w": given, "bias": bias})
        np.testing.assert_array_equal(y, x @ w + bias, strict=True)


@pytest.mark.parametrize(("k", "columns"), [(35, 1091), (400, 2100)])
@pytest.mark.parametrize("kind", ["float", "int8", "dequantised"])
def test_weights(device, kind, k, columns):
    """The last task has fewer panels than the others, and its last panel is not full."""
    w = noise(k, columns, dtype=np.int8)
    source = {
        "float": lambda: build(f"float[n, {k}] x", "y = MatMul(x, w)", w=w.astype(np.float32)),
        "int8": lambda: build(f"uint8[n, {k}] x", "y = MatMulInteger(x, w)", w=w),
        "dequantised": lambda: build(
            f"float[n, {k}] x", "d = DequantizeLinear(w, s) y = MatMul(x, d)", w=w, s=np.float32(1)
        ),
    }[kind]()
    model = load(source, device)
    for n in 0, 1, 2:
        x = noise(n, k, dtype=np.uint8)
        y, _ = model.run(CACHE | {"x": x if kind == "int8" else x.astype(np.float32)})
        np.testing.assert_array_equal(y, x.astype(int) @ w)


@pytest.mark.parametrize("masking", MASKINGS)
def test_attention(device, masking):
    model = load(onnx.load_from_string(attention(masking)), device)
    assert "attention" in [kernel["kind"] for kernel in model.explain()["kernels"]]
    for b, g, m, n in [(1, 1, 1, 1), (2, 3, 1, 401), (1, 1, 4, 70), (1, 1, 5, 70), (2, 1, 1, 0)]:
        # Where there are several rows, the first is fully masked.
        feeds = make_feeds(causal(m, n, n - 2 if m == 1 else -1), b, g=g)
        if masking == "spread" and not n:
            continue
        y, _ = model.run(CACHE | feeds)
        np.testing.assert_allclose(y, reference(masking, "zero", **feeds), atol=1e-5)
