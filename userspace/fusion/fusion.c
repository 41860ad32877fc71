// SPDX-License-Identifier: MIT
/*
 * The fusion engine. It visits each node once, from the outputs backwards. By then every reader
 * of the node is in a group, and has said which elements it reads. The node then
 *
 *  - joins all of those groups and never reaches memory, if the rules let it and that is cheapest;
 *  - or joins the one that runs first, which also stores it for the others;
 *  - or starts a group of its own.
 *
 * A group runs where its root stands in the graph, and a value is stored by a group that runs
 * before all its other readers. So no cycle can form, and none has to be searched for.
 */
#include "fusion/fusion.h"

#include "base/error.h"
#include "fusion/rules.h"

/* Of one node in one group. Chained stencils multiply them. */
#define MAX_ACCESSES 64

struct pending {
	BZ_VEC(struct bz_read *) reads;
	bool is_output;
};

struct engine {
	struct bz_fusion *fusion;
	struct bz_arena *arena;
	enum bz_fusion_level level;
	const struct bz_prices *prices;
	const struct bz_estimate *estimates; /* by value */
	struct pending *pending;	     /* by value */
	size_t *candidate_of;		     /* by group: a position in @candidates, if current */
	BZ_VEC(struct bz_candidate) candidates; /* of the node being visited */
};

static void post_reads(struct engine *engine, struct bz_member *member)
{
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
					    .prices = engine->prices,
					    .group = group,
				    });
		}
		bz_vec_push(engine->arena, &engine->candidates.items[*at].reads, *read);
	}
}

static struct bz_read *find_twin(const struct bz_candidate *c, const struct bz_read *read)
{
	bz_vec_each(other, &c->distinct)
		if ((*other)->stage == read->stage &&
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
	return bz_rules_refusal(engine->level, c);
}

/* The candidate whose group could store the node for all the others, if there is one. */
static struct bz_candidate *find_host(struct engine *engine)
{
	struct bz_candidate *first = NULL;
	const struct bz_read *read;

	bz_vec_each(c, &engine->candidates)
		if (!first || c->group->number > first->group->number)
			first = c;
	if (!first || first->refusal || first->distinct.count > 1)
		return NULL;
	read = first->distinct.items[0];
	return read->stage == BZ_STAGE_BODY && bz_group_covers(first->group, &read->access) ?
		       first :
		       NULL;
}

/* Why the node has to reach memory, or NULL. */
static const char *reason_to_store(struct engine *engine, const struct bz_node *node, bool has_host)
{
	struct bz_demand demand = { .groups = engine->candidates.count, .needs_launch = !has_host };
	enum bz_op_kind kind = bz_ops[node->op].kind;
	const struct bz_value *value = node->results;
	bool packed = false;

	if (engine->pending[value->id].is_output)
		return "it is an output of the graph";
	bz_vec_each(c, &engine->candidates) {
		if (c->refusal)
			return "another reader needs it in memory";
		bz_vec_each(read, &c->distinct) {
			packed |= (*read)->stage == BZ_STAGE_RIGHT;
			if ((*read)->stage == BZ_STAGE_BODY)
				demand.evaluations += bz_space_repeats(
					&c->group->space,
					bz_access_dependence(&(*read)->access).axes);
		}
	}
	if (kind == BZ_KIND_REDUCTION || kind == BZ_KIND_CONTRACTION)
		return demand.groups > 1 ? "several groups read it" : NULL;
	if (kind == BZ_KIND_SOURCE || bz_is_view(node) || (packed && demand.groups == 1) ||
	    bz_recomputing_pays(engine->prices, &engine->fusion->graph->exprs, value,
				&engine->estimates[value->id], &demand))
		return NULL;
	return "computing it again would cost more than storing it";
}

static void join(struct engine *engine, struct bz_candidate *c, bool stored)
{
	bz_vec_each(read, &c->distinct) {
		(*read)->source = bz_group_add(c->group, c->node, &(*read)->access, (*read)->stage);
		(*read)->source->stored = stored;
		post_reads(engine, (*read)->source);
	}
	bz_vec_each(read, &c->reads)
		(*read)->source = find_twin(c, *read)->source;
}

static void start_group(struct engine *engine, struct bz_node *node)
{
	struct bz_fusion *fusion = engine->fusion;
	struct bz_group *group = bz_group_new(fusion->graph, fusion->groups.count, node);

	bz_vec_push(engine->arena, &fusion->groups, group);
	post_reads(engine, group->members.items[0]);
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
	if (node->op == BZ_OP_CONTRACT)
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
	host = find_host(engine);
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

struct bz_fusion *bz_fuse(struct bz_graph *graph, enum bz_fusion_level level,
			  const struct bz_prices *prices)
{
	struct engine engine = {
		.fusion = bz_new(graph->arena, struct bz_fusion),
		.arena = graph->arena,
		.level = level,
		.prices = prices,
		.estimates = bz_estimate_values(graph),
		.pending = bz_new_array(graph->arena, struct pending, graph->value_count),
		.candidate_of = bz_new_array(graph->arena, size_t, graph->value_count),
	};

	engine.fusion->graph = graph;
	bz_vec_each(result, &graph->body.results)
		engine.pending[(*result)->value->id].is_output = true;
	bz_each_node_reverse(node, &graph->body) {
		const struct pending *pending = &engine.pending[node->results->id];

		if (node->op != BZ_OP_CONSTANT && (pending->reads.count || pending->is_output))
			visit(&engine, node);
	}
	reverse(&engine.fusion->groups);
	reverse(&engine.fusion->decisions);
	return engine.fusion;
}
