/* SPDX-License-Identifier: MIT */
/* What a process that the daemon has spawned does. */
#ifndef BZ_BRAZED_ROLES_H
#define BZ_BRAZED_ROLES_H

/* Returns the exit status, or -1 if the arguments name no role. */
int bz_play_role(int argc, char **argv);

#endif
