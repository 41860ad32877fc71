# SPDX-License-Identifier: MIT
"""The rules of docs/fusion.md about the size of blocks, and about mutation."""

import resource
import subprocess

import numpy as np
import pytest

import braze
from graphs import after, chain, kernels, report, text
from helpers import BUILD, cli, cli_run, output_of
from scaling import SHAPES

PADDING = "\n".join(
    f"%c{i}: int8[] = constant [{i}]\n%p{i}: int8[] = profile %c{i}" for i in range(40)
)


def loop(body: str, trips: int = 3) -> bytes:
    return text(f"""
        input c: bool[]
        %trips: int64[] = constant [{trips}]
        %yes: bool[] = constant [true]
        %y = loop %trips, %yes, %x {{ %i: int64[], %a: float32[n]
            {body}
            yield %yes, %b
        }}
        output y = %y""")


def branch(name: str, body: str, result: str) -> str:
    return f"%{name} = if %c {{\n{body}\nyield %{result}\n}} else {{\nyield %x\n}}"


class TestSize:
    @pytest.mark.parametrize(("nodes", "unrolled"), [(32, True), (33, False)])
    @pytest.mark.parametrize("padding", ["", PADDING], ids=["bare", "padded"])
    def test_only_executed_nodes_count_for_unrolling(self, nodes, unrolled, padding):
        graph = loop(padding + "\n" + chain("a", "b", nodes))
        assert ("loop" not in after("unroll_loops", graph)) == unrolled

    @pytest.mark.parametrize(("nodes", "unrolled"), [(31, True), (32, False)])
    def test_nested_blocks_count(self, nodes, unrolled):
        graph = loop(branch("b", chain("a", "t", nodes), "t"))
        assert ("loop" not in after("unroll_loops", graph)) == unrolled

    def test_fusion_runs_across_trips(self):
        assert kernels(loop("%b = sin %a")) == ["sin_sin_sin"]
        assert "_".join(["sin"] * 8) in kernels(loop("%b = sin %a", 100))

    @pytest.mark.parametrize(("nodes", "outlined"), [(5, False), (6, True)])
    def test_profiles_and_constants_change_no_region_and_no_kernel(self, nodes, outlined):
        bare = text(chain("x", "a", 2) + "\n" + chain("a", "y", nodes - 2) + "\noutput y = %y")
        padded = (
            bare.replace(
                b"%y_0: float32[n] = sin %a",
                b"""%p: float32[n] = profile %a
            %y_0: float32[n] = sin %p""",
            )
            + PADDING.encode()
        )
        for graph in bare, padded:
            assert ("region" in after("detach_profiles,outline_differentiable", graph)) == outlined
        assert kernels(padded) == kernels(bare)

    def test_a_gradient_is_fused_like_any_graph(self):
        gradient = braze.grad(braze.load(text(chain("x", "y", 8) + "\noutput y = %y")), "x")
        assert len(gradient.explain()["kernels"]) == 1

    def test_a_profile_node_records_shapes_inside_a_loop(self):
        model = braze.load(loop('%b = profile %a from "carried"\n' + chain("a", "t", 40), 5))
        model.run({"x": np.ones(7, np.float32), "c": np.array(True)})
        seen = [(s["shape"], s["runs"]) for s in model.shapes() if s["name"] == "carried"]
        assert sum(runs for _, runs in seen) == 5
        assert {tuple(shape) for shape, _ in seen} == {(7,)}


def regions(lines: str, *options: str) -> list[list[str]]:
    """The operations of each outermost region, in a graph whose input `sink` is written to."""
    graph = text(f"input c: bool[]\ninput sink: float32[n]\n{lines}")
    found, depth = [], None
    for line in after("outline_functional", graph, *options).splitlines():
        indent = len(line) - len(line.lstrip())
        if depth is not None and indent <= depth:
            depth = None
        if depth is None and "= region" in line:
            found.append([])
            depth = indent
        elif depth is not None and " = " in line and "= region" not in line:
            found[-1].append(line.split(" = ")[1].split()[0])
    return found


ANY_SIZE = ("--fusion", "region=1")


