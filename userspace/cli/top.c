// SPDX-License-Identifier: MIT
/* What the driver's tenants and clients use: rates for a person, totals for a program. */
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/cli.h"
#include "cli/top_sample.h"

#define DEFAULT_SECONDS 1
#define CLEAR_SCREEN "\033[H\033[2J"
#define NS_PER_SECOND 1000000000

/* The clients of one tenant. */
struct tenant {
	const struct top_client *clients;
	size_t count;
};

/* Start with a zeroed @tenant. Returns false after the last. */
static bool next_tenant(const struct top_sample *sample, struct tenant *tenant)
{
	const struct top_client *clients = sample->clients.items;
	size_t first = tenant->clients ? tenant->clients - clients + tenant->count : 0, end = first;

	while (end < sample->clients.count && clients[end].tenant_id == clients[first].tenant_id)
		end++;
	if (end > first)
		*tenant = (struct tenant){ clients + first, end - first };
	return end > first;
}

/* Of @count clients, what they hold, and what they have used since @before, which may be NULL. */
static void sum_usage(const struct top_client *clients, size_t count,
		      const struct top_sample *before, uint64_t sums[TOP_USAGES])
{
	memset(sums, 0, TOP_USAGES * sizeof(*sums));
	for (const struct top_client *client = clients; client < clients + count; client++) {
		const struct top_client *old = before ? top_find(before, client) : NULL;

		for (int i = 0; i < TOP_USAGES; i++)
			sums[i] += client->usage[i] -
				   (old && i < TOP_MEMORY_BYTES ? old->usage[i] : 0);
	}
}

static void print_row(const struct top_client *clients, size_t count,
		      const struct top_sample *before, double seconds, const char *name)
{
	uint64_t sums[TOP_USAGES];
	double jobs;

	sum_usage(clients, count, before, sums);
	jobs = (double)sums[TOP_JOBS];
	cli_print(stdout, "%6.1f %6.1f %8.1f %9.2f %11.1f %10.1f %9.1f  %s",
		  100 * (double)sums[TOP_GPU_NS] / NS_PER_SECOND / seconds,
		  100 * (double)sums[TOP_CPU_NS] / NS_PER_SECOND / seconds, jobs / seconds,
		  jobs ? (double)sums[TOP_WAIT_NS] / 1e6 / jobs : 0,
		  (double)sums[TOP_FALLBACKS] / seconds, (double)sums[TOP_MEMORY_BYTES] / (1 << 20),
		  (double)sums[TOP_GPU_MEMORY_BYTES] / (1 << 20), name);
}

static void print_table(struct bz_arena *arena, const struct top_sample *before,
			const struct top_sample *now)
{
	double seconds = (double)(now->time_ns - before->time_ns) / NS_PER_SECOND;
	struct tenant tenant = { 0 };

	bz_vec_each(node, &now->nodes)
		cli_print(stdout,
			  "%s: GPUs %" PRIu64 ", clients %" PRIu64 "; jobs so far: %" PRIu64
			  " on a GPU, %" PRIu64 " on the CPU, %" PRIu64 " failed",
			  node->name, node->totals[TOP_GPUS], node->totals[TOP_CLIENTS],
			  node->totals[TOP_GPU_JOBS], node->totals[TOP_CPU_JOBS],
			  node->totals[TOP_FAILED_JOBS]);
	cli_print(stdout, "%6s %6s %8s %9s %11s %10s %9s  %s", "GPU %", "CPU %", "jobs/s",
		  "wait ms", "fallbacks/s", "memory MiB", "GPU MiB", "tenant, or client");
	while (next_tenant(now, &tenant)) {
		print_row(tenant.clients, tenant.count, before, seconds, tenant.clients->tenant);
		for (const struct top_client *c = tenant.clients; c < tenant.clients + tenant.count;
		     c++)
			print_row(c, 1, before, seconds,
				  bz_format(arena, "  %" PRIu64 ": %s, pid %d", c->id, c->command,
					    c->pid));
	}
}

/* On a terminal it goes on until it is interrupted. */
static void watch(struct cli *cli)
{
	int64_t interval =
		(int64_t)((cli->seconds > 0 ? cli->seconds : DEFAULT_SECONDS) * NS_PER_SECOND);
	struct bz_arena *arenas[] = { bz_arena_within(&cli->arena), bz_arena_within(&cli->arena) };
	struct top_sample before = top_take_sample(arenas[0]), now;

	for (int turn = 1;; turn = !turn) {
		nanosleep(&(struct timespec){ interval / NS_PER_SECOND, interval % NS_PER_SECOND },
			  NULL);
		bz_arena_release(arenas[turn]);
		now = top_take_sample(arenas[turn]);
		if (isatty(STDOUT_FILENO))
			fputs(CLEAR_SCREEN, stdout);
		print_table(arenas[turn], &before, &now);
		if (fflush(stdout) || !isatty(STDOUT_FILENO))
			return;
		before = now;
	}
}

