# SPDX-License-Identifier: MIT
"""ONNX Runtime's InferenceSession, on a braze model."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import braze
from braze.ort import options
from braze.ort.options import CPU, CUDA, Providers

_TYPE_NAMES = {"float32": "float", "float64": "double"}
_SEED = "random_seed"


@dataclasses.dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    _shape: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        """A new list each time, for applications fill in its open sizes."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class ModelMetadata(NamedTuple):
    custom_metadata_map: dict[str, str]
    version: int
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str


def _describe(port: braze.Port, names: set[str]) -> NodeArg:
    *containers, element = port.dtype.rstrip(")").replace("sequence", "seq").split("(")
    parts = [*containers, "tensor", _TYPE_NAMES.get(element, element)]
    # braze makes names up for the axes that have none, and for an output that is listed again.
    shape = tuple(None if str(size).endswith("]") else size for size in port.shape)
    first = re.sub(r"#\d+$", "", port.name)
    name = first if first in names else port.name
    return NodeArg(name, "(".join(parts) + ")" * (len(parts) - 1), () if containers else shape)


def _as_array(value: Any) -> object:
    return value.numpy() if type(value).__name__ == "OrtValue" else value


class _Termination:
    """It stands for the event that `braze.watch` takes."""

    def __init__(self, run_options: Any) -> None:
        self._options = run_options

    def is_set(self) -> bool:
        return bool(self._options.terminate)


class InferenceSession:
    """Loads an ONNX model from a path or from bytes. `braze_model` is the `braze.Model` that runs it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_tuning: object,
    ) -> None:
        self._source = path_or_bytes
        self._sess_options = sess_options or options.SessionOptions()
        self._load(providers, provider_options)

    def _settings(self, providers: dict[str, dict[str, str]]) -> dict[str, Any]:
        return options.session_settings(self._sess_options) | options.provider_settings(providers)

    def _load(
        self, providers: Providers | None, provider_options: Sequence[Mapping[str, Any]] | None
    ) -> None:
        chosen = options.choose_providers(providers, provider_options)
        # ONNX Runtime's callers do not expect a model's file to hold machine code.
        self.braze_model = braze.load(self._source, programs=False, **self._settings(chosen))
        if not chosen and self.braze_model.device.startswith("cuda"):
            chosen[CUDA] = {}
        chosen.setdefault(CPU, {})
        # Applications read these two private attributes of ONNX Runtime's.
        self._providers, self._provider_options = list(chosen), chosen
        inputs, outputs = self.braze_model.inputs, self.braze_model.outputs
        names = {port.name for port in outputs}
        self._inputs = [_describe(port, set()) for port in inputs if not port.optional]
        self._defaults = [_describe(p, set()) for p in inputs if p.optional and p.name != _SEED]
        self._outputs = [_describe(port, names) for port in outputs]

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._load(providers, provider_options)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, object],
        run_options: Any = None,
    ) -> list[Any]:
        """Return the outputs that `output_names` lists, or all. Only those are computed."""
        if run_options is not None:
            options.refuse_unserved_calls(run_options)
            if run_options.terminate:
                raise braze.CancelledError("the run's options have `terminate` set")
            with braze.watch(cancel=_Termination(run_options)):
                return InferenceSession.run(self, output_names, input_feed)
        # To ONNX Runtime, None is no input at all, even under a name that the model lacks.
        feed = {name: _as_array(value) for name, value in input_feed.items() if value is not None}
        if not output_names:
            return self.braze_model.run(feed)
        listed = list(output_names)
        names = dict.fromkeys(listed)
        results = dict(zip(names, self.braze_model.run(feed, names), strict=True))
        return [results[name] for name in listed]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._defaults)

    def get_providers(self) -> list[str]:
        """Return the providers that braze stands in for in this session."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(own) for name, own in self._provider_options.items()}

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self.braze_model.metadata
        rest = (getattr(metadata, name) for name in ModelMetadata._fields[1:])
        return ModelMetadata(metadata.custom, *rest)

    def disable_fallback(self) -> None:
        """Do nothing, for a failed run is never repeated with other providers."""

    enable_fallback = disable_fallback
