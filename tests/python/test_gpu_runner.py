# SPDX-License-Identifier: MIT
"""`make test-gpu` on machines that lack a tool or a kernel feature, and with tests that hang."""

import ctypes
import errno
import os
import re
import subprocess
import sys

import pytest

from helpers import BUILD, ROOT

SECCOMP_ALLOW, SECCOMP_ERRNO = 0x7FFF0000, 0x50000


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def start(tmp_path):
    """Starts a command whose build folder is a view of the real one, with totals of its own."""
    for name in ("bin", "tests"):
        (tmp_path / name).symlink_to(BUILD / name)
    own = {"BRAZE_BUILD": str(tmp_path), "PYTHON": sys.executable, "CUDA_HOME": str(tmp_path)}
    own["PATH"] = f"{tmp_path}:{os.environ['PATH']}"

    def start_command(*command, settings=(), **options):
        environment = os.environ | own | dict(settings)
        return subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, **options
        )

    return start_command


def run_sanitizers(start):
    on_stand_in = {"LD_LIBRARY_PATH": str(BUILD / "tests/stand-in")}
    process = start("tests/gpu/run", "sanitizers", settings=on_stand_in)
    return process.communicate()[0], process.returncode


def test_a_sanitizer_that_refuses_the_device_is_skipped(start, tmp_path):
    script(tmp_path / "compute-sanitizer", "echo '========= Error: Device not supported'; exit 1")
    printed, status = run_sanitizers(start)
    assert status == 0
    assert "SKIPPED compute-sanitizer: it does not support this device" in printed


def test_a_sanitizer_that_finds_a_fault_fails(start, tmp_path):
    script(tmp_path / "compute-sanitizer", 'echo "Invalid read, with $*"; exit 1')
    printed, status = run_sanitizers(start)
    assert (status, "0 passed, 6 failed" in printed) == (1, True)

    pattern = re.search(r"Invalid read.*regex=(\S+)", printed)[1]
    emit = start(BUILD / "bin/braze", "explain", "examples/softmax.bzg", "--emit=cuda")
    assert re.search(pattern, re.search(r"__global__.*\n(\w+)\(", emit.communicate()[0])[1])
    assert not re.search(pattern, "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_kernel__5x_cublas")


def remove_landlock():
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ALLOW))
    call = seccomp.seccomp_syscall_resolve_name(b"landlock_create_ruleset")
    assert not seccomp.seccomp_rule_add(rules, SECCOMP_ERRNO | errno.ENOSYS, call, 0)
    assert not seccomp.seccomp_load(rules)


def test_brazeds_tests_pass_or_skip_without_landlock_or_the_stand_in(start):
    programs = BUILD / "tests/brazed_test", BUILD / "tests/e2e/sandbox-test"
    command = sys.executable, "tests/run.py", *programs, "--python-tests"
    process = start(*command, settings={"BRAZE_TEST_GPU": "1"}, preexec_fn=remove_landlock)
    printed = process.communicate()[0]
    assert process.returncode == 0, printed
    assert "SKIPPED the sandbox needs Landlock" in printed
    assert "sandbox-test: 0 passed, 0 failed" in printed


def test_results_are_printed_as_they_come_and_a_hang_is_ended(start, tmp_path):
    program = script(tmp_path / "hangs", "echo '[       OK ] first'; exec sleep 600")
    options = "--progress", "--time-limit=1", "--python-tests"
    process = start(sys.executable, "tests/run.py", program, *options)
    lines = process.communicate()[0].splitlines()
    assert lines[0] == "  hangs [       OK ] first"
    assert (lines[-1], process.returncode) == ("1 passed, 1 failed, 0 skipped", 1)
