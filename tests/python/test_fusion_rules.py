# SPDX-License-Identifier: MIT
"""The rules of docs/fusion.md that decide which nodes share a kernel."""

import numpy as np
import pytest

import braze
from graphs import after, chain, command, kernels, refusals, report, rotary, text
from tracing import to_onnx
from workloads import WORKLOADS

GPU = "cuda:sm_80"
LEVELS = ["none", "basic", "loop", "full"]
PAIR = text(chain("x", "y", 2) + "\noutput y = %y")
SPANNING = text("""
    %a on cpu = sin %x
    %b on cpu = cos %a
    %c on gpu = exp %b
    %d on gpu = tanh %c
    output y = %d""")


class TestDevices:
    def test_each_kind_has_a_switch_that_is_on_by_default(self):
        assert kernels(PAIR) == kernels(PAIR, device=GPU) == ["sin_sin"]
        assert kernels(PAIR, "cpu=off") == kernels(PAIR, "full,gpu=off", GPU) == ["sin", "sin"]
        assert kernels(PAIR, "gpu=off") == kernels(PAIR, "cpu=off,gpu=on", GPU) == ["sin_sin"]
        assert len(braze.load(PAIR, "cpu", fusion="cpu=off").explain()["kernels"]) == 2

    def test_the_other_device_still_fuses(self):
        assert kernels(SPANNING, "cpu=off", GPU) == ["sin", "cos", "exp_tanh"]
        assert kernels(SPANNING, "gpu=off", GPU) == ["sin_cos", "exp", "tanh"]

    def test_an_unplaced_value_fuses_and_goes_with_its_group(self):
        graph = text("%a = add %x, %x\n%b on cpu = mul %a, %x\n%c = exp %b\noutput y = %c")
        placed = [(k["name"], k["target"][:3]) for k in report(graph, device=GPU)["kernels"]]
        assert placed == [("add_mul", "cpu"), ("exp", "cud")]

    def test_switches_govern_onnx_models(self, encoder):
        graph = encoder.read_bytes()
        assert kernels(graph, "cpu=off") == kernels(graph, "none") != kernels(graph)

    @pytest.mark.parametrize(
        ("fusion", "matmuls"),
        [("full", 1), ("cpu=off", 1), ("gpu=off", 2), ("loop", 2), ("basic", 2), ("none", 2)],
    )
    def test_sibling_matmuls_merge_only_where_siblings_do(self, fusion, matmuls):
        body = """%a: float32[2, 2] = constant [1, 2, 3, 4]
            %b: float32[2, 2] = constant [5, 6, 7, 8]
            %q: float32[n, 2] = contract %x, %a
            %k: float32[n, 2] = contract %x, %b
            output q = %q
            output k = %k"""
        found = report(text(body, "float32[n, 2]"), fusion, GPU)["kernels"]
        assert sum("contract" in kernel["ops"] for kernel in found) == matmuls

    def test_an_unknown_kind_is_named(self):
        with pytest.raises(braze.ArgumentError, match="unknown kind of device tpu"):
            braze.load(PAIR, fusion="full,tpu=off")
        with pytest.raises(braze.ArgumentError, match=r"line 3: unknown kind of device npu"):
            braze.load(text("%y on npu = sin %x\noutput y = %y"))

    def test_a_transfer_separates_groups(self):
        stages = [(k["name"], k["stage"]) for k in report(SPANNING, device=GPU)["kernels"]]
        assert stages == [("sin_cos", 0), ("exp_tanh", 1)]
        graph = text("%a on gpu = sin %x\n%b = cos %a\noutput y = %b")
        assert refusals(graph) == ["they are on different devices"]

    def test_clean_up_happens_whatever_the_switches(self):
        graph = text(
            """
            input v: float32[4]
            %dead = exp %x
            %row: float32[3, 4] = broadcast %v axes=[1]
            %all = broadcast %row axes=[1, 2]
            %a = max %all, %all
            %b = concat %a axis=0
            %c = sub %x, %b
            %d = sub %x, %b
            %y = mul %c, %d
            output y = %y""",
            "float32[n, 3, 4]",
        )
        ops = [k["ops"] for k in report(graph, "cpu=off,gpu=off")["kernels"]]
        assert ops == [["broadcast", "sub"], ["mul"]]


