# SPDX-License-Identifier: MIT
"""The execution provider, which puts braze under ONNX Runtime itself.

onnxruntime.register_execution_provider_library("braze", braze.ort.library_path())
"""

from pathlib import Path

import braze


def library_path() -> str:
    """Return the path of the library that has BrazeExecutionProvider."""
    path = Path(braze.__file__).with_name("libbraze-ort.so")
    if not path.exists():
        raise braze.FileError(
            f"{path} is missing, for braze was built without ONNX Runtime's headers;"
            " install conda-forge's onnxruntime-cpp, set ORT_PREFIX, and build braze again"
        )
    return str(path.resolve())
