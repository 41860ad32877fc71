// SPDX-License-Identifier: MIT
#include "cli/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

#define PIPE_COLUMNS 100
#define FEWEST_COLUMNS 60

/* A shorter wait needs no explanation. */
#define PATIENCE_SECONDS 0.3

#define ERASE_LINE "\r\033[K"

size_t terminal_columns(void)
{
	long columns = strtol(getenv("COLUMNS") ?: "", NULL, 10);
	struct winsize size;

	if (columns <= 0 && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		columns = size.ws_col;
	return columns <= 0 ? PIPE_COLUMNS : BZ_MAX(columns, FEWEST_COLUMNS);
}

static bool begins_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

size_t terminal_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += begins_character(*text);
	return width;
}

static const char *skip_characters(const char *text, size_t count)
{
	while (*text && (!begins_character(*text) || count--))
		text++;
	return text;
}

const char *terminal_head(struct bz_arena *arena, const char *text, size_t columns)
{
	if (terminal_width(text) <= columns)
		return text;
	return bz_format(arena, "%.*s…", (int)(skip_characters(text, columns - 1) - text), text);
}

const char *terminal_tail(struct bz_arena *arena, const char *text, size_t columns)
{
	size_t width = terminal_width(text);

	return width <= columns ?
		       text :
		       bz_format(arena, "…%s", skip_characters(text, width - columns + 1));
}

static void show_progress(const struct braze_log_entry *entry, void *start_ns)
{
	if (!entry->total || bz_seconds_since(*(int64_t *)start_ns) < PATIENCE_SECONDS)
		return;
	fputs(ERASE_LINE, stderr);
	if (entry->done < entry->total)
		fprintf(stderr, "%s: %zu of %zu", entry->message, entry->done, entry->total);
}

void terminal_show_progress(void)
{
	static int64_t start_ns;
	static const struct braze_log_hook hook = { show_progress, &start_ns };

	start_ns = bz_nanoseconds();
	if (isatty(STDERR_FILENO))
		braze_use_log_hook(&hook);
}
