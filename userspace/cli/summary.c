// SPDX-License-Identifier: MIT
/*
 * The text of `braze explain`: totals, ports, a table of kernels, and the refused fusions. It fits
 * the terminal and says once what a model repeats; --json has everything in full.
 */
#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "cli/report.h"
#include "cli/terminal.h"

/* A layer of more kernels than this is not recognised when it repeats. */
#define LONGEST_LAYER 256

#define MOST_EXAMPLES 3
#define GAP 2

enum {
	NAME,
	KIND,
	RESULT,
	BYTES,
	OPERATIONS,
	NODES,
	COLUMNS
};

static const struct {
	const char *heading;
	bool is_number;
	size_t fewest; /* It is made no narrower than this. */
} columns[COLUMNS] = {
	[NAME] = { "Kernel", false, 10 },   [KIND] = { "Kind", false, 9 },
	[RESULT] = { "Result", false, 12 }, [BYTES] = { "Bytes", true, 6 },
	[OPERATIONS] = { "Ops", true, 6 },  [NODES] = { "Nodes", false, 7 },
};

struct row {
	const char *cells[COLUMNS];
	const struct braze_kernel *kernel;
	const void *likeness; /* Rows that differ only in their nodes have the same. */
};

/* Things that are listed once with their number. */
struct bucket {
	size_t count;
	const void *first[MOST_EXAMPLES];
};

struct buckets {
	struct bz_map by_key;
	BZ_VEC(struct bucket *) in_order;
};

struct summary {
	struct cli *cli;
	struct bz_arena *arena;
	const struct braze_model *model;
	const struct braze_report *report;
	size_t width, widths[COLUMNS];
};

static void print_line(const struct summary *s, const char *line)
{
	cli_print(stdout, "%s", terminal_head(s->arena, line, s->width));
}

#define say(s, ...) print_line(s, bz_format((s)->arena, __VA_ARGS__))

static const struct bucket *sort_into(struct bz_arena *arena, struct buckets *buckets,
				      const char *key, const void *item)
{
	struct bucket **slot =
		(struct bucket **)bz_map_slot(arena, &buckets->by_key, key, strlen(key));

	if (!*slot) {
		*slot = bz_new(arena, struct bucket);
		bz_vec_push(arena, &buckets->in_order, *slot);
	}
	if ((*slot)->count < MOST_EXAMPLES)
		(*slot)->first[(*slot)->count] = item;
	(*slot)->count++;
	return *slot;
}

static const char *without_digits(struct bz_arena *arena, const char *text)
{
	char *copy = bz_strdup(arena, text), *end = copy;

	for (; *text; text++)
		if (!isdigit((unsigned char)*text))
			*end++ = *text;
	*end = '\0';
	return copy;
}

static void print_totals(const struct summary *s)
{
	const struct braze_report *report = s->report;
	struct bz_text kinds = { .arena = s->arena };
	double bytes = 0, operations = 0;
	struct buckets by_kind = { 0 };
	size_t unknown = 0;

	for (size_t i = 0; i < report->kernel_count; i++) {
		const struct braze_kernel *kernel = report->kernels[i];
		int64_t own_bytes = report_amount(s->cli, kernel->bytes);
		int64_t own_operations = report_amount(s->cli, kernel->operations);

		sort_into(s->arena, &by_kind, kernel->kind, kernel->kind);
		if (own_bytes < 0 || own_operations < 0) {
			unknown++;
		} else if (!kernel->once) {
			bytes += (double)own_bytes;
			operations += (double)own_operations;
		}
	}
	bz_vec_each(kind, &by_kind.in_order)
		bz_text_printf(&kinds, "%s%zu %s", kinds.length ? ", " : "", (*kind)->count,
			       (const char *)(*kind)->first[0]);
	say(s, "%zu nodes in, %zu kernels out, for %s", report->nodes, report->kernel_count,
	    braze_model_device(s->model));
	say(s, "kinds   %s", bz_text_string(&kinds));
	if (report->stages)
		say(s, "stages  %zu, each counted once", report->stages);
	if (unknown < report->kernel_count)
		say(s, "total   %s bytes moved, %s operations", report_rounded(s->arena, bytes),
		    report_rounded(s->arena, operations));
	if (unknown)
		say(s, "%s leaves out %zu kernels that need --dim NAME=N, or data, for their sizes",
		    unknown < report->kernel_count ? "       " : "total  ", unknown);
}