static void add_members(struct bz_json *json, const struct top_metric *metrics,
			const uint64_t *values, int count)
{
	for (int i = 0; i < count; i++)
		bz_json_integer(json, metrics[i].json_name, (int64_t)values[i]);
}

static void add_tenant(struct bz_json *json, const struct tenant *tenant)
{
	uint64_t sums[TOP_USAGES];

	sum_usage(tenant->clients, tenant->count, NULL, sums);
	bz_json_open(json, NULL, '{');
	bz_json_integer(json, "id", (int64_t)tenant->clients->tenant_id);
	bz_json_string(json, "cgroup", tenant->clients->tenant);
	add_members(json, top_usages, sums, TOP_USAGES);
	bz_json_open(json, "clients", '[');
	for (size_t i = 0; i < tenant->count; i++) {
		const struct top_client *client = &tenant->clients[i];

		bz_json_open(json, NULL, '{');
		bz_json_integer(json, "id", (int64_t)client->id);
		bz_json_integer(json, "pid", client->pid);
		bz_json_string(json, "command", client->command);
		add_members(json, top_usages, client->usage, TOP_USAGES);
		bz_json_close(json, '}');
	}
	bz_json_close(json, ']');
	bz_json_close(json, '}');
}

static void print_json(struct bz_arena *arena, const struct top_sample *sample)
{
	struct bz_json json = { .text.arena = arena };
	struct tenant tenant = { 0 };

	bz_json_open(&json, NULL, '{');
	bz_json_open(&json, "nodes", '[');
	bz_vec_each(node, &sample->nodes) {
		bz_json_open(&json, NULL, '{');
		bz_json_string(&json, "name", node->name);
		add_members(&json, top_totals, node->totals, TOP_TOTALS);
		bz_json_close(&json, '}');
	}
	bz_json_close(&json, ']');
	bz_json_open(&json, "tenants", '[');
	while (next_tenant(sample, &tenant))
		add_tenant(&json, &tenant);
	bz_json_close(&json, ']');
	bz_json_close(&json, '}');
	puts(bz_text_string(&json.text));
}

/* Prometheus escapes only these in a label's printable value. */
static const char *quoted(struct bz_arena *arena, const char *name)
{
	struct bz_text text = { .arena = arena };

	for (; *name; name++)
		bz_text_printf(&text, "%s%c", strchr("\"\\", *name) ? "\\" : "", *name);
	return bz_format(arena, "\"%s\"", bz_text_string(&text));
}

/* Prometheus has a metric's kind and unit in its name. */
static void add_heading(struct bz_text *text, const struct top_metric *metric)
{
	const char *name = metric->prometheus_name;

	bz_text_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, metric->help, name,
		       strstr(name, "_total") ? "counter" : "gauge");
}

static void add_series(struct bz_text *text, const struct top_metric *metric, const char *labels,
		       uint64_t value)
{
	bz_text_printf(text, "%s{%s} ", metric->prometheus_name, labels);
	if (strstr(metric->prometheus_name, "_seconds"))
		bz_text_printf(text, "%" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SECOND,
			       value % NS_PER_SECOND);
	else
		bz_text_printf(text, "%" PRIu64 "\n", value);
}

/* A tenant's sums fall when a client leaves, so they would be no counters. */
static void print_prometheus(struct bz_arena *arena, const struct top_sample *sample)
{
	struct bz_text text = { .arena = arena };

	for (int i = 0; i < TOP_TOTALS; i++) {
		add_heading(&text, &top_totals[i]);
		bz_vec_each(node, &sample->nodes)
			add_series(&text, &top_totals[i],
				   bz_format(arena, "node=\"%s\"", node->name), node->totals[i]);
	}
	for (int i = 0; i < TOP_USAGES; i++) {
		add_heading(&text, &top_usages[i]);
		bz_vec_each(client, &sample->clients)
			add_series(&text, &top_usages[i],
				   bz_format(arena, "tenant=%s,client=\"%" PRIu64 "\",command=%s",
					     quoted(arena, client->tenant), client->id,
					     quoted(arena, client->command)),
				   client->usage[i]);
	}
	fputs(bz_text_string(&text), stdout);
}

void cli_top(struct cli *cli)
{
	struct top_sample sample;

	if (!cli->json && !cli->prometheus) {
		watch(cli);
		return;
	}
	sample = top_take_sample(&cli->arena);
	(cli->json ? print_json : print_prometheus)(&cli->arena, &sample);
}
