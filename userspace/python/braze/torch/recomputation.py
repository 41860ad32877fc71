# SPDX-License-Identifier: MIT
"""Splits a joint graph into its forward and backward passes, by PyTorch's min-cut partitioner.

That partitioner saves an input and recomputes from it wherever this takes less memory. It assumes
that the input stays as it is, but a buffer may change before the backward pass reads it: in this
graph, as spectral normalisation's vectors do, after a graph break, or in a second forward pass.
"""

from typing import Any

import torch
from torch._functorch._aot_autograd.descriptors import GradAOTOutput, InputMutationAOTOutput
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.checkpoint import CheckpointPolicy

from braze.torch.operators import tensors_of


def _storages(node: Node) -> set[StorageWeakRef]:
    strided = (tensor for tensor in tensors_of(node) if tensor.layout == torch.strided)
    return {StorageWeakRef(tensor.untyped_storage()) for tensor in strided}


def _changeable_inputs(joint: torch.fx.Graph) -> list[Node]:
    """Return the inputs that the graph writes to, and those that get no gradient."""
    outputs = joint.output_node().meta["desc"]
    stable = {each.grad_of for each in outputs if isinstance(each, GradAOTOutput)}
    stable -= {each.mutated_input for each in outputs if isinstance(each, InputMutationAOTOutput)}
    writes = joint.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
    others = [
        node for node in joint.find_nodes(op="placeholder") if node.meta["desc"] not in stable
    ]
    return others + [write.args[0] for write in writes]


def split_passes(
    joint: GraphModule, inputs: Any, **options: Any
) -> tuple[GraphModule, GraphModule]:
    """Partition so that what the forward pass computes from a changeable input is not redone."""
    changeable = set[StorageWeakRef]().union(*map(_storages, _changeable_inputs(joint.graph)))
    views = {node for node in joint.graph.nodes if _storages(node) & changeable}
    for reader in {user for view in views for user in view.users} - views:
        # A checkpoint has its own tag, and recomputes from the input in eager mode too.
        if reader.meta.get("partitioner_tag") == "is_forward":
            reader.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
    return min_cut_rematerialization_partition(joint, inputs, **options)
