// SPDX-License-Identifier: MIT
/*
 * The fusion engine. It visits each node once, from the outputs backwards. By then every reader
 * of the node is in a group, and has said which elements it reads. The node then
 *
 *  - joins all of those groups and never reaches memory, if the rules let it and that is cheapest;
 *  - or joins the one that runs first, which also stores it for the others;
 *  - or becomes a second root of a sibling: a group that streams the same input;
 *  - or starts a group of its own.
 *
 * A group runs where its root stands in the graph, and a value is stored by a group that runs
 * before all its other readers. So no cycle can form, and none has to be searched for.
 */
#include "compiler/fusion/fusion.h"

#include "base/error.h"
#include "compiler/fusion/attention.h"
#include "compiler/fusion/levels.h"

/* Of one node in one group. Chained stencils multiply them. */
#define MAX_ACCESSES 64

/* Groups that a node is offered to as a sibling. A limit keeps a wide fan linear. */
#define MAX_SIBLING_OFFERS 4

struct pending {
	BZ_VEC(struct bz_read *) reads;
	bool is_output;
	const struct bz_group *waiter; /* the first to run of those that are ordered after it */
	BZ_VEC(struct bz_group *) streamers; /* whose roots have it as their source */
};

struct engine {
	struct bz_fusion *fusion;
	struct bz_arena *arena;
	const struct bz_fusion_setup *setup;
	const struct bz_level *level;
	const struct bz_estimate *estimates; /* by value */
	struct pending *pending;	     /* by value */
	size_t *candidate_of;		     /* by group: a position in @candidates, if current */
	BZ_VEC(struct bz_candidate) candidates; /* of the node being visited */
};

static bool runs_before(const struct bz_group *a, const struct bz_group *b)
{
	return a->number > b->number;
}

/* Tells the nodes above what a new member needs of them. */
static void post_reads(struct engine *engine, struct bz_member *member)
{
	struct bz_group *group = member->group;

	if (!group->placement && (!member->number || !bz_is_view(member->node)))
		group->placement = bz_placement_of(engine->setup, member->node);
	bz_vec_each(earlier, &member->node->after) {
		struct pending *awaited = &engine->pending[(*earlier)->results->id];

		if (!awaited->waiter || runs_before(group, awaited->waiter))
			awaited->waiter = group;
	}
	for (size_t i = 0; i < member->node->operand_count; i++) {
		struct bz_read *read = &member->reads[i];

		if (read->value)
			bz_vec_push(engine->arena, &engine->pending[read->value->id].reads, read);
	}
}

static void collect_candidates(struct engine *engine, struct bz_node *node)
{
	engine->candidates.count = 0;
	bz_vec_each(read, &engine->pending[node->results->id].reads) {
		struct bz_group *group = (*read)->reader->group;
		size_t *at = &engine->candidate_of[group->number];

		if (*at >= engine->candidates.count ||
		    engine->candidates.items[*at].group != group) {
			*at = engine->candidates.count;
			bz_vec_push(engine->arena, &engine->candidates,
				    (struct bz_candidate){
					    .node = node,
					    .estimate = &engine->estimates[node->results->id],
					    .setup = engine->setup,
					    .group = group,
				    });
		}
		bz_vec_push(engine->arena, &engine->candidates.items[*at].reads, *read);
	}
}

static struct bz_read *find_twin(const struct bz_candidate *c, const struct bz_read *read)
{
	bz_vec_each(other, &c->distinct)
		if ((*other)->part == read->part &&
		    bz_access_equal(&c->group->space, &(*other)->access, &read->access))
			return *other;
	return NULL;
}

static const char *judge(struct engine *engine, struct bz_candidate *c)
{
	bz_vec_each(read, &c->reads) {
		/* A reshape passes its access on as it is, so it can always join. */
		if (c->node->op != BZ_OP_RESHAPE &&
		    !bz_access_reshape(&c->group->space, &(*read)->access,
				       &c->node->results->shape))
			return "the reshape between them would need a division in the loop";
		if (find_twin(c, *read))
			continue;
		if (c->distinct.count == MAX_ACCESSES)
			return "it is read at too many different places";
		bz_vec_push(engine->arena, &c->distinct, *read);
	}
	return bz_rules_refusal(c);
}

/* The candidate whose group runs first, or NULL. */
static struct bz_candidate *first_candidate(struct engine *engine)
{
	struct bz_candidate *first = NULL;

	bz_vec_each(c, &engine->candidates)
		if (!first || runs_before(c->group, first->group))
			first = c;
	return first;
}

/* If so, whatever waits for the node can wait for that group instead. */
static bool is_computed_in_time(struct engine *engine, const struct bz_node *node)
{
	const struct bz_group *waiter = engine->pending[node->results->id].waiter;
	const struct bz_candidate *first = first_candidate(engine);

	return !waiter || (first && !runs_before(waiter, first->group));
}

