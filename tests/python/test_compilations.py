# SPDX-License-Identifier: MIT
"""Which runs compile: a new rank or list of axes does, and a new size or scale does not."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from helpers import CPUS, LEVELS, assert_same, build, cli, noise, output_of


@pytest.fixture
def count(tmp_path, monkeypatch):
    """Return a function that checks runs against ONNX Runtime, and counts those that compile.

    Each run gets a code cache of its own, whose folder only a compilation creates.
    """
    numbers = itertools.count()

    def count(source, runs, model=None, tolerance=1e-5):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        theirs = onnxruntime.InferenceSession(source.SerializeToString(), options)
        ours, compilations = model or load(source), 0
        for run in runs:
            feeds, folder = feeds_of(source, run), tmp_path / f"cache{next(numbers)}"
            with monkeypatch.context() as patch:
                patch.setenv("BRAZE_CACHE_DIR", str(folder))
                results = ours.run(feeds)
            assert_same(results, theirs.run(None, feeds), tolerance, tolerance)
            compilations += folder.exists()
        return compilations

    return count


@pytest.fixture
def program(tmp_path):
    """Return a function that loads a model as a .bzp program, which cannot import it again."""

    def program(source, **options):
        load(source, **options).save(tmp_path / "model.bzp")
        return braze.load(tmp_path / "model.bzp")

    return program


def load(source, **options):
    return braze.load(source.SerializeToString(), threads=1, **options)


def feeds_of(source, run):
    """`run` has the symbolic dimensions, and the inputs that are neither noise nor defaults."""
    feeds, defaults = {}, {tensor.name for tensor in source.graph.initializer}
    for port in source.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        if port.name in run:
            feeds[port.name] = np.asarray(run[port.name], dtype)
        elif port.name not in defaults:
            dims = port.type.tensor_type.shape.dim
            shape = [run[dim.dim_param] if dim.dim_param else dim.dim_value for dim in dims]
            feeds[port.name] = noise(len(feeds) + 1, *shape, dtype=dtype)[-1]
    return feeds


def kinds(model):
    return [kernel["kind"] for kernel in model.explain()["kernels"]]


PAIRS = [{"n": n, "m": m} for n, m in [(70, 70), (70, 1), (1, 37), (1, 1), (0, 1), (1, 0), (3, 1)]]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[n] a, float[m] b", "y = Sub(a, b)"),
        ("float[n, 3] a, float[m, 3] b", "c = Exp(b) y = Div(a, c)"),
        ("float[n, m] a, float[m, n] b", "c = Less(a, b) y = Where(c, b, a)"),
        ("float[2, n] a, float[m] b", "c = Max(b, a, b) y = ReduceSum(c, last)"),
        ("float[n, 5] a, float[m, 5] b", "c = Softmax(a) y = Mul(b, c)"),
        ("float[n, 1] a, float[m, 4] b", "s = Shape(b) y = Expand(a, s)"),
        ("float[n, 5, 6] a, float[m, 6, 7] b", "y = MatMul(a, b)"),
        ("float[n, 5, 6] a, float[m, 6, 7] b", 'y = Einsum<equation="...ij,...jk->...ik">(a, b)'),
        ("uint8[n, 5, 6] a, uint8[m, 6, 7] b", "y = MatMulInteger(a, b)"),
        ("float[3, n] a, float[3, m] b", "c = Pad(a, pads) d = Pad(b, pads) y = Add(c, d)"),
    ],
)
def test_either_size_may_be_one(count, program, inputs, body, level):
    source = build(inputs, body, last=[-1], pads=[1, 0, 1, 0])
    runs = [run for run in PAIRS if "6, 7" not in inputs or min(run.values())]
    assert count(source, runs, program(source, fusion=level)) == 0


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[n, 8] a, float[m, 8] b", "c = MatMul(a, w) y = Add(b, c)"),
        ("float[n, 8] a, float[m, 8] b", "c = MatMul(a, w) d = MatMul(b, w) y = Add(c, d)"),
        ("float[n, 8] a, float[m, 8] b", "y = Gemm(a, w, b)"),
        ("float[2, n] a, float[m] b", "y = PRelu(a, b)"),
        ("float[n, 2, 5, 8] a, float[m, 1, 5, 5] b", "y = Attention<is_causal=1>(a, a, a, b)"),
    ],
)
def test_the_other_operand_of_a_matmul_may_be_one(count, program, inputs, body):
    source = build(inputs, body, opset=23, w=noise(8, 8))
    runs = [{"n": 9, "m": 9}, {"n": 9, "m": 1}, {"n": 40, "m": 1}]
    assert count(source, runs, program(source)) == 0


def test_a_matmul_keeps_its_epilogue_and_one_variant_broadcasts_it(count):
    source = build("float[n, 8] a, float[m, 8] b", "c = MatMul(a, w) y = Add(b, c)", w=noise(8, 8))
    assert kinds(load(source)).count("loop") == 0
    assert count(source, [{"n": 1, "m": m} for m in (2, 3, 50, 0)]) == 1


@pytest.mark.parametrize("producer", ["Tanh(x)", "MatMul(x, w)"])
@pytest.mark.parametrize("difference", ["Sub(h, first)", "Sub(first, h)"])
def test_the_first_row_broadcasts(count, program, producer, difference):
    body = f"h = {producer} first = Slice(h, zero, one, one) y = {difference}"
    source = build("float[b, n, 16] x", body, zero=[0], one=[1], w=noise(16, 16))
    assert count(source, [{"b": 2, "n": n} for n in (5, 1, 0, 33)], program(source)) == 0


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("dtype", ["float", "float16", "int8"])
def test_each_processor_reads_a_stride_of_zero(count, device, dtype):
    body = "c = Max(a, b) y = Concat<axis=1>(c, c)"
    source = build(f"{dtype}[2, n] a, {dtype}[2, m] b", body)
    assert count(source, PAIRS, load(source, device=device)) == 0


def test_equal_sizes_have_a_form_with_merged_axes():
    """Only a loop over all elements, rather than over rows of 3, has vectors of 8 or more."""
    listing = load(build("float[n, 3] a, float[m, 3] b", "y = Add(a, b)")).emit("kernel")
    assert re.search(r"load float32x(8|\d\d) ", listing)


def test_a_size_from_data_may_be_one(count, program):
    source = build("int64[1] k, float[n] x", "c = ConstantOfShape(k) y = Sub(c, x)")
    runs = [{"k": [run["m"]]} | run for run in PAIRS]
    assert count(source, runs, program(source)) == 0


def test_sizes_that_do_not_broadcast_name_the_node(program):
    model = program(build("float[n] a, float[m] b", "y = Add(a, b)"))
    for n, m in [(3, 4), (0, 2), (2, 0)]:
        with pytest.raises(braze.ArgumentError, match=f"^m is {m}, but node Add:y needs 1 or"):
            model.run({"a": noise(n), "b": noise(m)})


def test_many_distinct_sizes_load():
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(40))
    source = build(inputs, f"y = Sum({', '.join(f'x{i}' for i in range(40))})")
    feeds = {f"x{i}": np.ones(3 if i % 2 else 1, np.float32) for i in range(40)}
    assert load(source).run(feeds)[0].tolist() == [40] * 3


def attention(batches, lengths):
    """An encoder layer whose inputs have these names for their batches and lengths."""
    (a, b, c), (s, t, u) = batches, lengths
    inputs = f"float[{a}, {s}, 32] x, float[{b}, {t}, 32] kind, float[{c}, 1, 1, {u}] mask"
    body = """h = Add(kind, x) q = MatMul(h, w) front = Shape<end=2>(x)
        shape = Concat<axis=0>(front, heads) split = Reshape(q, shape)
        rows = Transpose<perm=[0, 2, 1, 3]>(split) columns = Transpose<perm=[0, 2, 3, 1]>(split)
        scores = MatMul(rows, columns) masked = Add(mask, scores) p = Softmax(masked)
        y = MatMul(p, rows)"""
    return build(inputs, body, w=noise(32, 32) / 8, heads=[2, 16])


def test_other_names_for_equal_sizes_change_no_kernel(count, program):
    source = attention("abc", "stu")
    assert "attention" in kinds(load(source))
    assert kinds(load(source)) == kinds(load(attention("aaa", "sss")))
    equal = dict.fromkeys("abc", 3) | dict.fromkeys("stu", 40)
    runs = [equal, *(equal | {name: 1} for name in "bctu")]
    assert count(source, runs, program(source), tolerance=1e-4) == 0


@pytest.mark.parametrize("saved", [False, True])
def test_a_state_broadcasts(program, saved):
    inputs = (
        "float[n, s, 4] x, float[m, t, 4] shift, float[b, seen, 4] past, float[p] u, float[q] v"
    )
    body = "k = Add(x, shift) present = Concat<axis=1>(past, k) y = Neg(present) z = Sub(u, v)"
    source = build(inputs, body, "y, z, present")
    model = (program if saved else load)(source, state={"present": "past"})
    state, rows = braze.State(model), []
    for m, t, p, q in [(2, 3, 5, 5), (1, 3, 1, 5), (2, 1, 5, 1)]:
        feeds = {"x": noise(2, 3, 4), "shift": noise(m, t, 4), "u": noise(p), "v": -noise(q)}
        rows.append(feeds["x"] + feeds["shift"])
        assert_same(state.run(feeds), [-np.concatenate(rows, 1), noise(p) + noise(q)], 0, 0)
    assert state.length == 9


def test_a_state_reaches_the_general_variant():
    inputs = "float[1, s, 8] x, float[1, seen, 8] past, float[m, 1, 8] b, float[n, 1, 8] a"
    body = "present = Concat<axis=1>(past, x) c = MatMul(a, w) y = Add(b, c) z = Neg(present)"
    source = build(inputs, body, "y, z, present", w=noise(8, 8))
    state = braze.State(load(source, state={"present": "past"}))
    for steps, n in enumerate([3, 1, 3, 1], 1):
        feeds = {"x": noise(1, 2, 8), "b": noise(3, 1, 8), "a": noise(n, 1, 8)}
        wanted = feeds["b"] + feeds["a"] @ noise(8, 8), -np.tile(feeds["x"], (1, steps, 1))
        assert_same(state.run(feeds), wanted, 1e-5, 1e-5)


@pytest.mark.parametrize(("n", "m"), [(4, 4), (4, 1), (1, 4), (1, 0)])
def test_the_gradient_sums_what_was_broadcast(n, m):
    gradient = braze.grad(load(build("float[n, m] a, float[m, n] b", "y = Mul(a, b)")), ["a"])
    a, b = noise(n, m), -noise(m, n)
    g = noise(2, *(a * b).shape)[1]
    wanted = (g * b).sum(tuple(i for i in range(2) if a.shape[i] == 1), keepdims=True)
    assert_same(gradient.run({"a": a, "b": b, "grad_y": g}), [wanted], 1e-5, 1e-5)


def test_the_evaluator_agrees_on_the_text_form(tmp_path):
    text = load(build("float[n, 1] a, float[m, k] b", "y = Sub(a, b)")).emit("graph")
    assert "guard m broadcasts_to broadcast(n, m)" in text
    (tmp_path / "model.bzg").write_text(text)
    inputs = []
    for name, array in {"a": noise(1, 1), "b": noise(5, 3)}.items():
        np.save(tmp_path / f"{name}.npy", array)
        inputs += ["--input", f"{name}={tmp_path}/{name}.npy"]
    output_of(cli("check", tmp_path / "model.bzg", *inputs))


def test_specialised_code_broadcasts_too():
    model = load(build("float[n] a, float[m] b", "y = Sub(a, b)"))
    feeds = {"a": noise(1), "b": noise(9)}
    model.run(feeds)
    model.specialize()
    assert_same(model.run(feeds), [noise(1) - noise(9)], 0, 0)
    assert model.shapes()[0]["specialised_runs"] == 1


SCALES = [0.5, 0.6, 1 / 3, 0.7, 1, 1.1, 1.2, 1.5, 2, 2.35, 3, 100 / 77]
TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]


@pytest.mark.parametrize(
    "attributes",
    [
        *(f'mode="linear", coordinate_transformation_mode="{mode}"' for mode in TRANSFORMS),
        *(
            f'nearest_mode="{rounding}", coordinate_transformation_mode="{mode}"'
            for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
            for mode in ("half_pixel", "asymmetric")
        ),
        'mode="cubic", exclude_outside=1',
        'mode="linear", antialias=1',
    ],
)
def test_scales_are_data(count, program, attributes):
    source = build("float[1, 2, h, w] x, float[4] s", f"y = Resize<{attributes}>(x, , s)")
    pairs = zip(SCALES, reversed(SCALES), strict=True)
    runs = [{"h": 10, "w": 30, "s": [1, 1, *pair]} for pair in pairs]
    assert count(source, runs, program(source), tolerance=1e-4) == 0


@pytest.mark.parametrize(("operator", "opset"), [("Upsample", 9), ("Resize", 10)])
def test_scales_are_data_in_old_opsets(count, operator, opset):
    source = build("float[1, 1, 7, 9] x, float[k] s", f"y = {operator}(x, s)", opset=opset)
    scales = [s for s in SCALES if s >= 1 or operator == "Resize"]
    assert count(source, [{"s": [1, 1, s, 2]} for s in scales]) == 0


def test_an_axis_with_a_scale_of_one_is_left_alone():
    source = build("float[2, 2] x, float[2] s", 'y = Resize<mode="linear">(x, , s)')
    [y] = load(source).run({"x": np.float32([[1, 1], [np.inf, 0]]), "s": np.float32([1, 2])})
    assert y[0].tolist() == [1] * 4


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf])
def test_a_bad_scale_names_the_node(scale):
    model = load(build("float[3] x, float[1] s", "y = Resize(x, , s)"))
    with pytest.raises(braze.BadValueError, match="Resize:y, whose scales must be"):
        model.run({"x": noise(3), "s": np.float32([scale])})


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_aspect_ratio_is_kept_for_any_sizes(count, program, policy, mode):
    body = f'y = Resize<keep_aspect_ratio_policy="{policy}", mode="{mode}", axes=[2, 3]>(x, , , s)'
    source = build("float[1, 2, h, w] x, int64[2] s", body)
    cases = [(4, 16, 8, 8), (6, 3, 8, 8), (5, 5, 10, 10), (8, 12, 4, 9), (4, 8, 4, 8)]
    runs = [{"h": h, "w": w, "s": sizes} for h, w, *sizes in cases]
    assert count(source, runs, program(source)) == 0


def test_steps_are_data(count, program):
    inputs = "float[n, 9] x, int64[2] start, int64[2] end, int64[2] step"
    source = build(inputs, "y = Slice(x, start, end, , step)")
    bounds = [(0, 2**62), (-1, -(2**62)), (2, -2), (20, 1), (-20, 3)]
    runs = [
        {"n": n, "start": [start, 0], "end": [end, 9], "step": [step, 2]}
        for n, (start, end), step in itertools.product((1, 7), bounds, (1, 3, -1, -2, 2**40))
    ]
    model = program(source)
    assert count(source, runs, model) == 0
    with pytest.raises(braze.BadValueError, match="Slice:y, whose steps must not be zero"):
        model.run(feeds_of(source, runs[0] | {"step": [1, 0]}))


def test_a_computed_zero_in_a_reshape(count, program):
    body = "s = Shape(e) t = Concat<axis=0>(s, rest) y = Reshape(x, t)"
    source = build("float[n, 6] x, float[m] e", body, rest=[-1])
    runs = [{"n": 3, "m": 0}, {"n": 4, "m": 0}, {"n": 4, "m": 2}]
    assert count(source, runs, program(source)) == 0


def test_a_computed_zero_after_a_matmul_takes_one_variant(count):
    body = "s = Shape(e) t = Concat<axis=0>(s, rest) h = MatMul(x, w) y = Reshape(h, t)"
    source = build("float[n, 6] x, float[m] e", body, rest=[-1], w=noise(6, 6))
    assert count(source, [{"n": n, "m": 0} for n in (3, 4, 5)]) == 1


@pytest.mark.parametrize("body", ["y = Reshape(x, p)", "y = Gather(x, p)"])
def test_a_default_list_is_data(count, program, body):
    source = build("float[8, 3] x, int64[2] p", body, p=[4, 6])
    assert count(source, [{}, {"p": [6, 4]}, {"p": [2, -1]}, {}], program(source)) == 0


def test_a_file_that_lists_all_initializers_is_compiled_for_their_values(count):
    inputs = "float[8, 3] x, float[3, 3] w, int64[2] p"
    source = build(inputs, "h = MatMul(x, w) y = Reshape(h, p)", w=noise(3, 3), p=[4, 6])
    assert load(source).outputs[0].shape == (4, 6)
    assert count(source, [{}, {"p": [6, 4]}, {"p": [2, -1]}, {"p": [1, 24]}, {}]) == 1


def test_a_default_list_may_set_axes_or_a_rank(count):
    source = build("float[8, 3] x, int64[1] axes", "y = ReduceSum(x, axes)", axes=[0])
    assert count(source, [{}, {"axes": [1]}, {"axes": [1]}, {}]) == 1
    source = build("float[8, 3] x, int64[2] p", "h = Reshape(x, p) y = Squeeze(h)", p=[1, 24])
    assert count(source, [{}, {"p": [24, 1]}, {"p": [4, 6]}]) == 2


@pytest.mark.parametrize("defaults", [{}, {"p": [24]}])
def test_a_list_of_any_length_compiles_once_for_each_rank(count, defaults):
    source = build("float[8, 3] x, int64[k] p", "y = Reshape(x, p)", **defaults)
    shapes = [[4, 6], [2, 3, 4], [6, 4], [4, -1, 2], [-1, 2]]
    assert count(source, [{"p": shape} for shape in shapes]) == 2


def test_a_signal_may_be_real_or_complex(count, program):
    source = build("float[2, 8, parts] x", "y = DFT(x)")
    assert count(source, [{"parts": 1}, {"parts": 2}], program(source), tolerance=1e-4) == 0


def test_the_number_of_rotary_heads_may_be_symbolic(count, program):
    inputs = "float[1, 3, hidden] x, int64[1] at"
    tables = {"cosines": noise(8, 4), "sines": -noise(8, 4)}
    source = build(inputs, "y = ms.RotaryEmbedding(x, at, cosines, sines)", **tables)
    assert count(source, [{"hidden": h, "at": [2]} for h in (8, 24)], program(source)) == 0