static const char *port_remark(const struct braze_port *port)
{
	return port->optional ? ", optional" :
	       port->written  ? ", written in place" :
	       port->kept     ? ", kept by a state" :
				"";
}

/* A decoder has a pair of caches for each layer, whose names differ only in a number. */
static void print_ports(const struct summary *s, const char *role,
			const struct braze_port *(*port_at)(const struct braze_model *, size_t))
{
	const struct braze_port *port;
	struct buckets alike = { 0 };

	for (size_t i = 0; (port = port_at(s->model, i)); i++)
		sort_into(s->arena, &alike,
			  bz_format(s->arena, "%s %s%s", without_digits(s->arena, port->name),
				    cli_port_type(s->arena, port), port_remark(port)),
			  port);
	bz_vec_each(at, &alike.in_order) {
		size_t count = (*at)->count, shown = count > MOST_EXAMPLES ? 1 : count;

		for (size_t i = 0; i < shown; i++) {
			port = (*at)->first[i];
			say(s, "%-6s  %s%s: %s%s", role, port->name,
			    shown < count ? bz_format(s->arena, " and %zu like it", count - 1) : "",
			    cli_port_type(s->arena, port), port_remark(port));
		}
	}
}

/* A node's name ends in what is particular to it, so a list that does not fit keeps the end. */
static const char *nodes_within(const struct summary *s, const struct braze_kernel *kernel,
				size_t width)
{
	const char *const *names = kernel->node_count ? kernel->nodes : kernel->ops;
	size_t count = kernel->node_count ?: kernel->op_count, shown = count;
	const char *rest = "";
	size_t needed = 0;

	for (size_t i = 0; i < count; i++)
		needed += terminal_width(names[i]) + (i > 0);
	while (shown > 1 && needed + strlen(rest) > width) {
		needed -= terminal_width(names[--shown]) + 1;
		rest = bz_format(s->arena, " +%zu", count - shown);
	}
	return terminal_tail(
		s->arena,
		bz_format(s->arena, "%s%s", report_list(s->arena, names, shown, shown), rest),
		width);
}

static struct row row_of(const struct summary *s, const struct braze_kernel *kernel,
			 struct buckets *alike)
{
	struct row row = { .kernel = kernel };
	struct bz_text key = { .arena = s->arena };

	row.cells[NAME] = kernel->name;
	row.cells[KIND] = bz_format(s->arena, "%s%s", kernel->kind, kernel->once ? ", once" : "");
	row.cells[RESULT] = report_result(s->cli, kernel);
	row.cells[BYTES] = report_amount_text(s->cli, kernel->bytes);
	row.cells[OPERATIONS] = report_amount_text(s->cli, kernel->operations);
	for (int column = 0; column < NODES; column++)
		bz_text_printf(&key, "%s\n", row.cells[column]);
	row.cells[NODES] = nodes_within(s, kernel, s->width);
	row.likeness = sort_into(s->arena, alike, bz_text_string(&key), kernel);
	return row;
}

/* Amounts give way sooner than names and shapes, for those that are long are expressions. */
static size_t excess_of(const struct summary *s, int column)
{
	return s->widths[column] <= columns[column].fewest ?
		       0 :
		       s->widths[column] * (columns[column].is_number ? 4 : 1);
}

static void choose_widths(struct summary *s, const struct row *rows, size_t count)
{
	size_t total = (size_t)GAP * (COLUMNS - 1);

	for (int column = 0; column < COLUMNS; column++) {
		size_t width = strlen(columns[column].heading);

		for (size_t i = 0; i < count; i++)
			width = BZ_MAX(width, terminal_width(rows[i].cells[column]));
		total += s->widths[column] = BZ_MIN(width, s->width);
	}
	for (; total > s->width; total--) {
		int widest = 0;

		for (int column = 1; column < COLUMNS; column++)
			if (excess_of(s, column) > excess_of(s, widest))
				widest = column;
		s->widths[widest]--;
	}
}

