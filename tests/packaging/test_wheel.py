# SPDX-License-Identifier: MIT
"""The wheel, and pip's build from git, each in a fresh environment outside the checkout."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from helpers import BUILD, ROOT, reference, tokens
from provider_example import as_matrices, session_from_c

FEEDS = tokens(2, 9)
SCRIPT = """
import sys, numpy, braze
numpy.save("y.npy", braze.load(sys.argv[1]).run(dict(numpy.load("inputs.npz")))[0])
print(open("/proc/self/maps").read())
"""
ORT_SCRIPT = """
import sys, numpy, braze.ort
session = braze.ort.InferenceSession(sys.argv[1])
numpy.save("y.npy", session.run(None, dict(numpy.load("inputs.npz")))[0])
print(braze.ort.library_path())
"""


@pytest.fixture(scope="module")
def wheel():
    (path,) = Path(os.environ["BRAZE_DIST"]).glob("*.whl")
    return path


@pytest.fixture(scope="module")
def minilm():
    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def run(folder, *command):
    ours = ("PYTHONPATH", "BUILD", "MAKEFLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment["BRAZE_CACHE_DIR"] = ""
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    run(folder, sys.executable, "-m", "venv", "venv")
    run(
        folder,
        "venv/bin/pip",
        "install",
        wheel if request.param == "wheel" else f"git+file://{ROOT}",
    )
    np.savez(folder / "inputs.npz", **FEEDS)
    return folder


def test_auditwheel_confirms_the_tag(wheel, tmp_path):
    tag = f"manylinux_2_34_{platform.machine()}"
    assert wheel.name.endswith(f"-cp311-abi3-{tag}.whl")
    verdict = run(tmp_path, BUILD / "packaging-venv/bin/auditwheel", "show", wheel)
    assert f'consistent with the following platform tag: "{tag}"' in " ".join(verdict.split())


def test_both_ways_from_onnx_runtime_run_minilm(installed, minilm):
    library = Path(run(installed, "venv/bin/python", "-c", ORT_SCRIPT, minilm).strip())
    wanted = reference(minilm, FEEDS)
    np.testing.assert_allclose(np.load(installed / "y.npy"), wanted, atol=1e-4)
    assert library.is_relative_to(installed)
    assert "libbraze-core" in run(installed, "ldd", library)
    states, log = session_from_c(library, minilm, *as_matrices(FEEDS))
    assert [line.split()[1] for line in log] == ["takes"]
    np.testing.assert_allclose(np.float32(states.split()).reshape(wanted.shape), wanted, atol=1e-4)


def test_python_runs_minilm_without_the_systems_llvm(installed, minilm):
    mapped = run(installed, "venv/bin/python", "-c", SCRIPT, minilm)
    np.testing.assert_allclose(np.load(installed / "y.npy"), reference(minilm, FEEDS), atol=1e-4)
    assert "libbraze-core" in mapped
    assert "libLLVM" not in mapped
    if installed.name.startswith("wheel"):
        for library in ("libdrm", "libxxhash"):
            assert f"braze.libs/{library}" in mapped


def test_each_bundled_library_has_its_licence(installed):
    (packages,) = installed.glob("venv/lib/*/site-packages")
    licences = [path.name for path in packages.glob("braze/licenses/*")]
    assert "llvm-19-dev" in licences
    for library in packages.glob("braze.libs/*"):
        stem = library.name.rpartition("-")[0].replace("libcrypto", "libssl")  # one package
        assert any(name.startswith(stem) for name in licences)


def test_the_command_runs_minilm(installed, minilm):
    run(installed, "venv/bin/braze", "run", minilm, "--input=inputs.npz", "--output-dir=out")
    states = np.load(installed / "out/last_hidden_state.npy")
    np.testing.assert_allclose(states, reference(minilm, FEEDS), atol=1e-4)


def test_it_has_its_types_and_the_backend_for_torch(installed):
    (packages,) = installed.glob("venv/lib/*/site-packages")
    assert {"py.typed", "_native.pyi"} <= {path.name for path in packages.glob("braze/*")}
    assert "braze.torch:backend" in next(packages.glob("braze-*/entry_points.txt")).read_text()
