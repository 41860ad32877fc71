/* SPDX-License-Identifier: MIT */
/* What the printer and the parser of the text form must agree on. */
#ifndef BZ_TEXT_SYNTAX_H
#define BZ_TEXT_SYNTAX_H

#include "compiler/ir/graph.h"
#include "compiler/shape/name.h"

#define BZ_TEXT_MAGIC "braze-graph"
#define BZ_TEXT_VERSION 1

/* An operation's attributes are written in this order. */
enum bz_attribute_kind {
	BZ_ATTRIBUTE_DATA,
	BZ_ATTRIBUTE_SIZES,
	BZ_ATTRIBUTE_AXIS,
	BZ_ATTRIBUTE_AXES,
	BZ_ATTRIBUTE_COMBINER,
	BZ_ATTRIBUTE_REDUCED,
	BZ_ATTRIBUTE_STARTS,
	BZ_ATTRIBUTE_STEPS,
	BZ_ATTRIBUTE_COUNT
};

/* Each is written as "name=value", or as the value alone where its name is NULL. */
extern const char *const bz_attribute_names[BZ_ATTRIBUTE_COUNT];

bool bz_op_has_attribute(enum bz_op op, enum bz_attribute_kind kind);

/* The name of BZ_PLACE_UNKNOWN is NULL, because that placement is not written. */
extern const char *const bz_placement_names[BZ_PLACE_GPU + 1];

/* Returns the placement of this name, and raises if there is none. */
enum bz_placement bz_placement_named(const char *name);

/* Writes @element so that bz_element_parse() gives the same bits, whatever the locale. */
void bz_element_print(struct bz_text *text, enum braze_dtype dtype, const void *element);

/* Returns false unless all of @word spells a value of @dtype. */
bool bz_element_parse(const char *word, enum braze_dtype dtype, void *element);

#endif
