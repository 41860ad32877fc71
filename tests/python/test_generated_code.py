# SPDX-License-Identifier: MIT
"""Generated code against NumPy: the inline maths, and sizes past one block, tile or task."""

import math

import numpy as np
import pytest

import braze
from helpers import CPUS

pytestmark = pytest.mark.parametrize("device", CPUS)
rng = np.random.default_rng(0)


def load(lines, device):
    return braze.load(f"braze-graph 1\n{lines}\n".encode(), device=device, threads=2)


def whole(*shape):
    """Small whole numbers, whose sums and products are exact in any order."""
    return rng.integers(-4, 5, shape).astype(np.float32)


def constant(array):
    return f"float32{list(array.shape)} = constant {array.ravel().tolist()}"


def assert_within_ulps(got, want, ulps):
    with np.errstate(all="ignore"):
        rounded = want.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(rounded[finite]))
    error = np.abs(got[finite] - want[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= ulps


@pytest.mark.parametrize(
    ("op", "exact", "ulps"),
    [
        ("exp", np.exp, 1.5),
        ("log", np.log, 1.5),
        ("tanh", np.tanh, 3),
        ("erf", np.vectorize(math.erf), 2),
        ("sin", np.sin, 0.6),
        ("cos", np.cos, 0.6),
    ],
)
def test_inline_functions_over_the_whole_range(device, op, exact, ulps):
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-45], np.float32)
    x = np.append(np.arange(0, 2**32, 2039, dtype=np.uint32).view(np.float32), special)
    model = load(f"input x: float32[n]\n%0: float32[n] = {op} %x\noutput y = %0", device)
    (got,) = model.run({"x": x})
    with np.errstate(all="ignore"):
        want = exact(x.astype(np.float64))
    assert_within_ulps(got, want, ulps)


def test_powers_of_every_kind(device):
    special = [
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        np.nan,
        1,
        -1,
        1e-45,
        1e-38,
        3e38,
        2,
        -2,
        3,
        -3,
        0.5,
        1.00001,
    ]
    x = np.append(
        np.arange(0, 2**32, 1_000_003, dtype=np.uint32).view(np.float32), np.float32(special)
    )
    y = np.float32([*special, *rng.uniform(-3, 3, 40), *rng.uniform(-300, 300, 20), 8e6])
    model = load(
        """input x: float32[n]
        input y: float32[m]
        %0: float32[m, n] = broadcast %x axes=[1]
        %1: float32[m, n] = broadcast %y axes=[0]
        %2: float32[m, n] = pow %0, %1
        output z = %2""",
        device,
    )
    with np.errstate(all="ignore"):
        # Given one exponent for a whole row, NumPy takes short cuts that C's pow() does not.
        want = np.power(*np.meshgrid(x.astype(np.float64), y.astype(np.float64)))
    assert_within_ulps(model.run({"x": x, "y": y})[0], want, 0.6)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64"])
def test_transposes_of_any_size(device, dtype):
    model = load(
        f"""input x: {dtype}[b, n, m]
        input z: {dtype}[b, m, n]
        %0: {dtype}[b, m, n] = transpose %x axes=[0, 2, 1]
        %1: {dtype}[b, m, n] = max %0, %z
        output y = %1""",
        device,
    )
    assert "shuffle" in model.emit("kernel")
    for b, n, m in [(1, 1, 1), (2, 64, 128), (3, 67, 131), (1, 200, 5), (1, 0, 9)]:
        x, z = (rng.integers(0, 200, shape).astype(dtype) for shape in [(b, n, m), (b, m, n)])
        np.testing.assert_array_equal(
            model.run({"x": x, "z": z})[0], np.maximum(x.swapaxes(1, 2), z)
        )


def test_results_larger_than_the_caches(device):
    model = load(
        """input x: float32[n]
        input z: float32[m]
        %0: float32[n, m] = broadcast %x axes=[0]
        %1: float32[n, m] = broadcast %z axes=[1]
        %2: float32[n, m] = add %0, %1
        output y = %2""",
        device,
    )
    assert "movnt" in model.emit("asm")
    x, z = whole(2003), whole(4001)
    np.testing.assert_array_equal(model.run({"x": x, "z": z})[0], x[:, None] + z)


