// SPDX-License-Identifier: MIT
/* The reader and the importer's rules. tests/python/test_operators.py checks the operators. */
#include <stdlib.h>
#include <string.h>

#include "compiler/ir/verify.h"
#include "compiler/onnx/import.h"
#include "compiler/pipeline.h"
#include "graph_fixture.h"
#include "random_data.h"

enum {
	FLOAT = 1,
	INT64 = 7,
	STRING = 8
};

static void put_varint(struct bz_text *out, uint64_t value)
{
	do {
		uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);

		bz_text_append(out, &byte, 1);
	} while (value >>= 7);
}

static void put_number(struct bz_text *out, int field, int64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_bytes(struct bz_text *out, int field, const void *data, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	bz_text_append(out, data, size);
}

static void put_message(struct bz_text *out, int field, const struct bz_text *message)
{
	put_bytes(out, field, message->data, message->length);
}

/* A field for each of the @words, which spaces separate. */
static void put_words(struct bz_text *out, int field, const char *words)
{
	for (size_t length; *words; words += length + (words[length] == ' ')) {
		length = strcspn(words, " ");
		put_bytes(out, field, words, length);
	}
}

static struct bz_text node(struct bz_arena *arena, const char *op, const char *inputs,
			   const char *outputs)
{
	struct bz_text message = { .arena = arena };

	put_words(&message, 1, inputs);
	put_words(&message, 2, outputs);
	put_words(&message, 4, op);
	return message;
}

static void add_node(struct bz_text *graph, const char *op, const char *inputs, const char *outputs)
{
	struct bz_text message = node(graph->arena, op, inputs, outputs);

	put_message(graph, 1, &message);
}

static void add_concat(struct bz_text *graph, const char *inputs, const char *output)
{
	struct bz_text message = node(graph->arena, "Concat", inputs, output);
	struct bz_text axis = { .arena = graph->arena };

	put_words(&axis, 1, "axis");
	put_number(&axis, 3, 0);
	put_number(&axis, 20, 2);
	put_message(&message, 5, &axis);
	put_message(graph, 1, &message);
}

/* @dims are numbers, names, or "-" for an axis of which nothing is said. */
static void add_input(struct bz_text *graph, const char *name, int type, const char *dims)
{
	struct bz_text shape = { .arena = graph->arena }, tensor = shape, wrapper = shape,
		       info = shape;

	for (char *rest, *dim = strtok_r(bz_strdup(graph->arena, dims), " ", &rest); dim;
	     dim = strtok_r(NULL, " ", &rest)) {
		struct bz_text dimension = { .arena = graph->arena };

		if (*dim >= '0' && *dim <= '9')
			put_number(&dimension, 1, strtoll(dim, NULL, 10));
		else if (*dim != '-')
			put_words(&dimension, 2, dim);
		put_message(&shape, 1, &dimension);
	}
	put_number(&tensor, 1, type);
	put_message(&tensor, 2, &shape);
	put_message(&wrapper, 1, &tensor);
	put_words(&info, 1, name);
	put_message(&info, 2, &wrapper);
	put_message(graph, 11, &info);
}

/* A vector without its elements. */
static struct bz_text vector(struct bz_arena *arena, const char *name, int type, int64_t length)
{
	struct bz_text tensor = { .arena = arena };

	put_number(&tensor, 1, length);
	put_number(&tensor, 2, type);
	put_words(&tensor, 8, name);
	return tensor;
}

static void add_integer(struct bz_text *graph, const char *name, int64_t value)
{
	struct bz_text tensor = vector(graph->arena, name, INT64, 1);

	put_number(&tensor, 7, value);
	put_message(graph, 5, &tensor);
}

static void add_weights(struct bz_text *graph, const char *name, int64_t claimed_length)
{
	static const float weights[] = { 1, 2, 3, 4 };
	struct bz_text tensor = vector(graph->arena, name, FLOAT, claimed_length);

	put_bytes(&tensor, 9, weights, sizeof(weights));
	put_message(graph, 5, &tensor);
}

/* The output is always called y. */
static struct bz_span model_of(const struct bz_text *body, int ir_version, int opset)
{
	struct bz_text model = { .arena = body->arena }, graph = model, output = model, set = model;

	bz_text_append(&graph, body->data, body->length);
	put_words(&output, 1, "y");
	put_message(&graph, 12, &output);
	put_number(&set, 2, opset);
	put_number(&model, 1, ir_version);
	put_message(&model, 7, &graph);
	put_message(&model, 8, &set);
	return (struct bz_span){ model.data, model.length };
}

struct attempt {
	struct bz_arena *arena;
	struct bz_span file;
	struct bz_graph *graph;
};

static void import_and_optimise(void *context)
{
	struct attempt *attempt = context;
	struct bz_pass_setup setup = bz_default_pass_setup(attempt->arena);

	attempt->graph = bz_onnx_import(
		attempt->arena,
		&(struct bz_onnx_source){ attempt->file, .lasting = attempt->arena });
	bz_graph_verify(attempt->graph);
	bz_run_pipeline(attempt->graph, &setup);
}

static struct bz_graph *import(const struct bz_text *body, int ir_version)
{
	struct attempt attempt = { body->arena, model_of(body, ir_version, 18), NULL };

	import_and_optimise(&attempt);
	return attempt.graph;
}

static struct braze_error *try_file(struct bz_arena *arena, const void *data, size_t size)
{
	return bz_try(import_and_optimise,
		      &(struct attempt){ arena, { bz_memdup(arena, data, size), size }, NULL });
}

static struct braze_error *try_graph(const struct bz_text *body, int opset)
{
	struct bz_span file = model_of(body, 8, opset);

	return try_file(body->arena, file.data, file.size);
}

/* A table cut to the input's length and added to it, then a reshape by a computed shape. */
static struct bz_text shape_arithmetic(struct bz_arena *arena)
{
	struct bz_text graph = { .arena = arena };

	add_input(&graph, "x", FLOAT, "- seq");
	add_weights(&graph, "table", 4);
	add_integer(&graph, "zero", 0);
	add_integer(&graph, "last", -1);
	add_node(&graph, "Shape", "x", "shape");
	add_node(&graph, "Gather", "shape last", "length");
	add_node(&graph, "Slice", "table zero length", "positions");
	add_node(&graph, "Add", "x positions", "sum");
	add_concat(&graph, "length last", "target");
	add_node(&graph, "Reshape", "sum target", "y");
	return graph;
}

static void shapes_are_symbolic_and_guarded(struct bz_arena *arena)
{
	struct bz_text body = shape_arithmetic(arena);
	struct bz_graph *graph = import(&body, 8);

	assert_int_equal(graph->source_node_count, 6);
	assert_non_null(strstr(graph_text(graph),
			       "guard seq <= 4 from \"Add:sum, which reads the table table,\"\n"));
	assert_string_equal(bz_shape_string(arena, &graph->body.results.items[0]->value->shape),
			    "[seq, \"x[0]\"]");
	bz_each_node(made, &graph->body)
		assert_int_equal(made->results->dtype, BRAZE_FLOAT32);
}

static void raw_weights_stay_in_the_file(struct bz_arena *arena)
{
	struct bz_text body = shape_arithmetic(arena);
	struct bz_graph *graph = import(&body, 8);
	struct bz_span file = graph->mappings.items[0];

	assert_int_equal(graph->body.first->op, BZ_OP_CONSTANT);
	assert_in_range((uintptr_t)graph->body.first->attributes.data, (uintptr_t)file.data,
			(uintptr_t)file.data + file.size);
}

static void huge_splats_take_no_memory(struct bz_arena *arena)
{
	struct bz_text body = { .arena = arena };

	add_integer(&body, "size", (int64_t)1 << 40);
	add_node(&body, "ConstantOfShape", "size", "zeros");
	add_node(&body, "Exp", "zeros", "y");
	assert_string_equal(graph_text(import(&body, 8)),
			    "source_nodes 2\n"
			    "%0: float32[] = constant [1] from \"Exp:y\"\n"
			    "%1: float32[1099511627776] = broadcast %0 axes=[] from \"Exp:y\"\n"
			    "output y = %1\n");
}

static void initialised_input_depends_on_ir_version(struct bz_arena *arena)
{
	struct bz_text body = { .arena = arena };

	add_input(&body, "k", FLOAT, "4");
	add_weights(&body, "k", 4);
	add_node(&body, "Neg", "k", "y");
	assert_non_null(strstr(graph_text(import(&body, 4)), "input k: float32[4] = [1, 2, 3, 4]"));
	assert_non_null(strstr(graph_text(import(&body, 3)), "constant [-1, -2, -3, -4]"));
}

static void unsupported_operators_are_listed_at_once(struct bz_arena *arena)
{
	struct bz_text body = { .arena = arena }, branch = body, attribute = body;
	struct bz_text custom = node(arena, "Add", "a a", "c"),
		       choice = node(arena, "If", "c", "y");

	add_node(&body, "Frobnicate", "undefined", "a");
	add_node(&body, "Frobnicate", "a", "b");
	put_words(&custom, 7, "com.example");
	put_message(&body, 1, &custom);
	add_node(&branch, "Hidden", "c", "d");
	put_message(&attribute, 6, &branch);
	put_message(&choice, 5, &attribute);
	put_message(&body, 1, &choice);
	assert_error(try_graph(&body, 18), BRAZE_ERROR_UNSUPPORTED,
		     "unsupported operators: Frobnicate (2 nodes), com.example.Add (1 node), "
		     "Hidden (1 node)");
}

static void bad_nodes_are_named(struct bz_arena *arena)
{
	static const struct {
		const char *op, *inputs, *outputs;
		enum braze_error_code code;
		const char *message;
	} rows[] = {
		{ "Add", "x", "y", BRAZE_ERROR_MODEL, "Add node 'Add:y': input 1 is missing" },
		{ "Neg", "x x", "y", BRAZE_ERROR_MODEL, "it takes at most 1 inputs, but has 2" },
		{ "Neg", "y", "y", BRAZE_ERROR_MODEL, "the graph has a cycle" },
		{ "Neg", "x", "x", BRAZE_ERROR_MODEL, "'x' is defined twice" },
		{ "Neg", "x", "z", BRAZE_ERROR_MODEL, "output 'y': 'y' is no input" },
		{ "Neg", "x", "y z", BRAZE_ERROR_UNSUPPORTED, "output 1 is not supported" },
		{ "Add", "x four", "y", BRAZE_ERROR_MODEL, "sizes 3 and 4 do not broadcast" },
		{ "Add", "x i", "y", BRAZE_ERROR_MODEL, "the element types differ" },
		{ "Cast", "x", "y", BRAZE_ERROR_MODEL, "attribute to is missing" },
		{ "Unsqueeze", "x i", "y", BRAZE_ERROR_UNSUPPORTED, "axes follows from input 'i'" },
		{ "Unsqueeze", "x nine", "y", BRAZE_ERROR_MODEL, "axis 9 is out of range" },
		{ "Neg", "short", "y", BRAZE_ERROR_MODEL,
		  "'short': the tensor has 16 bytes of data" },
		{ "Neg", "words", "y", BRAZE_ERROR_UNSUPPORTED, "element type string" },
		{ "Neg", "outside", "y", BRAZE_ERROR_MODEL, "'outside': its data is external" },
		{ "Neg", "\x1b[0m", "y", BRAZE_ERROR_MODEL, "not printable UTF-8" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++) {
		struct bz_text body = { .arena = arena };
		struct bz_text words = vector(arena, "words", STRING, 0);
		struct bz_text outside = vector(arena, "outside", FLOAT, 1);

		add_input(&body, "x", FLOAT, "n 3");
		add_input(&body, "i", INT64, "1");
		add_integer(&body, "nine", 9);
		add_weights(&body, "four", 4);
		add_weights(&body, "short", (int64_t)1 << 40);
		put_message(&body, 5, &words);
		put_number(&outside, 14, 1);
		put_message(&body, 5, &outside);
		add_node(&body, rows[i].op, rows[i].inputs, rows[i].outputs);
		assert_error(try_graph(&body, 18), rows[i].code, rows[i].message);
	}
}

static void other_files_are_recognised(struct bz_arena *arena)
{
	static const char *const rows[][2] = {
		{ "", "the file is empty" },
		{ "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer" },
		{ "<!DOCTYPE html>", "not an ONNX model" },
		{ "PK\3\4", "not an ONNX model" },
	};
	struct bz_text body = shape_arithmetic(arena);
	struct bz_span file = model_of(&body, 8, 18);

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++)
		assert_error(try_file(arena, rows[i][0], strlen(rows[i][0])), BRAZE_ERROR_MODEL,
			     rows[i][1]);
	for (size_t size = 1; size < file.size; size++)
		assert_error(try_file(arena, file.data, size), BRAZE_ERROR_MODEL, "truncated");
	assert_error(try_graph(&body, 6), BRAZE_ERROR_UNSUPPORTED, "opset 6 is not supported");
}

static void damage_is_never_an_internal_error(struct bz_arena *arena)
{
	struct bz_text body = shape_arithmetic(arena);
	struct bz_span file = model_of(&body, 8, 18);
	struct random random = { 1 };

	for (size_t i = 0; i < 20 * file.size; i++) {
		struct bz_arena scratch = { 0 };
		uint8_t *bytes = bz_memdup(&scratch, file.data, file.size);
		struct braze_error *error;

		bytes[i % file.size] ^= random_between(&random, 1, i % 2 ? 7 : UINT8_MAX);
		error = try_file(&scratch, bytes, file.size);
		if (error && braze_error_code(error) == BRAZE_ERROR_INTERNAL)
			fail_msg("byte %zu: %s", i % file.size, braze_error_message(error));
		braze_error_free(error);
		bz_arena_release(&scratch);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(shapes_are_symbolic_and_guarded),
		arena_test(raw_weights_stay_in_the_file),
		arena_test(huge_splats_take_no_memory),
		arena_test(initialised_input_depends_on_ir_version),
		arena_test(unsupported_operators_are_listed_at_once),
		arena_test(bad_nodes_are_named),
		arena_test(other_files_are_recognised),
		arena_test(damage_is_never_an_internal_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
