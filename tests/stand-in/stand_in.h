/* SPDX-License-Identifier: MIT */
/* What tests can ask of the stand-in beyond NVIDIA's interface. See README.md. */
#ifndef BZ_STAND_IN_H
#define BZ_STAND_IN_H

#include <stdint.h>

/* libcuda.so.1 exports one, as stand_in_counts. */
struct stand_in_counts {
	uint64_t kernel_launches, graph_launches; /* calls that start work, not captured ones */
	uint64_t products, tf32_products;	  /* that cuBLASLt has run */
	uint64_t uploaded_bytes;
	uint64_t pageable_copies;
	uint64_t waits;		  /* synchronisations with the host */
	uint64_t objects;	  /* handles and memory that are yet to be given back */
	uint64_t captures, pools; /* that have been begun or made */
	uint64_t node_updates;
	uint64_t most_blocks; /* of any kernel that has run */
	uint64_t matrix_instructions;
	uint64_t bank_conflicts; /* extra passes through shared memory that ldmatrix would take */
};

#endif