/* The candidate whose group could store the node for all the others, if there is one. */
static struct bz_candidate *find_host(struct engine *engine, const struct bz_node *node)
{
	struct bz_candidate *first = first_candidate(engine);
	const struct bz_read *read;

	if (!first || first->refusal || first->distinct.count > 1 ||
	    !is_computed_in_time(engine, node))
		return NULL;
	read = first->distinct.items[0];
	return read->part == BZ_IN_BODY && bz_group_covers(first->group, &read->access) ? first :
											  NULL;
}

static bool transposes_weights(const struct engine *engine, const struct bz_node *node,
			       const struct bz_demand *demand)
{
	const struct bz_estimate *estimate = &engine->estimates[node->results->id];
	const struct bz_shape *shape = &node->results->shape;

	/* What is broadcast reads fewer bytes than it has, and would grow. */
	return node->op == BZ_OP_TRANSPOSE && estimate->constant &&
	       estimate->bytes >= (double)bz_dtypes[node->results->dtype].size &&
	       node->attributes.axes[shape->rank - 1] != shape->rank - 1 &&
	       demand->evaluations >
		       bz_expr_estimate(bz_shape_elements(&engine->fusion->graph->exprs, shape));
}

/* Why the node has to reach memory, or NULL. */
static const char *reason_to_store(struct engine *engine, const struct bz_node *node, bool has_host)
{
	struct bz_demand demand = { .groups = engine->candidates.count, .needs_launch = !has_host };
	enum bz_op_kind kind = bz_ops[node->op].kind;

	if (engine->pending[node->results->id].is_output)
		return "it is an output of the graph";
	if (!is_computed_in_time(engine, node))
		return "a node that is ordered after it runs earlier";
	bz_vec_each(c, &engine->candidates) {
		if (c->refusal)
			return "another reader needs it in memory";
		bz_vec_each(read, &c->distinct) {
			demand.packed |= (*read)->part == BZ_IN_B;
			if ((*read)->part == BZ_IN_BODY)
				demand.evaluations += bz_space_repeats(
					&c->group->space,
					bz_access_dependence(&(*read)->access).axes);
		}
	}
	if (kind == BZ_KIND_REDUCTION || kind == BZ_KIND_CONTRACTION)
		return demand.groups > 1 ? "several groups read it" : NULL;
	if (engine->level->transposes_weights && transposes_weights(engine, node, &demand))
		return "weights that are read many times are transposed once, on loading";
	if (kind == BZ_KIND_SOURCE || bz_is_view(node))
		return NULL;
	return engine->level->reason_to_store(engine->candidates.items, &demand);
}

static void join(struct engine *engine, struct bz_candidate *c, bool stored)
{
	bz_vec_each(read, &c->distinct) {
		(*read)->source = bz_group_add(c->group, c->node, &(*read)->access, (*read)->part);
		(*read)->source->stored = stored;
		(*read)->source->reader = (*read)->reader;
		post_reads(engine, (*read)->source);
	}
	bz_vec_each(read, &c->reads)
		(*read)->source = find_twin(c, *read)->source;
}

/* Whether the node reads all of its source, so that a sibling could share the trip to memory. */
static bool streams(struct engine *engine, const struct bz_node *node,
		    const struct bz_value *source)
{
	struct bz_exprs *exprs = &engine->fusion->graph->exprs;

	return engine->level->merges_siblings && source &&
	       bz_ops[node->op].kind <= BZ_KIND_REDUCTION &&
	       bz_expr_estimate(bz_shape_elements(exprs, &source->shape)) >=
		       bz_expr_estimate(bz_shape_elements(exprs, &node->results->shape));
}

/* The node is offered to the group as if the root had read it, element for element. */
static bool join_sibling(struct engine *engine, struct bz_node *node, struct bz_group *group)
{
	const struct bz_candidate *first = first_candidate(engine);
	const struct bz_group *waiter = engine->pending[node->results->id].waiter;
	struct bz_read read = { node->results, group->members.items[0]->access,
				.reader = group->members.items[0] };
	struct bz_candidate c = { engine->setup, node, &engine->estimates[node->results->id],
				  .group = group };
	struct bz_member *member;

	if ((first && !runs_before(group, first->group)) ||
	    (waiter && !runs_before(group, waiter)) || group->matmul ||
	    !bz_shape_equal(&node->results->shape, &bz_group_root(group)->results->shape))
		return false;
	bz_vec_push(engine->arena, &c.reads, &read);
	if (judge(engine, &c) || !bz_group_covers(group, &read.access))
		return false;
	member = bz_group_add(group, node, &read.access, BZ_IN_BODY);
	member->stored = true;
	post_reads(engine, member);
	bz_vec_push(engine->arena, &engine->fusion->decisions,
		    (struct bz_decision){ node, bz_group_root(group), true,
					  "they are siblings, which read the same input" });
	return true;
}