class TestFunctional:
    def test_a_value_that_is_written_through_a_view_is_not_functional(self):
        lines = """
            %a = sin %x
            %b = cos %x
            %view = reshape %a
            %w = write %view, %b
            %v = write %sink, %b"""
        assert regions(lines, *ANY_SIZE) == [["cos"]]

    def test_nor_is_one_that_escapes_through_a_view(self):
        lines = "%a = sin %x\n%b = cos %a\n%view = reshape %b\noutput y = %view"
        assert regions(lines, *ANY_SIZE) == [["sin"]]

    def test_nor_is_a_reader_of_written_memory(self):
        lines = "%a = sin %sink\n%b = cos %a\n%w = write %sink, %b"
        assert regions(lines, *ANY_SIZE) == [["cos"]]

    def test_nor_is_a_loop_whose_argument_is_written(self):
        lines = """
            %trips: int64[] = constant [3]
            %y = loop %trips, %c, %x { %i: int64[], %a: float32[n]
                %b = sin %x
                %w = write %a, %b
                yield %c, %a
            }
            %v = write %sink, %y"""
        assert regions(lines, *ANY_SIZE) == [["sin"]]

    def test_a_node_moves_past_a_write_but_not_past_its_reader(self):
        lines = """
            %a = sin %x
            %w = write %sink, %a
            %b = cos %x
            %v = write %sink, %x
            %d = add %a, %b
            %u = write %sink, %d"""
        assert regions(lines, *ANY_SIZE) == [["sin"], ["cos", "add"]]

    def test_a_functional_node_takes_its_blocks_along(self):
        lines = branch("b", "%t = sin %x", "t") + "\n%d = cos %b\n%w = write %sink, %d"
        assert regions(lines, *ANY_SIZE) == [["if", "sin", "cos"]]

    def test_the_blocks_of_other_nodes_are_searched(self):
        body = chain("x", "t", 6) + "\n%w = write %sink, %t"
        assert regions(branch("b", body, "x")) == [["sin"] * 6]

    @pytest.mark.parametrize("nested", [False, True])
    def test_a_later_round_merges_what_simplifying_brought_together(self, nested):
        lines = """
            %yes: bool[] = constant [true]
            %a = sin %x
            %between = add %a, %sink
            %all: bool[n] = broadcast %yes axes=[]
            %b = select %all, %a, %between
            %d = cos %b
            %w = write %sink, %d"""
        assert regions(branch("r", lines, "x") if nested else lines, *ANY_SIZE) == [["sin", "cos"]]

    @pytest.mark.parametrize(
        ("nodes", "options", "count"),
        [
            (5, (), 0),
            (6, (), 1),
            (6, ("--fusion", "region=7"), 0),
            (2, ("--fusion", "region=2"), 1),
        ],
    )
    def test_a_small_region_is_inlined_again(self, nodes, options, count):
        assert len(regions(chain("x", "t", nodes) + "\n%w = write %sink, %t", *options)) == count

    def test_constants_are_copied_in_and_pooled(self):
        lines = """
            %two = constant [2]
            %again = constant [2]
            %a = add %x, %two
            %b = mul %a, %again
            %w = write %x2, %b
            %y = sub %b, %again
            output y = %y"""
        graph = text("input x2: float32[]\n" + lines, "float32[]")
        outlined = after("outline_functional", graph, *ANY_SIZE)
        assert (outlined.count("\n  %2: float32[] = constant"), outlined.count("constant")) == (
            1,
            2,
        )
        inlined = after("outline_functional,inline_regions,pool_constants,dce", graph, *ANY_SIZE)
        assert inlined.count("constant") == 1

    def test_twins_that_are_written_stay_apart(self):
        graph = text("""
            %a = exp %x
            %b = exp %x
            %w = write %a, %x
            output a = %a
            output b = %b""")
        x = np.arange(3, dtype=np.float32)
        a, b = braze.load(graph).run({"x": x})
        np.testing.assert_array_equal(a, x)
        np.testing.assert_allclose(b, np.exp(x), rtol=1e-6)

    def test_a_pass_that_cannot_see_writes_is_refused(self, tmp_path):
        (tmp_path / "g").write_bytes(text("%a = exp %x\n%w = write %x, %a"))
        assert "run purify_writes before it" in cli("opt", tmp_path / "g", "--passes", "cse").stderr

    def test_regions_change_no_kernel_around_a_write(self):
        lines = f"""{chain("x", "a", 6)}
            {chain("x", "twin", 6)}
            %b = add %a, %twin
            %w = write %sink, %b
            %y = cos %sink
            output y = %y"""
        assert regions(lines) == [["sin"] * 6 + ["add"]]
        graph = text(f"input sink: float32[n]\n{lines}")
        assert kernels(graph) == kernels(after("purify_writes", graph).encode())

    def test_a_private_write_leaves_no_kernel_of_its_own(self):
        graph = text("%a = exp %x\n%b = sin %a\n%w = write %a, %b\n%y = cos %a\noutput y = %y")
        assert kernels(graph) == ["exp_sin_cos"]


