// SPDX-License-Identifier: MIT
/* Graphs, which are chains of operations. braze makes no others, so no others are taken. */
#include <string.h>

#include "tests/stand-in/driver.h"

void append_all(struct list *list, const struct list *source)
{
	for (const struct nvidia_node *node = source->first; node; node = node->next)
		append(list, &node->operation);
}

CUresult destroy_graph(CUgraph graph, enum kind kind)
{
	if (!object_is(graph, kind))
		return CUDA_ERROR_INVALID_VALUE;
	for (struct nvidia_node *node = graph->nodes.first, *next; node; node = next) {
		next = node->next;
		free(node);
	}
	object_retire(graph);
	free(graph);
	return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned int flags)
{
	ENTER();
	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	*graph = object_new(GRAPH, sizeof(**graph));
	return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
				 size_t after_count, const CUDA_KERNEL_NODE_PARAMS *launch)
{
	struct operation *operation;
	CUresult result;

	ENTER();
	if (!object_is(graph, GRAPH))
		return CUDA_ERROR_INVALID_VALUE;
	if (after_count > 1 || (after_count ? *after : NULL) != graph->nodes.last)
		forbid("a node does not follow the one before it, so the two would race");
	result = make_launch(launch, &operation);
	if (result)
		return result;
	append(&graph->nodes, operation);
	free(operation);
	*node = graph->nodes.last;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
				     unsigned long long flags)
{
	ENTER();
	if (!object_is(graph, GRAPH) || flags)
		return CUDA_ERROR_INVALID_VALUE;
	*executable = object_new(EXECUTABLE_GRAPH, sizeof(**executable));
	(*executable)->original = graph;
	append_all(&(*executable)->nodes, &graph->nodes);
	return CUDA_SUCCESS;
}

/* Returns the copy of @node in @executable, or NULL. The node's own graph must still exist. */
static struct nvidia_node *counterpart(CUgraphExec executable, CUgraphNode node)
{
	struct nvidia_node *copy;

	if (!object_is(executable, EXECUTABLE_GRAPH) || !object_is(executable->original, GRAPH))
		return NULL;
	copy = executable->nodes.first;
	for (CUgraphNode own = executable->original->nodes.first; copy && own != node;
	     own = own->next)
		copy = copy->next;
	return copy;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
					   const CUDA_KERNEL_NODE_PARAMS *launch)
{
	struct operation *operation;
	struct nvidia_node *copy;
	CUresult result;

	ENTER();
	copy = counterpart(executable, node);
	result = copy ? make_launch(launch, &operation) : CUDA_ERROR_INVALID_VALUE;
	if (result)
		return result;
	if (operation->size != copy->operation.size)
		forbid("a node was given another kernel");
	memcpy((char *)copy + offsetof(struct nvidia_node, operation), operation, operation->size);
	free(operation);
	stand_in_counts.node_updates++;
	return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
	ENTER();
	return destroy_graph(graph, GRAPH);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
	ENTER();
	return destroy_graph(executable, EXECUTABLE_GRAPH);
}