static void print_row(const struct summary *s, const struct row *row)
{
	struct bz_text line = { .arena = s->arena };

	for (int column = 0; column < NODES; column++) {
		const char *cell = terminal_head(s->arena, row->cells[column], s->widths[column]);
		int spare, before;

		/* Part of an expression would mislead. */
		if (columns[column].is_number && cell != row->cells[column])
			cell = "?";
		spare = (int)(s->widths[column] - terminal_width(cell));
		before = columns[column].is_number ? spare : 0;
		bz_text_printf(&line, "%*s%s%*s", before, "", cell, spare - before + GAP, "");
	}
	say(s, "%s%s", line.data,
	    row->kernel ? nodes_within(s, row->kernel, s->widths[NODES]) : row->cells[NODES]);
}

/* Returns how often the first *@length rows repeat at once, for the length that folds the most. */
static size_t find_repeats(const struct row *rows, size_t count, size_t *length)
{
	size_t best = 0;

	*length = 1;
	for (size_t period = 1; period <= BZ_MIN(count / 2, LONGEST_LAYER); period++) {
		size_t same = 0;

		while (period + same < count && rows[period + same].likeness == rows[same].likeness)
			same++;
		if (same / period * period > BZ_MAX(best * *length, 1)) {
			best = same / period;
			*length = period;
		}
	}
	return best;
}

static void print_kernels(struct summary *s)
{
	size_t count = s->report->kernel_count;
	struct row *rows = bz_new_array(s->arena, struct row, count), headings = { 0 };
	struct buckets alike = { 0 };

	for (int column = 0; column < COLUMNS; column++)
		headings.cells[column] = columns[column].heading;
	for (size_t i = 0; i < count; i++)
		rows[i] = row_of(s, s->report->kernels[i], &alike);
	choose_widths(s, rows, count);
	putchar('\n');
	print_row(s, &headings);
	for (size_t at = 0, length; at < count;) {
		size_t repeats = find_repeats(rows + at, count - at, &length);

		for (size_t i = 0; i < length; i++)
			print_row(s, &rows[at + i]);
		if (repeats)
			say(s, "  (the last %s, %zu more time%s)",
			    length > 1 ? bz_format(s->arena, "%zu kernels", length) : "kernel",
			    repeats, repeats > 1 ? "s" : "");
		at += length * (1 + repeats);
	}
}

static void print_refusals(const struct summary *s)
{
	struct buckets by_reason = { 0 }, pairs = { 0 };
	size_t half = (s->width - strlen("     into ")) / 2;

	for (size_t i = 0; i < s->report->decision_count; i++) {
		const struct braze_decision *decision = s->report->decisions[i];
		const char *pair =
			bz_format(s->arena, "%s\n%s", decision->producer, decision->consumer);

		if (!decision->fused && sort_into(s->arena, &pairs, pair, decision)->count == 1)
			sort_into(s->arena, &by_reason, without_digits(s->arena, decision->reason),
				  decision);
	}
	if (by_reason.in_order.count)
		puts("\nNot fused:");
	bz_vec_each(at, &by_reason.in_order) {
		const struct braze_decision *decision = (*at)->first[0];

		say(s, "  %s", decision->reason);
		for (size_t i = 0; i < BZ_MIN((*at)->count, MOST_EXAMPLES); i++) {
			decision = (*at)->first[i];
			say(s, "    %s into %s", terminal_tail(s->arena, decision->producer, half),
			    terminal_tail(s->arena, decision->consumer, half));
		}
		if ((*at)->count > MOST_EXAMPLES)
			say(s, "    and %zu more", (*at)->count - MOST_EXAMPLES);
	}
}

void report_print_summary(struct cli *cli, const struct braze_model *model)
{
	struct summary s = { cli, &cli->arena, model, report_of(model),
			     .width = terminal_columns() };

	print_totals(&s);
	print_ports(&s, "input", braze_model_input);
	print_ports(&s, "output", braze_model_output);
	print_kernels(&s);
	print_refusals(&s);
}