class TestBasic:
    def test_only_these_operations_fuse(self):
        graph = text("""
            %a = add %x, %x
            %b = mul %a, %x
            %c = sub %b, %x
            %d: float32[1, n] = reshape %c
            %e: float32[1, n] = mul %d, %d
            %f: float32[1, n] = neg %e
            %g: float32[1, n] = add %f, %f
            output y = %g""")
        assert kernels(graph, "basic") == ["add_mul_sub_mul", "neg", "add"]

    def test_another_reshape_ends_a_group(self):
        graph = text(
            "%a = add %x, %x\n%b: float32[6] = reshape %a\n%c: float32[6] = mul %b, %b\n"
            "output y = %c",
            "float32[2, 3]",
        )
        assert kernels(graph, "basic") == ["add", "mul"]

    def test_the_second_round_fuses_the_casts_of_kernel_selection(self):
        graph = text("%a = add %x, %x\n%b = mul %a, %x\noutput y = %b", "float16[n]")
        assert kernels(graph, "basic") == ["cast_add_cast_cast_mul_cast"]

    def test_the_first_round_fuses_no_cast(self):
        graph = text("""
            input h: float16[n]
            %a = cast %h
            %b on cpu = add %a, %x
            output y = %b""")
        assert [k["target"][:3] for k in report(graph, "basic", GPU)["kernels"]] == ["cud", "cpu"]

    @pytest.mark.parametrize(
        ("half", "fusion", "device", "casts"),
        [
            ("float16", "full", GPU, 0),
            ("float16", "none", GPU, 9),
            ("float16", "gpu=off", GPU, 9),
            ("float16", "full", "cpu", 9),
            ("bfloat16", "full", GPU, 9),
            ("bfloat16", "full", "cuda:sm_90", 0),
            ("bfloat16", "full", "cuda:sm_120", 0),
        ],
    )
    def test_a_group_of_the_first_round_has_one_precision(self, half, fusion, device, casts):
        found = report(rotary(half), fusion, device)["kernels"]
        assert sum(kernel["ops"].count("cast") for kernel in found) == casts

    def test_such_a_group_has_casts_only_at_its_borders(self):
        lines = "%a = exp %x\n%b = add %a, %a\n%c = mul %b, %b\n%y = sin %c\noutput y = %y"
        assert kernels(text(lines, "float16[n]"), device=GPU) == [
            "cast_exp_cast_add_mul_cast_sin_cast"
        ]

    def test_the_first_round_passes_over_a_matrix_vector_product(self):
        lines = """input v: float32[8, 1]
            %p: float32[n, 1] = contract %x, %v
            %y: float32[n, 1] on cpu = add %p, %p
            output y = %y"""
        assert kernels(text(lines, "float32[n, 8]"), device=GPU) == ["mul_sum", "add"]

    def test_a_group_grows_back_from_the_outputs(self):
        graph = text(
            "%a = exp %x\n%b = add %a, %x\n%c = mul %b, %b\n%d = sub %c, %a\noutput y = %d"
        )
        assert kernels(graph, "basic") == ["exp", "add_mul_sub"]

    def test_no_path_leaves_a_group_and_comes_back(self):
        graph = text("%a = add %x, %x\n%b = exp %a\n%c = mul %a, %b\noutput y = %c")
        assert kernels(graph, "basic") == ["add", "exp", "mul"]

    def test_several_outputs_and_no_group_of_one(self):
        graph = text("%a = add %x, %x\n%b = mul %a, %x\n%c = exp %b\noutput a = %a\noutput c = %c")
        groups = [(k["name"], k["group"]) for k in report(graph, "basic")["kernels"]]
        assert groups == [("add_mul", True), ("exp", False)]

    def test_a_control_dependence_is_kept(self):
        graph = text(
            "%a = add %x, %x\n%b = exp %x after %a\n%c = mul %a, %x\noutput b = %b\noutput c = %c"
        )
        assert kernels(graph, "basic") == ["add", "exp", "mul"]

    def test_a_control_dependence_moves_to_the_groups_output(self):
        graph = text(
            "%a = add %x, %x\n%c = mul %a, %x\n%b = exp %x after %a\noutput b = %b\noutput c = %c",
            "float32[10]",
        )
        first, second = report(graph, "basic")["kernels"]
        assert (first["name"], first["bytes"], second["name"]) == ("add_mul", 80, "exp")

    def test_names_follow_the_operations_and_are_shortened(self):
        graph = text("%a = mul %x, %x\n%b = add %a, %x\n%c: int8[n] = cast %b\noutput y = %c")
        assert kernels(graph, "basic") == ["mul_add_cast"]
        assert "k0_mul_add_cast(" in command("explain", graph, "--emit", "cuda")
        (name,) = kernels(text(chain("x", "y", 40) + "\noutput y = %y"))
        assert name.endswith("sin_etc")
        assert len(name) < 64


