# SPDX-License-Identifier: MIT
"""Input past each limit of docs/limits.md is refused with 2 GiB and one second of the processor."""

import numpy as np
import onnx
import pytest

import braze
from helpers import BUILD, build, execute

VIEWS = "input x: float32[n]\n%wide: float32[n, n, n, n] = broadcast %x axes=[0]"


def text(*lines):
    return "\n".join(["braze-graph 1", *lines, ""]).encode()


def nested_blocks(depth):
    opening = [f"%v{i}: bool[] = region {{" for i in range(depth)]
    closing = [f"yield %v{i}\n}}" for i in range(depth, 0, -1)]
    return text(f"input v{depth}: bool[]", *opening, *closing, "output y = %v0")


def varint(number):
    low, high = number & 127, number >> 7
    return bytes([low | 128]) + varint(high) if high else bytes([low])


def field(number, contents):
    """protobuf's own writer is too slow for these, or refuses their depth."""
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def with_nodes(nodes, inputs="bool x", last="y = Not(x)"):
    model = build(inputs, last)
    graph = nodes + model.graph.SerializeToString()
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


def nested_branches(depth):
    node = field(1, b"x") + field(2, b"z") + field(4, b"If")
    nodes = b""
    for _ in range(depth):
        nodes = field(1, node + field(5, field(1, b"then_branch") + field(6, nodes)))
    return with_nodes(nodes)


def functions(levels, calls):
    """Each calls the one before `calls` times."""
    head = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    source = f"{head} f0 (a0) => (a1) {{ a1 = Neg(a0) }}"
    for level in range(1, levels):
        body = " ".join(f"a{i + 1} = local.f{level - 1}(a{i})" for i in range(calls))
        source += f" {head} f{level} (a0) => (a{calls}) {{ {body} }}"
    return build("float[2] x", f"y = local.f{levels - 1}(x)", functions=source).SerializeToString()


def with_attributes(count):
    model = build("float[2] x", "y = Neg(x)")
    model.graph.node[0].attribute.extend(onnx.helper.make_attribute("a", 1) for _ in range(count))
    return model.SerializeToString()


def with_name(length):
    model = build("float[2] x", "y = Neg(x)")
    model.graph.node[0].name = "n" * length
    return model.SerializeToString()


def with_rank(rank):
    return build("float[1] x", "y = Reshape(x, s)", s=np.ones(rank, np.int64)).SerializeToString()


def activations(count):
    """Each takes some 30 primitives."""
    node = field(4, b"Selu")
    nodes = (
        field(1, field(1, b"a%d" % i) + field(2, b"a%d" % (i + 1)) + node) for i in range(count)
    )
    return with_nodes(b"".join(nodes), "float[2] a0", f"y = Neg(a{count})")


def with_size(size):
    return text("input x: bool[n, a, b, c]", f"%y: int64[] = sizes [{size}]", "output y = %y")


PAST = {
    "blocks": (lambda: nested_blocks(65), "nested more than 64 deep"),
    "very many blocks": (lambda: nested_blocks(100_000), "nested more than 64 deep"),
    "subgraphs": (lambda: nested_branches(3000), "nested more than 64 deep"),
    "functions": (lambda: functions(65, 1), "nested more than 64 deep"),
    "expansion": (lambda: functions(40, 2), "expands to more than 262144 nodes"),
    "nodes": (lambda: with_nodes(field(1, field(4, b"Not")) * 2**18), "more than 262144 nodes"),
    "inputs": (lambda: with_nodes(field(11, b"") * 2**18), "more than 262144 initializers, inputs"),
    "operands": (lambda: with_nodes(field(1, field(1, b"") * 2**19)), "more than 262144 inputs"),
    "primitives": (lambda: text(*["%a: bool[] = not %b"] * (2**20 + 1)), "more than 1048576 nodes"),
    "attributes": (lambda: with_attributes(257), "more than 256 attributes"),
    "name": (lambda: with_name(2**16 + 1), "too long for a name"),
    "rank": (lambda: with_rank(13), "more than 12 axes"),
    "size": (lambda: text(f"input x: bool[0, {2**48 + 1}]"), "neither a size nor a name"),
    "input bytes": (lambda: text(f"input x: int16[{2**47}]"), "the limit is 256 TiB"),
    "bytes": (lambda: text(f"%y: int64[{2**23}, {2**22}] = iota axis=0"), "256 TiB"),
    "empty": (lambda: text(f"%y: int64[0, {2**40}, {2**40}] = iota axis=0"), "256 TiB"),
    "parentheses": (lambda: with_size("(" * 10**6), "nested too deeply"),
    "degree": (lambda: with_size("*".join("n" * 17)), "too complex"),
    "terms": (lambda: with_size("*".join(["(n + a + b + c)"] * 8)), "too complex"),
    "divisions": (lambda: with_size("floor_div(" * 40 + "n" + ", a)" * 40), "too complex"),
}