def test_every_float16_and_every_tie_converts_as_numpy_does(device):
    model = load(
        """input half: float16[n]
        input single: float32[m]
        %0: float32[n] = cast %half
        %1: float16[m] = cast %single
        output wide = %0
        output narrow = %1""",
        device,
    )
    half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    ties = np.arange(2**20, dtype=np.uint32) << 12
    single = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    wide, narrow = model.run({"half": half, "single": single})
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(wide, half.astype(np.float32))
        np.testing.assert_array_equal(narrow, single.astype(np.float16))


@pytest.mark.parametrize("columns", [33, 96, 200])
@pytest.mark.parametrize("packed_once", [True, False])
def test_products_of_any_height(device, columns, packed_once):
    w, bias = whole(70, columns), whole(columns)
    right = f"%w: {constant(w)}" if packed_once else f"input w: float32[70, {columns}]"
    model = load(
        f"""input x: float32[n, 70]
        {right}
        %b: {constant(bias)}
        %0: float32[n, {columns}] = contract %x, %w
        %1: float32[n, {columns}] = broadcast %b axes=[1]
        %2: float32[n, {columns}] = add %0, %1
        output y = %2""",
        device,
    )
    for rows in [*range(18), 511, 1100]:
        x = whole(rows, 70)
        (y,) = model.run({"x": x} if packed_once else {"x": x, "w": w})
        np.testing.assert_array_equal(y, x @ w + bias)


def test_batched_weights_are_packed_per_batch(device):
    w = whole(3, 20, 50)
    model = load(
        f"""input x: float32[n, 3, m, 20]
        %w: {constant(w)}
        %0: float32[n, 3, 20, 50] = broadcast %w axes=[1, 2, 3]
        %1: float32[n, 3, m, 50] = contract %x, %0
        output y = %1""",
        device,
    )
    x = whole(5, 3, 13, 20)
    np.testing.assert_array_equal(model.run({"x": x})[0], x @ w)


@pytest.mark.parametrize("shape", [(1, 1), (3, 4096), (2, 4097), (2, 13001), (700, 5)])
def test_borders_in_rows_longer_than_a_block(device, shape):
    model = load(
        """input x: float32[n, m]
        %fill: float32[] = constant [7]
        %0: float32[n, m] = slice %x starts=[0, m - 1] steps=[1, -1]
        %1: float32[n + 2, m + 5] = pad %0, %fill starts=[1, 3]
        output y = %1""",
        device,
    )
    x = whole(*shape)
    want = np.pad(x[:, ::-1], [(1, 1), (3, 2)], constant_values=7)
    np.testing.assert_array_equal(model.run({"x": x})[0], want)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(3, 20011), (2500, 131)])
def test_softmax_of_huge_scaled_scores(device, axis, shape):
    """Contracting the scaling into the subtraction would overflow these."""
    kept = "m" if axis == 0 else "n"
    model = load(
        f"""input x: float32[n, m]
        %c: float32[] = constant [0.3]
        %cs: float32[n, m] = broadcast %c axes=[]
        %s: float32[n, m] = mul %x, %cs
        %0: float32[{kept}] = reduce %s combiner=max axes=[{axis}]
        %1: float32[n, m] = broadcast %0 axes=[{1 - axis}]
        %2: float32[n, m] = sub %s, %1
        %3: float32[n, m] = exp %2
        %4: float32[{kept}] = reduce %3 combiner=add axes=[{axis}]
        %5: float32[n, m] = broadcast %4 axes=[{1 - axis}]
        %6: float32[n, m] = div %3, %5
        output y = %6""",
        device,
    )
    x = rng.standard_normal(shape, np.float32)
    x[::2, ::3] *= 1e30
    scores = (x * np.float32(0.3)).astype(np.float64)
    e = np.exp(scores - scores.max(axis, keepdims=True))
    np.testing.assert_allclose(model.run({"x": x})[0], e / e.sum(axis, keepdims=True), rtol=1e-5)


def test_a_deadline_stops_one_long_kernel(device):
    model = load(
        """input x: float32[n]
        %0: float32[n, n] = broadcast %x axes=[0]
        %1: float32[n, n] = broadcast %x axes=[1]
        %2: float32[n, n] = pow %0, %1
        %3: float32[n] = reduce %2 combiner=add axes=[1]
        output y = %3""",
        device,
    )
    assert len(model.explain()["kernels"]) == 1
    with pytest.raises(braze.DeadlineError), braze.watch(0.05):
        model.run({"x": np.ones(1 << 17, np.float32)})
    assert model.run({"x": np.float32([1, 2])})[0].tolist() == [2, 6]