static bool join_any_sibling(struct engine *engine, struct bz_node *node,
			     const struct pending *source)
{
	size_t count = source->streamers.count;

	for (size_t i = 1; i <= BZ_MIN(count, MAX_SIBLING_OFFERS); i++)
		if (join_sibling(engine, node, source->streamers.items[count - i]))
			return true;
	return false;
}

static void start_group(struct engine *engine, struct bz_node *node)
{
	const struct bz_value *source = engine->estimates[node->results->id].source;
	bool streaming = streams(engine, node, source);
	struct bz_fusion *fusion = engine->fusion;
	struct bz_group *group;

	if (streaming && join_any_sibling(engine, node, &engine->pending[source->id]))
		return;
	group = bz_group_new(fusion->graph, fusion->groups.count, node);
	group->last_matmul = engine->estimates[node->results->id].matmul;
	bz_vec_push(engine->arena, &fusion->groups, group);
	post_reads(engine, group->members.items[0]);
	if (streaming)
		bz_vec_push(engine->arena, &engine->pending[source->id].streamers, group);
}

static const char *reason_to_join(const struct engine *engine, const struct bz_node *node,
				  bool stored)
{
	if (stored)
		return "the group computes each element once, and stores it too";
	if (bz_is_view(node))
		return "it only changes which elements are read";
	if (node->op == BZ_OP_REDUCE)
		return "it runs along the group's rows";
	if (bz_op_contracts(node->op))
		return "the group is its epilogue";
	return engine->candidates.count > 1 ?
		       "it is cheaper to compute in each group than to store" :
		       "it saves a trip to memory";
}

static void visit(struct engine *engine, struct bz_node *node)
{
	struct bz_candidate *host;
	const char *must_store;

	collect_candidates(engine, node);
	bz_vec_each(c, &engine->candidates)
		c->refusal = judge(engine, c);
	host = find_host(engine, node);
	must_store = reason_to_store(engine, node, host != NULL);

	bz_vec_each(c, &engine->candidates) {
		struct bz_decision decision = {
			.producer = node,
			.consumer = c->reads.items[0]->reader->node,
			.fused = !must_store || c == host,
			.reason = c->refusal ? c->refusal : must_store,
		};

		if (decision.fused) {
			join(engine, c, must_store != NULL);
			decision.reason = reason_to_join(engine, node, must_store != NULL);
		}
		bz_vec_push(engine->arena, &engine->fusion->decisions, decision);
	}
	if (must_store && !host)
		start_group(engine, node);
}

#define reverse(vec)                                                 \
	for (size_t i = 0, j = (vec)->count; i + 1 < j; i++, j--) {  \
		__typeof__(*(vec)->items) swapped = (vec)->items[i]; \
		(vec)->items[i] = (vec)->items[j - 1];               \
		(vec)->items[j - 1] = swapped;                       \
	}

static void consider(struct engine *engine, struct bz_node *node)
{
	const struct pending *pending = &engine->pending[node->results->id];

	if (!bz_is_executed(node))
		return;
	/* Before selection, a matmul may have a shape that no output group can hold. */
	if (bz_ops[node->op].kind == BZ_KIND_CONTROL ||
	    (bz_op_contracts(node->op) && engine->setup->before_selection)) {
		for (size_t i = 0; i < node->operand_count; i++)
			engine->pending[bz_operand(node, i)->id].is_output = true;
	} else if (node->op == BZ_OP_STORE) {
		start_group(engine, node);
	} else if (pending->reads.count || pending->is_output || pending->waiter) {
		visit(engine, node);
	}
}

static struct bz_fusion *form_groups(struct bz_graph *graph, const struct bz_fusion_setup *setup)
{
	struct engine engine = {
		.fusion = bz_new(graph->arena, struct bz_fusion),
		.arena = graph->arena,
		.setup = setup,
		.level = &bz_levels[setup->options.level],
		.estimates = bz_estimate_values(graph),
		.pending = bz_new_array(graph->arena, struct pending, graph->value_count),
		.candidate_of = bz_new_array(graph->arena, size_t, graph->value_count),
	};

	engine.fusion->graph = graph;
	engine.fusion->level = setup->options.level;
	bz_vec_each(result, &graph->body.results)
		engine.pending[(*result)->value->id].is_output = true;
	bz_each_node_reverse(node, &graph->body)
		consider(&engine, node);
	reverse(&engine.fusion->groups);
	reverse(&engine.fusion->decisions);
	if (engine.level->finds_attention)
		bz_find_attention(engine.fusion, setup->target);
	return engine.fusion;
}

/* Attention needs no copies made of its operands for a library, but it is only found afterwards. */
struct bz_fusion *bz_fuse(struct bz_graph *graph, const struct bz_fusion_setup *setup)
{
	struct bz_fusion *fusion = form_groups(graph, setup);
	struct bz_fusion_setup informed = *setup;

	informed.in_attention = setup->target->library_work ? bz_attention_matmuls(fusion) : NULL;
	return informed.in_attention ? form_groups(graph, &informed) : fusion;
}
