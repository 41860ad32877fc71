/* SPDX-License-Identifier: MIT */
/* What code generation makes of a graph: kernels, and their launches over symbolic sizes. */
#ifndef BZ_CODEGEN_MODULE_H
#define BZ_CODEGEN_MODULE_H

#include "base/panels.h"
#include "compiler/ir/graph.h"

enum bz_storage_role {
	BZ_STORAGE_INPUT,  /* written only if the graph stores to it */
	BZ_STORAGE_OUTPUT, /* written by one launch; later ones may read it */
	BZ_STORAGE_CONSTANT,
	BZ_STORAGE_TEMPORARY, /* lives from the launch that writes it to the last that reads it */
	BZ_STORAGE_PREPACKED, /* written by a preparing launch, and of a fixed size */
};

/* Dense memory. Kernels assume no alignment; all but inputs should start on a cache line. */
struct bz_storage {
	size_t id; /* its position in the module's list */
	enum bz_storage_role role;
	const struct bz_expr *bytes;
	size_t port;	  /* inputs and outputs: which of the graph's */
	const void *data; /* constants: in one of the graph's mappings, or in its arena */
};

struct bz_binding {
	struct bz_storage *storage;
	bool written;
};

/* One dispatch. The calling conventions are in firmware-stubs/{cpu,cuda}/abi.h. */
struct bz_launch {
	const char *name;
	size_t kernel;
	BZ_VEC(struct bz_binding) bindings;
	BZ_VEC(const struct bz_expr *) sizes;
	BZ_VEC(const char *) checks;	     /* per index check, the node to blame */
	const struct bz_expr *tasks;	     /* may be zero */
	const struct bz_expr *grain;	     /* the fewest tasks worth a thread's claim; positive */
	const struct bz_expr *scratch_bytes; /* per thread */
	const struct bz_panels *panels;	     /* how it packs a constant, or NULL */
};

/* For a CPU, position-independent code entered at its first byte. It starts on a cache line. */
struct bz_blob {
	const char *name;
	const void *code;
	size_t size;
};

struct bz_module {
	struct bz_graph *graph;
	BZ_VEC(struct bz_storage *) storages;
	BZ_VEC(struct bz_unit *) units; /* These are the kernels before they are compiled. */
	BZ_VEC(struct bz_blob) kernels;
	BZ_VEC(struct bz_launch) preparations; /* run once; they depend on constants alone */
	BZ_VEC(struct bz_launch) launches;
	const char *target;
	const struct bz_fusion *fusion; /* for the report */
	const char *listing;		/* of the kernels, if the options asked for one */
};

#endif