MOMENTUM = text("""
    input speed: float32[n]
    input g: float32[n]
    %faster = add %speed, %g
    %w = write %speed, %faster
    %moved = sub %x, %speed
    %v = write %x, %moved""")

APPEND = text(
    """
    input at: int8[t]
    input row: float32[1, 4]
    %place: float32[1, 4] = slice %x starts=[t, 0] steps=[1, 1]
    %new: float32[1, 4] = neg %row
    %w: float32[1, 4] = write %place, %new""",
    "float32[n, 4]",
)


class TestInPlace:
    def test_an_optimiser_step_is_one_kernel_with_no_copy(self):
        (kernel,) = report(MOMENTUM)["kernels"]
        assert kernel["bytes"] == "20*n"
        x, speed, g = np.arange(30, dtype=np.float32).reshape(3, 10)
        expected = x - (speed + g), speed + g
        assert braze.load(MOMENTUM).run({"x": x, "speed": speed, "g": g}) == []
        np.testing.assert_array_equal((x, speed), expected)

    def test_an_append_touches_only_its_row(self):
        (kernel,) = report(APPEND)["kernels"]
        assert kernel["bytes"] == 32
        cache, row = np.zeros((5, 4), np.float32), np.ones((1, 4), np.float32)
        braze.load(APPEND).run({"x": cache, "at": np.zeros(3, np.int8), "row": row})
        assert cache[:, 0].tolist() == [0, 0, 0, -1, 0]

    def test_a_write_that_would_race_its_reads_goes_through_a_copy(self):
        graph = text("%back = slice %x starts=[n - 1] steps=[-1]\n%w = write %x, %back")
        x = np.arange(10001, dtype=np.float32)
        braze.load(graph).run({"x": x})
        np.testing.assert_array_equal(x, np.arange(10001)[::-1])

    def test_the_cli_saves_what_was_written_and_keeps_the_files(self, tmp_path):
        (tmp_path / "graph").write_bytes(MOMENTUM)
        ones = np.ones(3, np.float32)
        output_of(cli_run(tmp_path / "graph", {"x": ones, "speed": ones, "g": ones}, tmp_path))
        saved = {path.stem: np.load(path)[0] for path in tmp_path.glob("**/*.npy")}
        assert saved == {"0": 1, "1": 1, "2": 1, "x": -1, "speed": 2}

    def test_ports_say_which_inputs_are_written(self):
        assert [port.written for port in braze.load(MOMENTUM).inputs] == [True, True, False]

    def test_what_cannot_be_written_is_refused_and_left_alone(self):
        model, whole = braze.load(MOMENTUM), np.ones(12, np.float32)
        with pytest.raises(
            ValueError, match="x: the model writes to it, and it shares memory with g"
        ):
            model.run({"x": whole[:4], "speed": whole[8:], "g": whole[3:7]})
        for x in whole[:8:2], np.broadcast_to(whole[:4], 4):
            with pytest.raises(ValueError, match=r"x: .* dense, writable"):
                model.run({"x": x, "speed": whole[8:], "g": np.ones(4, np.float32)})
        assert (whole == 1).all()

    @pytest.mark.parametrize(
        ("target", "cause"),
        [("%t = constant [1, 2]", "a constant"), ("%t = broadcast %s axes=[]", "a broadcast")],
    )
    def test_targets_with_no_memory_to_write(self, target, cause):
        graph = text(
            f'input s: float32[]\n{target}\n%w = write %t, %x from "w"\noutput y = %w', "float32[2]"
        )
        with pytest.raises(braze.ModelError, match=f"w: .*{cause}"):
            braze.load(graph)


def small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_graph_needs_no_deep_stack(shape, tmp_path):
    (tmp_path / "graph").write_text(SHAPES[shape](20000))
    done = subprocess.run(
        [BUILD / "bin/braze", "opt", tmp_path / "graph", "--passes", "all"],
        capture_output=True,
        preexec_fn=small_stack,
        check=True,
    )
    assert done.stdout.count(b"\n") > 10000
