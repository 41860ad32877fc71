// SPDX-License-Identifier: MIT
/*
 * The provider has no table of operators. It starts by taking every node, and asks braze about the
 * partitions that this makes. If braze refuses one, it is asked about each node alone. If it
 * refuses a partition whose nodes all pass alone, bisection finds the first node that is to blame.
 *
 * A node's level counts how often the worst path to it has left braze. The taken nodes of one level
 * are a partition, so there are only as many as that path needs:
 *
 *	MatMul (0) -> Binarizer (1, left) -> Add (1)
 *	  Relu (0) ---------------------------^		partitions: {MatMul, Relu} and {Add}
 */
#include "provider/partition.h"

#include "base/text.h"
#include "provider/export.h"

#define MAX_GUESSED_RANK 5

struct value {
	const OrtValueInfo *info;
	struct node *producer; /* This is NULL for an input, an initializer or an outer value. */
	BZ_VEC(struct node *) consumers;
	bool is_constant, is_graph_output, is_tensor;
};

struct node {
	const OrtNode *ort;
	BZ_VEC(struct value *) reads, writes;
	bool is_taken;
	bool is_constant; /* It depends on initializers alone. */
	bool is_screened; /* braze has been asked about it alone. */
	size_t level;
};

typedef BZ_VEC(struct node *) node_list;

struct partitioner {
	const struct bz_partition_request *request;
	struct bz_arena *arena;
	struct bz_map values;
	node_list nodes; /* They are in topological order. */
	size_t levels;
};

/* It is one question to braze. */
struct probe {
	struct bz_arena arena;
	struct bz_export_request part;
	bool waits;
};

static struct probe new_probe(const struct partitioner *p)
{
	return (struct probe){ .part = { p->request->graph, .checked = p->request->checked,
					 .guessed_rank = BZ_NO_GUESS } };
}

static void check(void *context)
{
	struct probe *probe = context;
	struct bz_exported model = bz_export(&probe->arena, &probe->part);

	bz_raise_if(braze_onnx_check(model.files.items, model.files.count, &probe->waits));
}

/* Returns why braze refuses the nodes of @probe, or NULL. */
static const char *ask(struct bz_arena *arena, struct probe *probe)
{
	struct braze_error *error = bz_try(check, probe);

	bz_arena_release(&probe->arena);
	if (!error)
		return NULL;
	if (braze_error_code(error) == BRAZE_ERROR_MEMORY)
		bz_raise_error(error);
	bz_arena_keep_error(arena, error);
	return braze_error_message(error);
}

/* A node that waits for a run is not refused here, for its neighbours may tell braze more. */
static const char *refusal_alone(const struct partitioner *p, const OrtNode *node)
{
	struct probe probe = new_probe(p);

	bz_vec_push(p->arena, &probe.part.nodes, node);
	probe.part.outputs = bz_ort_writes(p->arena, node);
	return ask(p->arena, &probe);
}

/* Returns whether @value is needed by anything but the nodes of its producer's partition. */
static bool escapes(const struct value *value)
{
	bz_vec_each(consumer, &value->consumers)
		if (!(*consumer)->is_taken || (*consumer)->level != value->producer->level)
			return true;
	return value->is_graph_output;
}

/*
 * A refusal at a run would come too late for ONNX Runtime to take the nodes back. But it infers no
 * rank for the results of many operators, so nodes may wait for that if there is one that suits
 * them.
 */
static bool waits_only_for_ranks(struct bz_arena *arena, struct probe *probe)
{
	for (int rank = 0; rank <= MAX_GUESSED_RANK; rank++) {
		probe->part.guessed_rank = rank;
		if (!ask(arena, probe) && !probe->waits)
			return true;
	}
	return false;
}

/* Returns why braze refuses the first @count nodes of @partition, or NULL. */
static const char *refusal(const struct partitioner *p, const node_list *partition, size_t count)
{
	struct bz_arena *scratch = bz_arena_within(p->arena);
	struct probe probe = new_probe(p);
	const char *reason;

	for (size_t i = 0; i < count; i++) {
		bz_vec_push(scratch, &probe.part.nodes, partition->items[i]->ort);
		bz_vec_each(value, &partition->items[i]->writes)
			if (escapes(*value) || (i == count - 1 && !probe.part.outputs.count))
				bz_vec_push(scratch, &probe.part.outputs, (*value)->info);
	}
	reason = ask(p->arena, &probe);
	if (!reason && probe.waits && !waits_only_for_ranks(scratch, &probe))
		reason = "its code would depend on the inputs of a run";
	bz_arena_release(scratch);
	return reason;
}

static void leave(const struct partitioner *p, struct node *node, const char *reason)
{
	const char *op_type, *name;

	bz_ort(Node_GetOperatorType, node->ort, &op_type);
	bz_ort(Node_GetName, node->ort, &name);
	bz_ort_log(p->request->logger,
		   bz_format(p->arena, "braze leaves %s node '%s': %s", op_type, name, reason));
	node->is_taken = false;
}