def matvec(rows: int, rest: str, matrix: str = "%m = copy %x") -> bytes:
    return text(
        f"""
        input v: float32[8, 1]
        input b: float32[{rows}, 1]
        {matrix}
        %p: float32[{rows}, 1] = contract %m, %v
        {rest}""".replace("COLUMN", f"float32[{rows}, 1]"),
        f"float32[{rows}, 8]",
    )


class TestLoop:
    def test_index_maps_fuse_and_reductions_do_not(self):
        graph = text(
            """
            input at: int64[8]
            %zero: float32[] = constant [0]
            %a = abs %x
            %b = slice %a starts=[7] steps=[-1]
            %c: float32[16] = concat %b, %x axis=0
            %d: float32[17] = pad %c, %zero starts=[1]
            %e = gather %d, %at axes=[*]
            %f: int32[8] = bitcast %e
            %g: int32[] = reduce %f combiner=add axes=[0]
            %h: int32[] = neg %g
            output y = %h""",
            "float32[8]",
        )
        assert kernels(graph, "loop") == ["abs_concat_pad_gather_bitcast", "sum", "neg"]

    def test_a_matrix_vector_product_takes_its_addition_and_no_more(self):
        graph = matvec(5, "%s: COLUMN = add %p, %b\n%y: COLUMN = neg %s\noutput y = %y")
        kinds = [(k["name"], k["kind"]) for k in report(graph, "loop")["kernels"]]
        assert kinds == [("mul_sum_add", "output"), ("neg", "loop")]

    def test_but_not_if_it_has_another_user(self):
        graph = matvec(5, "%s: COLUMN = add %p, %b\noutput s = %s\noutput p = %p")
        assert kernels(graph, "loop") == ["mul_sum", "add"]

    @pytest.mark.parametrize(("op", "expected"), [("neg", ["neg_add"]), ("exp", ["exp", "add"])])
    def test_only_a_cheap_producer_is_read_many_times(self, op, expected):
        graph = text(f"""
            input w: float32[3, n]
            %a = {op} %x
            %b: float32[3, n] = broadcast %a axes=[1]
            %y: float32[3, n] = add %b, %w
            output y = %y""")
        assert kernels(graph, "loop") == expected

    @pytest.mark.parametrize(
        ("op", "expected"), [("neg", ["neg_sin", "neg_cos"]), ("exp", ["exp_sin", "cos"])]
    )
    def test_only_a_cheap_producer_is_duplicated(self, op, expected):
        graph = text(f"%a = {op} %x\n%b = sin %a\n%c = cos %a\noutput b = %b\noutput c = %c")
        assert kernels(graph, "loop") == expected

    def test_an_expensive_producer_is_not_split_between_groups_either(self):
        halves = "\n".join(
            f"%h{i}: float32[4] = slice %a starts=[{i}] steps=[1]\noutput h{i} = %h{i}"
            for i in (0, 4)
        )
        graph = text(f"%a = exp %x\n{halves}", "float32[8]")
        assert kernels(graph, "loop") == ["exp", "slice", "slice"]

    def test_a_producer_with_no_operands_stays_out(self):
        graph = text("%i = iota axis=0\n%y = add %i, %x\noutput y = %y", "int64[n]")
        assert kernels(graph, "loop") == ["iota", "add"]
        assert refusals(graph, "loop") == ["it has no operands"]

    @pytest.mark.parametrize(
        ("rows", "expected"), [(4095, ["neg_mul_sum"]), (4096, ["neg", "mul_sum"])]
    )
    def test_the_matrix_producer_fuses_under_16_kib(self, rows, expected):
        assert kernels(matvec(rows, "output y = %p", "%m = neg %x"), "loop") == expected

    def test_the_vector_producer_does_not(self):
        graph = matvec(5, "output y = %p", "%m = copy %x\n%u: float32[8, 1] = neg %v")
        assert kernels(graph.replace(b"%m, %v", b"%m, %u"), "loop") == ["neg", "mul_sum"]

    def test_each_decision_has_its_reason(self):
        graph = text(
            """
            %a = neg %x from "first"
            %b = abs %a from "second"
            %c: float32[] = reduce %b combiner=add axes=[0] from "third"
            output y = %c""",
            "float32[8]",
        )
        decisions = [tuple(d.values()) for d in report(graph, "loop")["decisions"]]
        assert decisions == [
            ("neg in first", "abs in second", True, "it saves a trip to memory"),
            ("abs in second", "reduce in third", False, "its reader is no loop"),
        ]
        shown = command("explain", graph, "--fusion", "loop")
        assert "its reader is no loop\n    abs in second into reduce in third\n" in shown


STATISTICS = """
    %low: float32[n] = reduce %x combiner=min axes=[1]
    %squares = mul %x, %x
    %power: float32[n] = reduce %squares combiner=add axes=[1]
    output low = %low
    output power = %power"""


