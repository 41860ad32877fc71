# SPDX-License-Identifier: MIT
"""A model's names stay text, wherever they go."""

import json
import re
import unicodedata

import numpy as np
import pytest

import braze
from helpers import BUILD, build, cli, cli_run, execute, identity, output_of

# Each has a marker, and would break out of something.
NAMES = [
    '*/ MARK"); } /* \\',
    "MARK??/",
    "../../MARK/%n%s%s",
    '"]; MARK -> k0 [label="\\N &lt; <b>',
    "-MARK $(id) `id` '; \\u0000 {0}",
    "MARK é 图 🔥",
]

UNPRINTABLE = {
    "escape": b"\x1b[2J",
    "newline": b"\nfake",
    "delete": b"\x7f",
    "C1": "\x9b".encode(),
    "lone byte": b"\x9b",
    "overlong": b"\xc0\xaf",
    "surrogate": b"\xed\xa0\x80",
    "override": "\u202e".encode(),
    "line separator": "\u2028".encode(),
}


def named(name):
    """The name is that of both ports, both nodes, a constant and a size."""
    model = build("int64[n] i", "g = Gather(w, i) y = Softmax(g)", w=np.float32([1, 2, 3]))
    graph = model.graph
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    graph.input[0].name = graph.node[0].input[1] = name + "i"
    graph.initializer[0].name = graph.node[0].input[0] = name + "w"
    graph.output[0].name = graph.node[1].output[0] = graph.node[0].name = graph.node[1].name = name
    return model.SerializeToString()


def is_plain(printed):
    return all(c == "\n" or (unicodedata.category(c)[0] != "C" and c != "\u2028") for c in printed)


@pytest.fixture(params=NAMES, ids=["comment", "trigraph", "path", "dot", "shell", "unicode"])
def name(request):
    return request.param


@pytest.fixture
def path(name, tmp_path):
    (tmp_path / "a.onnx").write_bytes(named(name))
    return tmp_path / "a.onnx"


def test_generated_code_holds_no_name(name):
    ours, plain = (braze.load(named(word), "cpu") for word in (name, "plain"))
    for stage in ("cuda", "llvm", "asm"):
        assert ours.emit(stage) == plain.emit(stage)


def test_json_and_python_give_it_back(name, path):
    report = json.loads(output_of(cli("explain", path, "--json")))
    assert {node for kernel in report["kernels"] for node in kernel["nodes"]} == {name}
    model = braze.load(path)
    assert model.outputs[0][:3] == (name, "float32", (name,))
    with pytest.raises(braze.BadIndexError, match=f"^node {re.escape(name)}: index 7"):
        model.run({name + "i": np.int64([7])})
    assert [shape["name"] for shape in model.shapes()] == [name + "i"]
    options = ("--json", "--profile", "--seconds=0.001", f"--dim={name}=2")
    timings = json.loads(output_of(cli("bench", path, *options)))
    assert json.dumps(name) in json.dumps(timings)


def test_a_trace_gives_it_back(name, path, tmp_path):
    output_of(cli("bench", path, "--seconds=1e-5", f"--dim={name}=2", "--trace", tmp_path / "t"))
    events = json.loads((tmp_path / "t").read_text())["traceEvents"]
    assert {node for event in events for node in event.get("args", {}).get("nodes", ())} == {name}


def test_a_stored_graph_gives_it_back(name, path, tmp_path):
    braze.load(path).save(tmp_path / "a.bzp")
    for again in (output_of(cli("opt", path)).encode(), tmp_path / "a.bzp"):
        assert braze.load(again, fusion="none").outputs == braze.load(path).outputs
    assert braze.load(path).outputs[0].name == name


def test_dot_has_it_only_in_labels(name, path):
    string = r'"((?:[^"\\]|\\.)*)"'
    printed = output_of(cli("explain", path, "--dot"))
    assert "MARK" not in re.sub(string, "", printed)
    escapes = {"\\\\": "\\", '\\"': '"', "\\l": "\n", "\\n": "\n", "&amp;": "&"}
    label = re.sub(r"\\.|&\w+;", lambda match: escapes[match[0]], re.findall(string, printed)[0])
    assert name in label.splitlines()


def test_files_stay_in_their_folder(name, path, tmp_path):
    np.savez(tmp_path / "in.npz", **{name + "i": np.int64([1])})
    folder = tmp_path / "x/y/out"
    output_of(cli("run", path, "--input", tmp_path / "in.npz", "--output-dir", folder))
    [written] = tmp_path.rglob("*.npy")
    assert written.parent == folder
    assert written.name[0] not in ".-"


def test_the_perf_map_holds_no_name(name, path, monkeypatch):
    monkeypatch.setenv("BRAZE_PERF_MAP", "1")
    script = '"$0" "$@" >/dev/null & wait $! && cat /tmp/perf-$!.map && rm /tmp/perf-$!.map'
    options = ("--seconds=0.001", f"--dim={name}=2", "--device=cpu")
    lines = output_of(execute("sh", "-c", script, BUILD / "bin/braze", "bench", path, *options))
    assert re.fullmatch(r"([0-9a-f]+ [0-9a-f]+ [a-z0-9_]+\n)+", lines)


@pytest.mark.parametrize("bad", UNPRINTABLE.values(), ids=UNPRINTABLE)
def test_what_is_not_printable_is_refused(bad):
    spelt = "".join(f"\\x{byte:02x}" for byte in bad)
    onnx = named("@" * len(bad)).replace(b"@" * len(bad), bad)
    for source in (onnx, identity("int8", "", spelt), identity("int8", f'"{spelt}"')):
        with pytest.raises(braze.ModelError, match="not printable UTF-8") as caught:
            braze.load(source)
        assert is_plain(str(caught.value))


@pytest.mark.parametrize("bad", UNPRINTABLE.values(), ids=UNPRINTABLE)
def test_paths_and_other_files_cannot_reach_the_terminal(bad, tmp_path):
    word = bad.decode(errors="surrogateescape")
    with pytest.raises(braze.FileError, match=rf"\\x{bad[0]:02x}"):
        braze.load(tmp_path / word)

    (tmp_path / "a").write_bytes(identity("int8", ""))
    header = b"{'descr': '" + bad + b"'}"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
    failed = cli_run(tmp_path / "a", {}, tmp_path, "--input", tmp_path / "x.npy")
    (tmp_path / word).mkdir()
    done = cli_run(tmp_path / "a", {"x": np.int8(1)}, tmp_path / word)
    for printed in (failed.stderr, output_of(done)):
        assert f"\\x{bad[0]:02x}" in printed
        assert is_plain(printed)
        assert printed.count("\n") == 1
