/* SPDX-License-Identifier: MIT */
/* What the command does differently for a person at a terminal. */
#ifndef BZ_CLI_TERMINAL_H
#define BZ_CLI_TERMINAL_H

#include "cli/cli.h"

/* Returns $COLUMNS, or else the width of standard output's terminal, or else 100. */
size_t terminal_columns(void);

/* Returns the number of characters in @text, which is UTF-8. */
size_t terminal_width(const char *text);

/* Returns @text, with its end or its start cut off and marked if it is wider than @columns. */
const char *terminal_head(struct bz_arena *arena, const char *text, size_t columns);
const char *terminal_tail(struct bz_arena *arena, const char *text, size_t columns);

/* If standard error is a terminal, it has a line of progress during each long compilation. */
void terminal_show_progress(void);

#endif