static struct value *value_of(struct partitioner *p, const OrtValueInfo *info)
{
	const char *name = bz_ort_name(info);
	void **slot = bz_map_slot(p->arena, &p->values, name, strlen(name));
	struct value *value = *slot;

	if (value)
		return value;
	*slot = value = bz_new(p->arena, struct value);
	value->info = info;
	value->is_constant = bz_ort_is_constant(info);
	value->is_tensor = bz_ort_is_tensor(info);
	bz_ort(ValueInfo_IsGraphOutput, info, &value->is_graph_output);
	return value;
}

/* braze would repeat a seeded node's numbers in each run, where ONNX Runtime draws further ones. */
static bool has_seed(struct bz_arena *arena, const OrtNode *node)
{
	BZ_VEC(const OrtOpAttr *) attributes;
	BZ_VEC(const OrtGraph *) subgraphs = { 0 };
	bz_ort_nodes nodes;
	const char *name;

	bz_ort_list(arena, &attributes, Node, Attributes, node);
	bz_vec_each(attribute, &attributes) {
		bz_ort(OpAttr_GetName, *attribute, &name);
		if (!strcmp(name, "seed"))
			return true;
	}
	bz_ort(Node_GetNumSubgraphs, node, &subgraphs.count);
	if (!subgraphs.count)
		return false;
	subgraphs.items = bz_new_array(arena, const OrtGraph *, subgraphs.count);
	bz_ort(Node_GetSubgraphs, node, subgraphs.items, subgraphs.count, NULL);
	bz_vec_each(subgraph, &subgraphs) {
		bz_ort_list(arena, &nodes, Graph, Nodes, *subgraph);
		bz_vec_each(inner, &nodes)
			if (has_seed(arena, *inner))
				return true;
	}
	return false;
}

/* Returns why @node is not offered to braze at all, or NULL. */
static const char *exclusion(const struct partitioner *p, const OrtNode *node)
{
	const char *provider;
	size_t subgraphs;

	bz_ort(Node_GetEpName, node, &provider);
	bz_ort(Node_GetNumSubgraphs, node, &subgraphs);
	if (provider && *provider)
		return "it has a provider already";
	if (subgraphs && !p->request->takes_control_flow)
		return "control flow needs ONNX Runtime 1.32 or later";
	return has_seed(p->arena, node) ? "its seed stands for ONNX Runtime's own numbers" : NULL;
}

static void add_node(struct partitioner *p, const OrtNode *ort)
{
	bz_ort_values reads = bz_ort_reads(p->arena, ort), writes = bz_ort_writes(p->arena, ort);
	struct node *node = bz_new(p->arena, struct node);
	const char *reason = exclusion(p, ort);

	*node = (struct node){ ort, .is_taken = true, .is_constant = true };
	bz_vec_each(info, &reads) {
		struct value *value = value_of(p, *info);

		node->is_constant &=
			value->producer ? value->producer->is_constant : value->is_constant;
		bz_vec_push(p->arena, &value->consumers, node);
		bz_vec_push(p->arena, &node->reads, value);
	}
	bz_vec_each(info, &writes) {
		struct value *value = value_of(p, *info);

		value->producer = node;
		bz_vec_push(p->arena, &node->writes, value);
	}
	bz_vec_push(p->arena, &p->nodes, node);
	if (reason)
		leave(p, node, reason);
}

static size_t earliest_level(const struct node *node)
{
	size_t level = 0;

	bz_vec_each(value, &node->reads) {
		const struct node *producer = (*value)->producer;

		if (producer)
			level = BZ_MAX(level,
				       producer->level + (producer->is_taken && !node->is_taken));
	}
	return level;
}

static size_t latest_level(const struct node *node)
{
	size_t level = SIZE_MAX;

	bz_vec_each(value, &node->writes)
		bz_vec_each(consumer, &(*value)->consumers)
			level = BZ_MIN(level, (*consumer)->level - !(*consumer)->is_taken);
	return level == SIZE_MAX ? node->level : level;
}

/* Returns why the values that enter the partition of @node for it cannot, or NULL. */
static const char *input_fault(const struct node *node)
{
	bz_vec_each(value, &node->reads) {
		const struct node *producer = (*value)->producer;

		if (!(*value)->is_tensor && !(*value)->is_constant &&
		    !(producer && producer->is_taken && producer->level == node->level))
			return "an input from outside its partition is no tensor";
	}
	return NULL;
}

static const char *output_fault(const struct node *node)
{
	bz_vec_each(value, &node->writes)
		if (!(*value)->is_tensor && escapes(*value))
			return "an output that is needed outside its partition is no tensor";
	return NULL;
}

