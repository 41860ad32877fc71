// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/graphs.h"

#include <stdlib.h>

/* A graph costs about as much to launch as two kernels do. */
#define MIN_GRAPH_LAUNCHES 3

#define each_launch(launch, series)                                                   \
	for (struct bz_cuda_launch *launch = (series).first; (launch) < (series).end; \
	     (launch) = bz_launch_after(launch))

static size_t count_launches(struct bz_series series)
{
	size_t count = 0;

	each_launch(launch, series) count++;
	return count;
}

/* The commands' numbers keep apart the equal layers of one model. */
static struct bz_digest key_of(struct bz_series series)
{
	struct bz_digest key = { 0 };

	each_launch(launch, series)
	{
		uint64_t words[] = { key.low, key.high, launch->kernel, launch->command,
				     launch->candidate };

		key = bz_digest(words, sizeof(words));
	}
	return key;
}

/* A graph that is in flight is freed when it has run. */
static void drop_graph(struct bz_graph_slot *slot)
{
	if (slot->executable)
		bz_cuda.cuGraphExecDestroy(slot->executable);
	if (slot->graph)
		bz_cuda.cuGraphDestroy(slot->graph);
	free((void *)slot->nodes);
	free(slot->launches);
	*slot = (struct bz_graph_slot){ .key = slot->key, .last_use = slot->last_use };
}

/* Returns NULL at the first sight of @series, for most that are seen once never come again. */
static struct bz_graph_slot *find_slot(struct bz_graphs *graphs, struct bz_series series)
{
	struct bz_graph_slot *oldest = graphs->slots;
	struct bz_digest key;

	if (count_launches(series) < MIN_GRAPH_LAUNCHES)
		return NULL;
	key = key_of(series);
	for (struct bz_graph_slot *slot = oldest; slot < graphs->slots + BZ_MAX_GRAPHS; slot++) {
		if (slot->last_use && !memcmp(&slot->key, &key, sizeof(key))) {
			slot->last_use = ++graphs->uses;
			return slot;
		}
		if (slot->last_use < oldest->last_use)
			oldest = slot;
	}
	drop_graph(oldest);
	oldest->key = key;
	oldest->last_use = ++graphs->uses;
	return NULL;
}

static CUresult build(struct bz_graph_slot *slot, struct bz_launcher *launcher,
		      struct bz_series series)
{
	size_t bytes = (char *)series.end - (char *)series.first, count = 0;
	CUresult result;

	slot->launches = malloc(bytes);
	slot->nodes = (CUgraphNode *)malloc(bytes / sizeof(*series.first) * BZ_CUDA_MAX_PHASES *
					    sizeof(CUgraphNode));
	if (!slot->launches || !slot->nodes)
		return CUDA_ERROR_OUT_OF_MEMORY;
	memcpy(slot->launches, series.first, bytes);
	result = bz_cuda.cuGraphCreate(&slot->graph, 0);
	each_launch(launch, series)
	{
		for (uint32_t i = 0; i < bz_phase_count(launcher, launch) && !result;
		     i++, count++) {
			CUDA_KERNEL_NODE_PARAMS node = bz_describe_phase(launcher, launch, i);

			result = bz_cuda.cuGraphAddKernelNode_v2(
				&slot->nodes[count], slot->graph,
				count ? &slot->nodes[count - 1] : NULL, count > 0, &node);
		}
	}
	return result ?: bz_cuda.cuGraphInstantiateWithFlags(&slot->executable, slot->graph, 0);
}

/* The buffers' bytes are no parameters, so they need no update. */
static bool differs(const struct bz_launcher *launcher, const struct bz_cuda_launch *a,
		    const struct bz_cuda_launch *b)
{
	const struct bz_cuda_function *function = bz_function_of(launcher, a);

	return memcmp(a, b,
		      bz_launch_bytes(function->kernel.buffer_count + function->sizes_needed)) != 0;
}

/* CUDA leaves the graph's launches that are in flight as they were. */
static CUresult update(struct bz_graph_slot *slot, struct bz_launcher *launcher,
		       struct bz_series series)
{
	struct bz_cuda_launch *old = slot->launches;
	const CUgraphNode *nodes = slot->nodes;
	CUresult result = CUDA_SUCCESS;

	each_launch(launch, series)
	{
		uint32_t phases = bz_phase_count(launcher, launch);

		if (differs(launcher, launch, old)) {
			for (uint32_t i = 0; i < phases && !result; i++) {
				CUDA_KERNEL_NODE_PARAMS node =
					bz_describe_phase(launcher, launch, i);

				result = bz_cuda.cuGraphExecKernelNodeSetParams_v2(slot->executable,
										   nodes[i], &node);
			}
			memcpy(old, launch, bz_launch_bytes(launch->word_count));
		}
		nodes += phases;
		old = bz_launch_after(old);
	}
	return result;
}

/* A graph that has failed once is not tried again, and each run is told of it. */
static bool make_ready(struct bz_graph_slot *slot, struct bz_launcher *launcher,
		       struct bz_series series)
{
	CUresult failure =
		slot->failure ?: (slot->executable ? update : build)(slot, launcher, series);

	if (!failure)
		return true;
	drop_graph(slot);
	slot->failure = failure;
	bz_note_slow_path(launcher,
			  bz_slow_path("a CUDA graph: making it gave CUDA error %d", failure));
	return false;
}

CUresult bz_graphs_launch(struct bz_graphs *graphs, struct bz_launcher *launcher,
			  struct bz_series series)
{
	struct bz_graph_slot *slot = launcher->is_capturing ? NULL : find_slot(graphs, series);
	CUresult result = CUDA_SUCCESS;

	if (slot && make_ready(slot, launcher, series))
		return bz_cuda.cuGraphLaunch(slot->executable, launcher->stream);
	each_launch(launch, series) result = result ?: bz_launch(launcher, launch);
	return result;
}

void bz_graphs_note(struct bz_graphs *graphs, struct bz_series series)
{
	find_slot(graphs, series);
}

void bz_graphs_release(struct bz_graphs *graphs)
{
	for (size_t i = 0; i < BZ_MAX_GRAPHS; i++)
		drop_graph(&graphs->slots[i]);
}
