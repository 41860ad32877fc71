# SPDX-License-Identifier: MIT
"""Each mistake gives one clear message, the same from Python and the CLI, and no output."""

import re

import numpy as np
import pytest

import braze
from helpers import POSITIONS, VOCABULARY, cli, cli_run, identity, onnx_model, tokens

GOOD = tokens(2, 7)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 90387606\n"
UNSUPPORTED = onnx_model("""
    g (float[2, 2] x) => (float[2] y) { a = Frobnicate(x) b = Relu(a) y = Transmogrify(b) }""")


def expect_failure(model, feeds, folder, error, pattern):
    with pytest.raises(error, match=pattern) as caught:
        braze.load(model).run(feeds)
    done = cli_run(model, feeds, folder)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"braze: {caught.value}\n")
    assert not (folder / "out").exists()


def test_a_missing_file(tmp_path):
    pattern = "cannot read .*absent.onnx: No such file"
    expect_failure(tmp_path / "absent.onnx", GOOD, tmp_path, braze.FileError, pattern)


def test_a_folder(tmp_path):
    expect_failure(tmp_path, GOOD, tmp_path, braze.FileError, "it is a folder")


@pytest.mark.parametrize(
    ("contents", "error", "pattern"),
    [
        (b"", braze.ModelError, "empty"),
        (b"<!DOCTYPE html><html>Not found</html>", braze.ModelError, "not an ONNX model"),
        (LFS_POINTER, braze.ModelError, "Git LFS pointer; run git lfs pull"),
        (b"braze-graph 1\ninput x float32\n", braze.ModelError, "line 2"),
        (UNSUPPORTED.SerializeToString(), braze.UnsupportedError, "Frobnicate.*Transmogrify"),
    ],
    ids=["empty", "html", "lfs", "text", "operators"],
)
def test_a_bad_model(tmp_path, contents, error, pattern):
    (tmp_path / "bad.onnx").write_bytes(contents)
    expect_failure(tmp_path / "bad.onnx", GOOD, tmp_path, error, f"bad.onnx: .*{pattern}")


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
@pytest.mark.parametrize("kind", ["onnx", "bzp"])
def test_a_truncated_file(encoder, tmp_path, kind, share):
    braze.load(encoder).save(tmp_path / "whole.bzp")
    whole = (encoder if kind == "onnx" else tmp_path / "whole.bzp").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: int(len(whole) * share)])
    expect_failure(tmp_path / "cut", GOOD, tmp_path, braze.ModelError, "cut: .*truncated")


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        (
            GOOD | {"ids": GOOD["input_ids"]},
            "the model has no input called ids; it takes input_ids, attention_mask, token_type_ids",
        ),
        ({"input_ids": GOOD["input_ids"]}, "attention_mask: this input is missing"),
        (
            GOOD | {"input_ids": np.ones(7, np.int64)},
            "input_ids: expected shape [batch, seq], got [7]",
        ),
        (
            GOOD | {"attention_mask": np.ones((2, 5), np.int64)},
            "seq is 7 in input_ids but 5 in attention_mask",
        ),
        (
            tokens(1, 600),
            "seq is 600, but node placed, which reads the table position_table, "
            f"needs at most {POSITIONS}",
        ),
    ],
    ids=["name", "missing", "rank", "unequal", "too long"],
)
def test_a_wrong_input(encoder, tmp_path, feeds, message):
    expect_failure(encoder, feeds, tmp_path, braze.ArgumentError, f"^{re.escape(message)}$")


def test_only_the_cli_converts_a_type(encoder):
    with pytest.raises(braze.ArgumentError, match=r"^input_ids: expected int64, got int32$"):
        braze.load(encoder).run(GOOD | {"input_ids": np.ones((2, 7), np.int32)})


@pytest.mark.parametrize("token", [VOCABULARY, -VOCABULARY - 1, 2**32, -(2**63)])
def test_a_token_out_of_range(encoder, tmp_path, token):
    feeds = tokens(200, 16)
    feeds["input_ids"][70, 3] = token
    feeds["input_ids"][100:] = 123456
    message = f"node words: index {token} is out of range [{-VOCABULARY}, {VOCABULARY - 1}]"
    expect_failure(encoder, feeds, tmp_path, braze.BadIndexError, f"^{re.escape(message)}$")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--device=cuda:sm_70", "use cuda, cuda:N, or cuda:sm_NN from sm_80 on"),
        ("--device=cpu:sse9", "unknown device cpu:sse9; use auto, cpu,"),
        ("--fusion=most", "unknown fusion level most"),
        ("--dim=length=7", "no input has a size called length"),
        ("--dim=seq=8", "seq is 8 in --dim but 7 in input_ids"),
        ("--input=extra=absent.npy", "cannot read absent.npy"),
        (f"--input=extra={__file__}", "test_errors.py: this is not a .npy file"),
    ],
)
def test_a_wrong_option(encoder, tmp_path, option, words):
    done = cli_run(encoder, GOOD, tmp_path, option)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_program_can_be_refused_whatever_its_name(encoder, tmp_path):
    braze.load(encoder, programs=False).save(tmp_path / "a.onnx")
    for source in (tmp_path / "a.onnx", (tmp_path / "a.onnx").read_bytes()):
        with pytest.raises(braze.ModelError, match="holds machine code"):
            braze.load(source, programs=False)
    assert (
        "holds machine code" in cli_run(tmp_path / "a.onnx", GOOD, tmp_path, "--no-programs").stderr
    )
    assert not (tmp_path / "out").exists()


def test_a_failed_compile_leaves_the_old_file(encoder, tmp_path):
    (tmp_path / "a.bzp").write_text("old")
    assert cli("compile", encoder, "-o", tmp_path / "a.bzp", "--target=cuda:0").returncode == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_text_graph_as_editors_save_it():
    text = identity("float32", "2").decode()
    for saved in (text, text.replace("\n", "\r\n"), "# é\n" + text):
        model = braze.load(saved.encode("utf-8-sig"))
        assert model.run({"x": np.float32([1, 2])})[0].tolist() == [1, 2]
    with pytest.raises(braze.ModelError, match="UTF-16 text; save a text graph as UTF-8"):
        braze.load(text.encode("utf-16"))