@pytest.mark.parametrize("largest", [64, 65])
def test_bytes_never_saturate(device, largest):
    w = rng.integers(-64, 65, (24, 19))
    w[:, 0], w[:, -1] = -64, 64
    w[-2:, -1] = largest
    x = np.vstack([np.full(24, 255), rng.integers(0, 256, (12, 24))]).astype(np.uint8)
    model = load(
        f"""input x: uint8[n, 24]
        %w: int8[24, 19] = constant {w.ravel().tolist()}
        %0: int32[n, 19] = contract %x, %w
        output y = %0""",
        device,
    )
    assert ("pmaddubsw" in model.emit("asm")) == (
        largest == 64 and device in ("cpu:avx2", "cpu:avx512")
    )
    np.testing.assert_array_equal(model.run({"x": x})[0], x @ w)


def test_a_padded_quotient_is_not_nan(device):
    model = load(
        """input x: float32[2, 2]
        input z: float32[2]
        %0: float32[2, 2] = broadcast %z axes=[1]
        %1: float32[2, 2] = div %x, %0
        %zero: float32[] = constant [0]
        %2: float32[2, 4] = pad %1, %zero starts=[0, 0]
        %3: float32[2] = reduce %2 combiner=add axes=[1]
        output y = %3""",
        device,
    )
    feeds = {"x": np.float32([[1, 2], [3, 4]]), "z": np.float32([1, 2])}
    assert model.run(feeds)[0].tolist() == [2, 5]


def test_two_reads_of_an_empty_tensor_stay_apart(device):
    model = load(
        """input x: float32[16, 47, 2]
        input i: int64[47, 0, 15]
        %e: float32[16, 47, 2] = exp %x
        %b: float32[16, 47, 2, 0] = broadcast %e axes=[0, 1, 2]
        %g: float32[47, 0, 15] = gather %b, %i, %i axes=[*, 0, *, 1]
        %s: float32[0] = reduce %g combiner=add axes=[0, 2]
        %t: float32[47, 0, 15] = broadcast %s axes=[1]
        %d: float32[47, 0, 15] = sub %g, %t
        %y: float32[47, 0, 8] = slice %d starts=[0, 0, 14] steps=[1, 1, -2]
        output y = %y""",
        device,
    )
    feeds = {"x": whole(16, 47, 2), "i": np.zeros((47, 0, 15), np.int64)}
    assert model.run(feeds)[0].shape == (47, 0, 8)


def test_a_concat_of_more_parts_than_a_kernel_can_take(device):
    count = 2500
    lines = [f"input x{i}: float32[{1 + i % 2}]" for i in range(count)]
    parts = ", ".join(f"%x{i}" for i in range(count))
    lines += [f"%y: float32[{count * 3 // 2}] = concat {parts} axis=0", "output y = %y"]
    feeds = {f"x{i}": whole(1 + i % 2) for i in range(count)}
    (y,) = load("\n".join(lines), device).run(feeds)
    np.testing.assert_array_equal(y, np.concatenate(list(feeds.values())))


def with_literals(a, b, last, device):
    """No pass knows that this iota is zero, so only the kernel finds %a and %b to be constants."""
    lines = f"""
        input x: int64[1, n]
        input table: int64[5]
        %zero: int64[1, n] = iota axis=0
        %a0: int64[] = constant [{a}]
        %a1: int64[1, n] = broadcast %a0 axes=[]
        %a: int64[1, n] = add %zero, %a1
        %b0: int64[] = constant [{b}]
        %b: int64[1, n] = broadcast %b0 axes=[]
        %c: int64[1, n] = {last}
        %y: int64[1, n] = add %c, %x
        output y = %y"""
    return load(lines, device).run({"x": np.zeros((1, 3), np.int64), "table": np.arange(5)})[0]


@pytest.mark.parametrize(("a", "b"), [(-7, 3), (7, -3), (7, 3), (-6, 3)])
@pytest.mark.parametrize(("op", "exact"), [("mod", np.mod), ("floor_div", np.floor_divide)])
def test_a_division_of_literals(op, exact, a, b, device):
    assert with_literals(a, b, f"{op} %a, %b", device).tolist() == [[exact(a, b)] * 3]


def test_an_index_that_is_a_literal(device):
    gather = "gather %table, %a axes=[*]"
    assert with_literals(-2, 0, gather, device).tolist() == [[3] * 3]
    with pytest.raises(braze.BadIndexError, match="index 5 is out of range"):
        with_literals(5, 0, gather, device)
