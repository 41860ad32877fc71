# SPDX-License-Identifier: MIT
"""ONNX Runtime's options, and what they mean to braze.

ONNX Runtime's own option objects serve as well as these, for only their attributes are read.
"""

import dataclasses
import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import braze

BRAZE, CPU, CUDA = "BrazeExecutionProvider", "CPUExecutionProvider", "CUDAExecutionProvider"

# ONNX Runtime lists this one as available everywhere. It runs only its own remote operators.
_AZURE = "AzureExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]

# These calls change results, and ONNX Runtime's objects cannot be asked whether they were made.
UNSERVED_SESSION_CALLS = (
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
    "add_initializer",
    "add_provider",
    "add_provider_for_devices",
)
UNSERVED_RUN_CALLS = ("add_active_adapter",)

# Any other entry only tunes ONNX Runtime, or allows it an approximation that braze does not need.
_UNSERVED_ENTRIES = (
    "ep.context_enable",
    "session.model_external_initializers_file_folder_path",
    "session.set_denormal_as_zero",
)
_BFLOAT16_ENTRY = "mlas.enable_gemm_fastmath_arm64_bfloat16"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclasses.dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0

    # A session refuses these two.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # The rest have no bearing on results.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = dataclasses.field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no entry {key}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Do nothing, for the code serves every size."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


@dataclasses.dataclass(slots=True)
class RunOptions:
    terminate: bool = False

    # The rest have no bearing on results.
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Do nothing, for these entries only tune ONNX Runtime."""


def refuse_unserved_calls(options: object) -> None:
    if call := getattr(options, "braze_unserved_call", None):
        raise braze.UnsupportedError(f"braze has nothing for the option {call}")


def _is_set(options: Any, key: str) -> bool:
    try:
        return options.get_session_config_entry(key) not in ("", "0")
    except RuntimeError:  # This is how ONNX Runtime says that it is absent.
        return False


def session_settings(options: Any) -> dict[str, Any]:
    """Return the arguments of `braze.load` that the session's `options` stand for."""
    refuse_unserved_calls(options)
    unserved = [key for key in _UNSERVED_ENTRIES if _is_set(options, key)]
    unserved += [
        key for key in ("enable_profiling", "optimized_model_filepath") if getattr(options, key)
    ]
    if unserved:
        raise braze.UnsupportedError(f"braze has nothing for the option {unserved[0]}")
    return {
        "threads": max(options.intra_op_num_threads, 0),
        "precision": "bf16" if _is_set(options, _BFLOAT16_ENTRY) else "float32",
        "fallback": not _is_set(options, "session.disable_cpu_ep_fallback"),
    }


def has_gpu() -> bool:
    return any(each.usable and each.name.startswith("cuda") for each in braze.devices())


def choose_providers(
    providers: Providers | None, options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    """Return those of `providers` that braze stands in for, in order, each with its options."""
    pairs = [(each, {}) if isinstance(each, str) else each for each in providers or ()]
    if options:
        if len(options) != len(pairs) or any(own for _, own in pairs):
            raise braze.ArgumentError("provider_options must have one entry for each provider name")
        pairs = [(name, own) for (name, _), own in zip(pairs, options, strict=True)]
    chosen = {}
    for name, own in pairs:
        if name in (BRAZE, CPU) or (name == CUDA and has_gpu()):
            chosen[name] = {key: str(value) for key, value in own.items()}
        elif name != _AZURE:
            warnings.warn(f"{name} is not available, so it is left out", stacklevel=4)
    return chosen


def provider_settings(providers: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Return the arguments of `braze.load` that the first of `providers` stands for."""
    name, own = next(iter(providers.items()), (BRAZE, {}))
    if name == CPU:
        return {"device": "cpu"}
    if name == CUDA:
        return {"device": f"cuda:{own.get('device_id', 0)}", "tf32": own.get("use_tf32") == "1"}
    if unknown := sorted(own.keys() - {"device", "fusion", "precision", "priority"}):
        raise braze.ArgumentError(f"{BRAZE} has no option {unknown[0]}")
    return dict(own)