static void level_forwards(struct partitioner *p)
{
	p->levels = 0;
	bz_vec_each(each, &p->nodes) {
		struct node *node = *each;

		node->level = earliest_level(node);
		if (node->is_taken && !node->is_constant && input_fault(node)) {
			leave(p, node, input_fault(node));
			node->level = earliest_level(node);
		}
		p->levels = BZ_MAX(p->levels, node->level + 1);
	}
}

/*
 * Moves work on constants, such as dequantising a weight, to the partition that first needs it.
 * Returns whether the levels stand, which they do not once a node has been left.
 */
static bool level_backwards(struct partitioner *p)
{
	bool stands = true;

	for (size_t i = p->nodes.count; i--;)
		if (p->nodes.items[i]->is_taken && p->nodes.items[i]->is_constant)
			p->nodes.items[i]->level = latest_level(p->nodes.items[i]);
	for (size_t i = p->nodes.count; i--;) {
		struct node *node = p->nodes.items[i];
		const char *fault = node->is_taken ? input_fault(node) ?: output_fault(node) : NULL;

		if (fault)
			leave(p, node, fault);
		stands &= !fault;
	}
	return stands;
}

/* Returns the taken nodes of each level, in @arena. */
static node_list *group(struct partitioner *p, struct bz_arena *arena)
{
	node_list *partitions;

	do
		level_forwards(p);
	while (!level_backwards(p));
	partitions = bz_new_array(arena, node_list, p->levels);
	bz_vec_each(node, &p->nodes)
		if ((*node)->is_taken)
			bz_vec_push(arena, &partitions[(*node)->level], *node);
	return partitions;
}

/* Leaves the nodes that braze refuses alone, and returns whether there were any. */
static bool screen(const struct partitioner *p, const node_list *partition)
{
	bool has_left = false;

	bz_vec_each(node, partition) {
		const char *reason = (*node)->is_screened ? NULL : refusal_alone(p, (*node)->ort);

		(*node)->is_screened = true;
		if (reason)
			leave(p, *node, reason);
		has_left |= reason != NULL;
	}
	return has_left;
}

/* Leaves the first node with which braze refuses @partition, as it does the whole for @reason. */
static void bisect(const struct partitioner *p, const node_list *partition, const char *reason)
{
	size_t accepted = 0, refused = partition->count;

	while (refused - accepted > 1) {
		size_t middle = accepted + (refused - accepted) / 2;
		const char *earlier = refusal(p, partition, middle);

		*(earlier ? &refused : &accepted) = middle;
		reason = earlier ?: reason;
	}
	leave(p, partition->items[refused - 1], reason);
}

/*
 * Leaves nodes until braze accepts each partition in turn, and returns whether it left none.
 * Leaving one can move constants into a partition that has been accepted, so a pass that does is
 * not the last.
 */
static bool settle(struct partitioner *p)
{
	struct bz_arena *scratch = bz_arena_within(p->arena);
	node_list *partitions = group(p, scratch);
	bool is_settled = true;

	for (size_t level = 0; level < p->levels;) {
		const node_list *partition = &partitions[level];
		const char *reason =
			partition->count ? refusal(p, partition, partition->count) : NULL;

		if (!reason) {
			level++;
			continue;
		}
		if (!screen(p, partition))
			bisect(p, partition, reason);
		is_settled = false;
		bz_arena_release(scratch);
		partitions = group(p, scratch);
	}
	bz_arena_release(scratch);
	return is_settled;
}

/*
 * ONNX Runtime offers a subgraph before the node that holds it. Once a part of the subgraph is
 * fused, that node can no longer be taken whole, so the subgraph is skipped if the node may be.
 */
static bool skips_graph(const struct partitioner *p)
{
	const OrtNode *parent;

	bz_ort(Graph_GetParentNode, p->request->graph, &parent);
	if (!parent || !p->request->takes_control_flow)
		return parent;
	return !exclusion(p, parent) && !refusal_alone(p, parent);
}

/* ONNX Runtime cannot fuse nodes that have no output between them. */
static bool has_outputs(const node_list *partition)
{
	bz_vec_each(node, partition)
		bz_vec_each(value, &(*node)->writes)
			if (escapes(*value))
				return true;
	return false;
}

bz_partitions bz_choose_partitions(struct bz_arena *arena,
				   const struct bz_partition_request *request)
{
	struct partitioner p = { request, .arena = arena };
	bz_partitions chosen = { 0 };
	node_list *partitions;
	bz_ort_nodes nodes;

	if (skips_graph(&p))
		return chosen;
	bz_ort_list(arena, &nodes, Graph, Nodes, request->graph);
	bz_vec_each(node, &nodes)
		add_node(&p, *node);
	while (!settle(&p))
		;
	partitions = group(&p, arena);
	for (size_t level = 0; level < p.levels; level++) {
		bz_ort_nodes members = { 0 };

		bz_vec_each(node, &partitions[level])
			bz_vec_push(arena, &members, (*node)->ort);
		if (has_outputs(&partitions[level]))
			bz_vec_push(arena, &chosen, members);
	}
	return chosen;
}
