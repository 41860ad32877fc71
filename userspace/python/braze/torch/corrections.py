# SPDX-License-Identifier: MIT
"""Rewrites the calls in Dynamo's graph that AOTAutograd would trace into something else.

PyTorch decomposes these before it looks at a back end's table, so the table cannot correct them.
"""

from typing import Any

import torch
from torch.fx import GraphModule
from torch.nn import functional
from torch.nn._reduction import legacy_get_string


def _drops_nothing(
    _x: Any, p: Any = 0.5, training: Any = True, *_inplace: Any, **rest: Any
) -> bool:
    """Take the arguments of `functional.dropout`, or of `torch.dropout`, which says "train"."""
    is_valid = isinstance(p, int | float) and 0 <= p <= 1
    return is_valid and (p == 0 or rest.get("train", training) is False)


def _multilabel_margin_loss(
    input: torch.Tensor,
    target: torch.Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> torch.Tensor:
    """A sample's labels end at the first -1. PyTorch's decomposition counts the rest as label 0."""
    if size_average is not None or reduce is not None:
        reduction = legacy_get_string(size_average, reduce, emit_warning=False)
    scores, target = torch.atleast_2d(input, target)
    counts = (target == -1).cumsum(1) == 0
    labels = target.where(counts, 0)
    is_other = torch.zeros_like(labels).scatter_add(1, labels, counts.long()) == 0
    margins = torch.relu(1 - scores.gather(1, labels)[:, :, None] + scores[:, None])
    pairs = counts[:, :, None] & is_other[:, None]
    losses: torch.Tensor = torch.where(pairs, margins, 0).sum((1, 2)) / scores.shape[1]
    if reduction == "none":
        return losses.reshape(input.shape[:-1])
    return losses.mean() if reduction == "mean" else losses.sum()


def correct(module: GraphModule) -> None:
    for node in list(module.graph.nodes):
        if node.target is functional.multilabel_margin_loss:
            node.target = _multilabel_margin_loss
        # Eager mode returns the input itself, so a write to the result must reach that input.
        elif (
            node.target in (functional.dropout, torch.dropout)
            and node.args
            and _drops_nothing(*node.args, **node.kwargs)
        ):
            node.replace_all_uses_with(node.args[0])
            module.graph.erase_node(node)
    module.recompile()
