# SPDX-License-Identifier: MIT
"""Puts braze under code that imports onnxruntime."""

import functools
import importlib
import importlib.machinery
import importlib.util
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import braze
from braze.ort import options, session

_log = logging.getLogger("braze")

# The stand-in for a missing onnxruntime has the interface of this release.
_VERSION = "1.32.0"

_METHODS = [name for name in vars(session.InferenceSession) if not name.startswith("_")]


class _Session(session.InferenceSession):
    """It runs on braze, until it meets something that only ONNX Runtime has."""

    original: Any = None  # This is ONNX Runtime's class, if that is installed.
    overrides: Mapping[str, Any] = {}

    def __init__(
        self, path_or_bytes: Any, sess_options: Any = None, *arguments: Any, **keywords: Any
    ) -> None:
        self._other: Any = None
        self._lock = threading.Lock()
        self._call = (path_or_bytes, sess_options, *arguments), keywords
        is_bytes = isinstance(path_or_bytes, bytes)
        # Applications read these two private attributes of ONNX Runtime's.
        self._model_bytes = path_or_bytes if is_bytes else None
        self._model_path = None if is_bytes else str(path_or_bytes)
        try:
            super().__init__(path_or_bytes, sess_options, *arguments, **keywords)
        except braze.Error as error:
            if not self.original:
                raise
            self._hand_over(str(error))

    def _settings(self, providers: dict[str, dict[str, str]]) -> dict[str, Any]:
        return super()._settings(providers) | dict(self.overrides)

    def _hand_over(self, reason: str) -> Any:
        with self._lock:
            if self._other is None:
                arguments, keywords = self._call
                self._other = self.original(*arguments, **keywords)
                _log.warning("braze leaves a model to ONNX Runtime: %s", reason)
                for name in _METHODS:
                    if getattr(type(self), name) is getattr(_Session, name):
                        setattr(self, name, getattr(self._other, name))
        return self._other

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, object],
        run_options: Any = None,
    ) -> list[Any]:
        if self._other is None:
            try:
                return super().run(output_names, input_feed, run_options)
            except braze.UnsupportedError as error:
                if not self.original:
                    raise
                self._hand_over(str(error))
        results: list[Any] = self._other.run(output_names, input_feed, run_options)
        return results

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and hasattr(self.original, name):
            self._hand_over(f"the application uses {name}")
        if (other := vars(self).get("_other")) is None:
            raise AttributeError(f"braze's InferenceSession has no attribute {name!r}")
        return getattr(other, name)


def _noting(original: type, calls: Iterable[str]) -> type:
    """Return a subclass of ONNX Runtime's options that remembers when one of `calls` is made."""

    def noted(name: str) -> Callable[..., Any]:
        def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
            self.braze_unserved_call = name
            return getattr(original, name)(self, *arguments, **keywords)

        return call

    members = {name: noted(name) for name in calls if hasattr(original, name)}
    return type(original.__name__, (original,), members)


def _stand_in() -> Any:
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("onnxruntime", None))
    ours = importlib.import_module("braze.ort")
    vars(module).update({name: getattr(ours, name) for name in ours.__all__})
    vars(module)["__version__"] = _VERSION
    return module


@functools.cache
def _replace_classes() -> None:
    module: Any
    if importlib.util.find_spec("onnxruntime"):
        module = importlib.import_module("onnxruntime")
        _Session.original = module.InferenceSession
        module.SessionOptions = _noting(module.SessionOptions, options.UNSERVED_SESSION_CALLS)
        module.RunOptions = _noting(module.RunOptions, options.UNSERVED_RUN_CALLS)
    else:
        module = sys.modules["onnxruntime"] = _stand_in()
    module.InferenceSession = _Session


def install(device: str | None = None) -> None:
    """Make `onnxruntime.InferenceSession` run on braze. Call it before importing the application.

    A `device` overrides the providers that the application asks for. If onnxruntime is installed,
    a model that braze cannot run goes to it, with a line in the log "braze".
    """
    _Session.overrides = {"device": device} if device else {}
    _replace_classes()
