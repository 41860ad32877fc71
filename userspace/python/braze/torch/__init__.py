# SPDX-License-Identifier: MIT
"""braze as a back end of PyTorch, which finds it by its entry point.

torch.compile(module, backend="braze")
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

# Importing these fills the table of operators.
from braze.torch import (  # noqa: F401
    lower_attention,
    lower_elementwise,
    lower_indexing,
    lower_layout,
    lower_matmul,
    lower_probability,
    lower_reduction,
    lower_source,
    lower_window,
)
from braze.torch.corrections import correct
from braze.torch.decompositions import decompositions
from braze.torch.freezing import weights_of
from braze.torch.overlap import OverlapGuard
from braze.torch.partition import partition
from braze.torch.recomputation import split_passes

__all__ = ["backend"]


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compile a graph from Dynamo.

    `options` are keyword arguments for `braze.load`, and "freezing", which makes constants of the
    parameters and buffers in inference. Each `mode` is a setting of Inductor, and changes nothing.
    """
    settings = dict(options or {})
    freezing = settings.pop("freezing", False)
    guard = OverlapGuard(len(example_inputs))
    correct(module)

    def compile_graph(
        freeze: bool, graph: torch.fx.GraphModule, _inputs: Sequence[Any]
    ) -> Callable[..., Any]:
        weights = weights_of(graph.graph) if freeze else set()
        forward = partition(graph, settings, weights).forward

        def run(arguments: list[Any]) -> Any:
            return forward(*arguments)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    def compile_forward(freeze: bool, *graph_and_inputs: Any) -> Callable[..., Any]:
        guard.learn()
        return compile_graph(freeze, *graph_and_inputs)

    compiled = aot_autograd(
        fw_compiler=functools.partial(compile_forward, False),
        bw_compiler=functools.partial(compile_graph, False),
        inference_compiler=functools.partial(compile_forward, freezing),
        decompositions=decompositions(),
        partition_fn=split_passes,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return guard.wrap(compiled, module.forward)
