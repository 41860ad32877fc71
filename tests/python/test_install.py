# SPDX-License-Identifier: MIT
"""`make install`, and what a user builds and reads from the prefix. See also tests/packaging."""

import re
import shlex
import subprocess

import kubernetes_validate
import numpy as np
import pytest
import yaml

import braze
from helpers import BUILD, ROOT, cli, embed_from_c, execute, output_of, reference, tokens

EXAMPLE = ROOT / "examples/embed.c"


def make(*arguments):
    output_of(execute("env", "MAKEFLAGS=", "make", "-sC", ROOT, f"BUILD={BUILD}", *arguments))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def flags(prefix, package):
    setting = f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig"
    return shlex.split(
        output_of(execute("env", setting, "pkg-config", "--cflags", "--libs", package))
    )


def assert_embeds(program, model, onnx_file):
    feeds = tokens(2, 9)
    np.testing.assert_allclose(
        embed_from_c(program, model, feeds), reference(onnx_file, feeds), atol=1e-4
    )


def test_a_program_built_with_pkg_config_runs_minilm(prefix, minilm, tmp_path):
    output_of(execute("cc", EXAMPLE, *flags(prefix, "braze"), "-o", tmp_path / "embed"))
    assert_embeds(tmp_path / "embed", minilm, minilm)


def test_the_runtime_alone_runs_its_program(prefix, minilm, tmp_path):
    output_of(execute(prefix / "bin/braze", "compile", minilm, "-o", tmp_path / "minilm.bzp"))
    output_of(execute("cc", EXAMPLE, *flags(prefix, "braze-rt"), "-o", tmp_path / "embed"))
    assert_embeds(tmp_path / "embed", tmp_path / "minilm.bzp", minilm)
    assert "LLVM" not in output_of(execute("ldd", tmp_path / "embed"))
    assert (prefix / "lib/libbraze-rt.so").stat().st_size < 1_000_000


def test_cmake_finds_it(prefix, encoder, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(embed C)
        find_package(braze {braze.__version__} REQUIRED)
        add_executable(embed {EXAMPLE})
        target_link_libraries(embed braze::braze)""")
    output_of(execute("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"))
    output_of(execute("env", "MAKEFLAGS=", "cmake", "--build", tmp_path))
    assert_embeds(tmp_path / "embed", encoder, encoder)


def test_staging_and_uninstalling(tmp_path):
    settings = (f"DESTDIR={tmp_path}", "PREFIX=/opt/x")
    make("install", "install-driver", *settings)
    assert "prefix=/opt/x\n" in (tmp_path / "opt/x/lib/pkgconfig/braze.pc").read_text()
    make("uninstall", *settings)
    assert (tmp_path / f"usr/src/braze-{braze.__version__}/dkms.conf").exists()
    make("uninstall-driver", *settings)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir() or "braze" in path.name] == []


@pytest.mark.parametrize(("program", "page"), [("braze", "braze.1"), ("brazed", "brazed.8")])
def test_the_manual_has_every_option_and_command(program, page):
    usage = output_of(execute(BUILD / "bin" / program, "--help"))
    manual = (ROOT / "packaging/man" / page).read_text().replace("\\-", "-")
    words = re.findall(r"--[\w-]+|(?<=^  )[a-z]+", usage, re.M)
    assert len(words) >= 4
    assert [word for word in words if not re.search(rf'[ "]{word}\b', manual)] == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("braze ex", ["explain"]),
        ("braze run m --no-f", ["--no-fallback"]),
        ("braze run m --fusion l", ["loop"]),
        ("braze run m --device=cpu:ne", ["neonbf16", "neoni8mm", "neondot", "neon"]),
        ("braze compile m --target cu", ["cuda"]),
        ("braze run m", []),
    ],
)
def test_completion(prefix, line, offered):
    script = f"""
        source {prefix}/share/bash-completion/completions/braze
        COMP_LINE='{line}' COMP_POINT={len(line)} COMP_CWORD={line.count(" ")}
        _braze {prefix}/bin/braze && echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_the_debian_packages_have_this_version():
    version = output_of(cli("--version")).split()[1]
    assert (ROOT / "packaging/debian/changelog").read_text().startswith(f"braze ({version}) ")


def test_the_clients_manifest_fits_the_schema_of_kubernetes():
    manifest = yaml.safe_load((ROOT / "packaging/kubernetes/client.yaml").read_text())
    kubernetes_validate.validate(manifest, "1.32", strict=True)
    manifest["spec"]["template"]["spec"]["containers"][0]["imag"] = "misspelt"
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, "1.32", strict=True)