def capped(tmp_path, source, *arguments, seconds=1):
    (tmp_path / "model").write_bytes(source)
    limits = (f"--cpu={seconds}", f"--as={2 << 30}", "--core=0")
    command = (BUILD / "bin/braze", *arguments, tmp_path / "model", "--device=cpu", "--threads=1")
    return execute("prlimit", *limits, *command)


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit(limit, tmp_path):
    make, words = PAST[limit]
    done = capped(tmp_path, make(), "explain")
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


def test_too_many_primitives_from_few_nodes(tmp_path):
    done = capped(tmp_path, activations(50_000), "explain", seconds=10)
    assert (done.returncode, done.stdout) == (1, "")
    assert "takes more than 1048576 primitives" in done.stderr


@pytest.mark.parametrize(
    "source",
    [nested_blocks(64), functions(64, 1), with_attributes(256), with_name(2**16), with_rank(12)],
    ids=["blocks", "functions", "attributes", "name", "rank"],
)
def test_at_a_limit(source):
    assert braze.load(source).outputs


@pytest.mark.parametrize(
    ("last", "size", "words"),
    [
        ("%y: float32[] = reduce %wide combiner=add axes=[0, 1, 2, 3]", 2897, "256 TiB"),
        (
            "%y: float32[1, 1, 1, 1] = slice %wide starts=[0,0,0,0] steps=[1,1,1,1]",
            2**16,
            "256 TiB",
        ),
        ("%y: float32[n, n, n, n] = neg %wide", 200, "out of memory: 6400000000 bytes for y"),
    ],
    ids=["never stored", "hardly read", "more than there is"],
)
def test_a_run_that_is_too_large(last, size, words, tmp_path):
    done = capped(tmp_path, text(VIEWS, last, "output y = %y"), "bench", f"--dim=n={size}")
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    "body",
    [
        "r = Range(zero, many, one) y = Mul(r, r)",
        "y = Loop(many, , one) <body = b (int64 i, bool c, int64 a) => (d, e) { \
            d = Identity(c) e = Add(a, i) }>",
    ],
    ids=["folding", "unrolling"],
)
def test_what_is_too_large_to_do_now_is_left_for_the_run(body, tmp_path):
    model = build("", body, zero=0, one=1, many=2**40)
    done = capped(tmp_path, model.SerializeToString(), "explain", "--emit=graph")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("\n") < 100


def test_only_so_many_variants_are_kept(tmp_path, monkeypatch):
    """The latest variants are kept. They need no code again, so they leave the cache empty."""
    source = build("float[1, 1, 1, 1, 1] x, int64[k] axes", "y = ReduceSum<keepdims = 0>(x, axes)")
    model, x = braze.load(source.SerializeToString()), np.ones([1] * 5, np.float32)
    lists = [np.flatnonzero([mask >> i & 1 for i in range(5)]) for mask in range(1, 19)]
    for axes in lists:
        model.run({"x": x, "axes": axes})
    compiled = []
    for number, axes in enumerate(reversed(lists)):
        monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / str(number)))
        assert model.run({"x": x, "axes": axes})[0].shape == (1,) * (5 - len(axes))
        compiled.append((tmp_path / str(number)).exists())
    # The first variant stays too, for the others share its weights.
    assert compiled == [False] * 16 + [True, False]


def test_only_so_many_shapes_are_counted_and_specialised():
    model = braze.load(build("float[n] x", "y = Neg(x)").SerializeToString())
    for size in range(300):
        model.run({"x": np.ones(size, np.float32)})
    model.specialize()
    assert len(model.shapes()) == 256
    assert sum(shape["specialised"] for shape in model.shapes()) == 4