class TestFull:
    def test_siblings_share_a_trip_to_memory(self):
        (kernel,) = report(text(STATISTICS, "float32[n, 100]"))["kernels"]
        assert kernel["bytes"] == "408*n"

    @pytest.mark.parametrize("device", ["cpu", GPU])
    @pytest.mark.parametrize("shape", ["n, 384", "4096, 384", "1000, 1001"])
    def test_siblings_over_a_whole_tensor_are_split_together(self, shape, device):
        extremes = "\n".join(
            f"%{op}: float32[] = reduce %x combiner={op} axes=[0, 1]\noutput {op} = %{op}"
            for op in ("min", "max")
        )
        names = kernels(text(extremes, f"float32[{shape}]"), device=device)
        assert [name.replace("pad_", "") for name in names] == ["amin_amax"] * 2

    def test_a_reduction_of_weights_stays_out_of_the_run(self):
        graph = f"""%w: float32[200, 100] = constant {list(range(20000))}
            %sums: float32[100] = reduce %w combiner=add axes=[0]
            %y = mul %x, %sums
            output y = %y"""
        assert kernels(text(graph, "float32[100]")) == ["sum", "mul"]

    def test_groups_that_read_different_inputs_are_no_siblings(self):
        graph = text("input w: float32[n]\n%a = sin %x\n%b = cos %w\noutput a = %a\noutput b = %b")
        assert kernels(graph) == ["sin", "cos"]

    def test_products_with_weights_merge_on_a_gpu(self):
        weights = "\n".join(
            f"%w{i}: float32[4, 4] = constant {list(range(i, i + 16))}\n"
            f"%y{i} = contract %x, %w{i}\noutput y{i} = %y{i}"
            for i in range(3)
        )
        names = kernels(text(weights, "float32[n, 4]"), device=GPU)
        assert sum("contract" in name for name in names) == 1

    @pytest.mark.parametrize(("copies", "count"), [(2, 1), (4000, 2)])
    def test_costs_and_not_thresholds_decide_what_is_computed_again(self, copies, count):
        graph = text(
            f"""
            input w: float32[100, {copies}]
            %a = exp %x
            %b: float32[100, {copies}] = broadcast %a axes=[0]
            %c: float32[{copies}, 100] = transpose %b axes=[1, 0]
            %d: float32[{copies}, 100] = neg %c
            output y = %d""",
            "float32[100]",
        )
        assert len(kernels(graph)) == count

    def test_hot_shapes_get_kernels_of_their_own(self):
        graph = text('%p = profile %x from "seen"\n%y = neg %p\noutput y = %y')
        model = braze.load(graph)
        runs = {1: 1, 2: 5, 3: 4, 4: 3, 5: 2}
        for size, count in runs.items():
            for _ in range(count):
                model.run({"x": np.ones(size, np.float32)})
        model.specialize()
        seen = [s for s in model.shapes() if s["name"] == "seen"]
        assert {s["shape"][0]: s["runs"] for s in seen} == runs
        assert [s["shape"][0] for s in seen if s["specialised"]] == [2, 3, 4, 5]
        for size in range(8):
            x = np.arange(size, dtype=np.float32)
            np.testing.assert_array_equal(model.run({"x": x})[0], -x)
        served = {s["shape"][0] for s in model.shapes() if s["specialised_runs"] == 1}
        assert served == {2, 3, 4, 5}


def test_each_level_has_fewer_kernels_than_the_last():
    models = [to_onnx(build()) for build in WORKLOADS.values()]
    totals = [sum(len(kernels(model, level)) for model in models) for level in LEVELS]
    assert totals == sorted(set(totals), reverse=True)


def test_the_picture_has_an_arrow_for_each_trip_to_memory():
    graph = text('%a = sin %x from "a \\"b\\""\n%b = cos %a\n%c = add %a, %b\noutput y = %c')
    picture = command("explain", graph, "--dot", "--fusion", "none")
    assert [line.strip() for line in picture.splitlines() if "->" in line] == [
        "k0 -> k1;",
        "k0 -> k2;",
        "k1 -> k2;",
        "i0 -> k0;",
        "k2 -> o0;",
    ]
    assert 'k0 [label="sin (loop)\\na \\"b\\"\\lfloat32[' in picture


def test_the_table_works_out_named_sizes():
    shown = command("explain", text(STATISTICS, "float32[n, 100]"), "--dim", "n=10")
    assert shown.splitlines()[-1].split()[1:5] == ["row", "float32[10]", "4080", "3000"]


def test_opt_prints_a_graph_that_loads():
    printed = after("all", PAIR).encode()
    assert kernels(printed) == ["sin_sin"]
