// SPDX-License-Identifier: MIT
#include "provider/provider.h"

#include <stdlib.h>

#include "provider/kernel.h"
#include "provider/options.h"
#include "provider/partition.h"

/*
 * ONNX Runtime 1.24 gives a fused node none of the values that its subgraphs capture. It also
 * numbers the fused nodes of each offer from 0, so that those of a second offer clash with them.
 * This is the oldest version that is known to have neither fault.
 */
#define SOUND_MINOR 32

struct provider {
	OrtEp ep;
	struct bz_arena arena; /* It holds the options and the kernels. */
	struct braze_options options;
	const OrtLogger *logger;
	struct bz_map model_inputs; /* It is the set of their names. */
	bool is_ort_sound, has_compiled;
};

struct creation {
	struct provider *provider;
	const OrtSessionOptions *session;
};

struct offer {
	struct provider *provider;
	const OrtGraph *graph;
	OrtEpGraphSupportInfo *support;
	struct bz_arena scratch;
};

struct compilation {
	struct provider *provider;
	const OrtGraph *graph;
	const OrtNode *fused_node;
	OrtNodeComputeInfo *kernel;
};

static const char *get_name(const OrtEp *ep)
{
	(void)ep;
	return BZ_PROVIDER_NAME;
}

static void note_model_inputs(struct offer *offer)
{
	const OrtNode *parent;
	bz_ort_values inputs;

	bz_ort(Graph_GetParentNode, offer->graph, &parent);
	if (parent)
		return;
	bz_ort_list(&offer->scratch, &inputs, Graph, Inputs, offer->graph);
	bz_vec_each(input, &inputs)
		bz_ort_add_name(&offer->provider->arena, &offer->provider->model_inputs, *input);
}

static void claim_partitions(void *context)
{
	/* A model has its own copy of its weights, so ONNX Runtime may free the originals. */
	static const OrtNodeFusionOptions fusion = { BZ_ORT_API_VERSION,
						     .drop_constant_initializers = true };
	struct offer *offer = context;
	struct provider *provider = offer->provider;
	struct bz_partition_request request = { offer->graph, provider->logger,
						&provider->model_inputs,
						.takes_control_flow = provider->is_ort_sound };
	bz_partitions partitions;

	if (provider->has_compiled && !provider->is_ort_sound)
		return;
	note_model_inputs(offer);
	partitions = bz_choose_partitions(&offer->scratch, &request);
	bz_vec_each(nodes, &partitions)
		bz_ort_raise_if(bz_ort_api->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
			offer->support, nodes->items, nodes->count, &fusion));
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
	struct offer offer = { (struct provider *)ep, graph, .support = support };
	struct braze_error *error = bz_try(claim_partitions, &offer);

	bz_arena_release(&offer.scratch);
	return bz_ort_status(error);
}

static void compile_partition(void *context)
{
	struct compilation *c = context;

	c->kernel = bz_kernel_new(&c->provider->arena, c->graph, c->fused_node,
				  &c->provider->model_inputs, &c->provider->options,
				  c->provider->logger);
	c->provider->has_compiled = true;
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **fused_nodes,
			  size_t count, OrtNodeComputeInfo **kernels, OrtNode **context_nodes)
{
	struct braze_error *error = NULL;

	(void)context_nodes;
	for (size_t i = 0; i < count && !error; i++) {
		struct compilation c = { (struct provider *)ep, graphs[i], fused_nodes[i], NULL };

		error = bz_try(compile_partition, &c);
		kernels[i] = c.kernel;
	}
	return bz_ort_status(error);
}

/* ONNX Runtime calls this only as it frees the provider, whose arena holds the kernels. */
static void release_kernels(OrtEp *ep, OrtNodeComputeInfo **kernels, size_t count)
{
	(void)ep;
	(void)kernels;
	(void)count;
}

static void read_options(void *context)
{
	const struct creation *c = context;

	c->provider->options = bz_read_session_options(&c->provider->arena, c->session);
}

struct braze_error *bz_provider_new(const OrtSessionOptions *session, const OrtLogger *logger,
				    unsigned long ort_minor, OrtEp **ep)
{
	struct provider *provider = calloc(1, sizeof(*provider));
	struct braze_error *error;

	*ep = NULL;
	if (!provider)
		return bz_error_no_memory();
	provider->ep = (OrtEp){ .ort_version_supported = BZ_ORT_API_VERSION,
				.GetName = get_name,
				.GetCapability = get_capability,
				.Compile = compile,
				.ReleaseNodeComputeInfos = release_kernels };
	provider->logger = logger;
	provider->is_ort_sound = ort_minor >= SOUND_MINOR;
	error = bz_try(read_options, &(struct creation){ provider, session });
	if (error)
		bz_provider_free(&provider->ep);
	else
		*ep = &provider->ep;
	return error;
}

void bz_provider_free(OrtEp *ep)
{
	struct provider *provider = (struct provider *)ep;

	bz_arena_release(&provider->arena);
	free(provider);
}
