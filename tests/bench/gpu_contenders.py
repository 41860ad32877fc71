# SPDX-License-Identifier: MIT
"""How braze and each of its peers runs a small graph or a whole model on a GPU.

Inputs and outputs stay on the GPU, except that each step of a decoder brings its logits to the
host, as choosing the next token must. The peers take a `device`, so that tests can give "cpu".
"""

import functools
import importlib.util
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx

import braze
from cuda_driver import Gpu
from gpu_cases import Case, empty_cache
from gpu_models import CACHE, Array
from tracing import to_onnx
from workloads import Workload

Work = Workload | Case


class Entry(NamedTuple):
    launch: Callable[[], Any]  # returns the outputs, and need not wait for them
    wait: Callable[[Any], Any]  # waits for those outputs
    to_numpy: Callable[[Any], Array]
    remark: Callable[[], str] = str


def as_case(work: Work) -> Case:
    if isinstance(work, Case):
        return work
    return Case(lambda _: to_onnx(work), [work.inputs], "float32")


def stepping(
    run: Callable[[dict[str, Any]], list[Any]],
    steps: list[dict[str, Any]],
    empty: dict[str, Any],
    to_numpy: Callable[[Any], Array],
) -> Callable[[], list[Any]]:
    """Returns a launch for a peer whose caller feeds the cache back, starting from `empty`."""

    def launch() -> list[Any]:
        cache = empty
        for feeds in steps:
            logits, *present = run(feeds | cache)
            to_numpy(logits)
            cache = dict(zip(empty, present, strict=True))
        return [logits]

    return launch if empty else functools.partial(run, steps[0])


def with_braze(work: Work) -> Entry:
    gpu, case = Gpu(), as_case(work)
    model = braze.load(case.build(case.dtype), "cuda", state=CACHE if case.has_cache else None)
    steps = case.feeds_in(case.dtype)

    def slow_path() -> str:
        return model.placement.description.partition(", but ")[2] if model.placement else ""

    def generate() -> list[Array]:
        state = braze.State(model)
        return [state.run(feeds) for feeds in steps][-1]

    if case.has_cache:
        return Entry(generate, lambda _: None, np.asarray, slow_path)
    feeds = {name: gpu.upload(array) for name, array in steps[0].items()}
    return Entry(lambda: model.run(feeds), lambda _: gpu.wait(), gpu.download, slow_path)


def with_torch(work: Work, compiler: str | None, device: str = "cuda") -> Entry:
    import torch

    from gpu_torch import to_function
    from namespaces import torch_namespace

    def upload(arrays: dict[str, Array]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}

    def download(x: torch.Tensor) -> Array:
        return x.cpu().numpy()

    def prepare(function: Callable[..., Any], dynamic: bool | None) -> Callable[..., Any]:
        return torch.compile(function, backend=compiler, dynamic=dynamic) if compiler else function

    torch.backends.cudnn.allow_tf32 = False  # cuDNN's default is TF32, and braze's is not
    torch.compiler.reset()
    if isinstance(work, Case):
        model = onnx.load_from_string(work.build(work.dtype))
        # With None, only the sizes that do change become symbolic, as the cache's length does.
        run = prepare(to_function(model, device), None)
        steps = [*map(upload, work.feeds_in(work.dtype))]
        launch = stepping(run, steps, upload(empty_cache(model)), download)
    else:
        tensors = upload(work.inputs | work.weights)
        launch = functools.partial(prepare(work.fn, False), torch_namespace(), **tensors)
    return Entry(launch, lambda _: torch.get_device_module(device).synchronize(), download)


def with_xla(work: Work, device: str = "cuda") -> Entry:
    if isinstance(work, Case):
        raise NotImplementedError
    import jax

    from namespaces import jax_namespace

    jax.config.update("jax_default_matmul_precision", "highest")  # its default is TF32
    xp = jax_namespace()
    arrays = jax.device_put(work.inputs | work.weights, jax.devices(device)[0])
    run = jax.jit(lambda arrays: work.fn(xp, **arrays))
    return Entry(lambda: run(arrays), jax.block_until_ready, np.asarray)


def with_ort(work: Work, device: str = "cuda") -> Entry:
    import onnxruntime

    case = as_case(work)
    model = case.build(case.dtype)
    on_gpu = ("CUDAExecutionProvider", {"use_tf32": 0})
    provider = on_gpu if device == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(model, providers=[provider])
    binding, outputs = session.io_binding(), [output.name for output in session.get_outputs()]

    def upload(arrays: dict[str, Array]) -> dict[str, Any]:
        from_numpy = onnxruntime.OrtValue.ortvalue_from_numpy
        return {name: from_numpy(np.ascontiguousarray(x), device) for name, x in arrays.items()}

    def bind(feeds: dict[str, Any]) -> None:
        for name, value in feeds.items():
            binding.bind_ortvalue_input(name, value)
        for name in outputs:
            binding.bind_output(name, device)

    def run(feeds: dict[str, Any]) -> list[Any]:
        if case.has_cache:
            bind(feeds)
        session.run_with_iobinding(binding)
        return list(binding.get_outputs())

    steps = [*map(upload, case.feeds_in(case.dtype))]
    empty = upload(empty_cache(onnx.load_from_string(model))) if case.has_cache else {}
    bind(steps[0])
    launch = stepping(run, steps, empty, lambda x: x.numpy())
    return Entry(launch, lambda _: binding.synchronize_outputs(), lambda x: x.numpy())


def reference(work: Work) -> list[Array]:
    """Returns ONNX Runtime's result in float32, on the CPU."""
    entry = with_ort(as_case(work)._replace(dtype="float32"), "cpu")
    return [entry.to_numpy(x).copy() for x in entry.launch()]


# Inductor is last, since its compilations are what a time limit should cut short.
CONTENDERS: dict[str, Callable[[Work], Entry]] = {
    "braze": with_braze,
    "eager": functools.partial(with_torch, compiler=None),
    "ort": with_ort,
    "xla": with_xla,
    "inductor": functools.partial(with_torch, compiler="inductor"),
}
CUDA_QUESTIONS = {
    "eager": ("torch", "torch.cuda.is_available()"),
    "ort": ("onnxruntime", "'CUDAExecutionProvider' in onnxruntime.get_available_providers()"),
    "xla": ("jax", "jax.default_backend() == 'gpu'"),
    "inductor": ("torch", "torch.cuda.is_available()"),
}


def has_cuda(contender: str) -> bool:
    if contender not in CUDA_QUESTIONS:
        return True
    module, question = CUDA_QUESTIONS[contender]
    ask = [sys.executable, "-c", f"import {module}; raise SystemExit(not {question})"]
    return bool(importlib.util.find_spec(module)) and not subprocess.call(ask)
