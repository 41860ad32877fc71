# SPDX-License-Identifier: MIT
"""Hatchling's hook: has make build the wheel's native files, and puts them in the package."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE_FILES = ("libbraze-core.so", "_native.abi3.so", "braze")
PROVIDER = "libbraze-ort.so"
# What is linked in, or copied in by auditwheel.
BUNDLED = ("llvm-19-dev", "libdrm2", "libxxhash0", "libzstd1", "libzip4", "libssl3", "libbz2-1.0")


class NativeFiles(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("braze has no editable install: run make, and set PYTHONPATH=build/python")
        build = Path(self.root, os.environ.get("BUILD", "build"))
        environment = os.environ | {"PYTHON": sys.executable, "MAKEFLAGS": ""}

        def run(*command: str) -> None:
            if subprocess.run(command, cwd=self.root, env=environment, check=False).returncode:
                sys.exit("braze could not be built; see above")

        run("scripts/install-packages", "--check", "wheel")
        (build / "wheel" / PROVIDER).unlink(missing_ok=True)
        run("make", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}", "wheel-files")
        has_provider = (build / "wheel" / PROVIDER).exists()
        if not has_provider:
            self.app.display_warning("Without ONNX Runtime's headers, its provider is left out")
        for name in NATIVE_FILES + ((PROVIDER,) if has_provider else ()):
            build_data["force_include"][str(build / "wheel" / name)] = f"braze/{name}"
        for package in BUNDLED:
            licence = Path("/usr/share/doc", package, "copyright")
            if licence.exists():
                build_data["force_include"][str(licence)] = f"braze/licenses/{package}"
            else:
                self.app.display_warning(f"{licence} is missing, so do not pass this wheel on")
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")
