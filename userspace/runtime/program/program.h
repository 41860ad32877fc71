/* SPDX-License-Identifier: MIT */
/*
 * A compiled model: its graph, its constants, and an executable per target.
 *
 * An executable is a set of tables without pointers, the same in memory as in a .bzp file. In them,
 * a string is an offset into BZ_TABLE_STRINGS, and a parameter is a position in the parameter
 * block.
 */
#ifndef BZ_RUNTIME_PROGRAM_PROGRAM_H
#define BZ_RUNTIME_PROGRAM_PROGRAM_H

#include "base/dtype.h"
#include "base/panels.h"
#include "base/vec.h"
#include "runtime/program/instruction.h"
#include "runtime/program/sizes.h"

/*
 * Goes up with any change to the records below or to firmware-stubs/cpu/abi.h. Executables of
 * another revision are passed over, and the program's graph is compiled again.
 */
#define BZ_EXECUTABLE_REVISION 4

/* Files store these numbers. */
enum bz_table {
	BZ_TABLE_SUMMARY,      /* one struct bz_summary */
	BZ_TABLE_STRINGS,      /* each terminated; the first is empty */
	BZ_TABLE_PORTS,	       /* struct bz_port: the inputs, then the outputs */
	BZ_TABLE_STEPS,	       /* struct bz_step */
	BZ_TABLE_GUARDS,       /* struct bz_size_guard */
	BZ_TABLE_BLAME,	       /* struct bz_blame */
	BZ_TABLE_PREPARE,      /* the command buffer that runs once */
	BZ_TABLE_RUN,	       /* the command buffer of every run */
	BZ_TABLE_CODE,	       /* a code object */
	BZ_TABLE_PROFILES,     /* struct bz_port: what passes through each profile node */
	BZ_TABLE_HOST_PROGRAM, /* struct bz_instruction; if there are any, there are no commands */
	BZ_TABLE_PACKINGS,     /* struct bz_packing */
	BZ_TABLE_STATE,	       /* struct bz_state_port, in the order of their positions */
	BZ_TABLE_USES,	       /* uint32_t per range of a run: the first range of the same tensor */
	BZ_TABLE_KERNELS,      /* struct bz_kernel_record */
	BZ_TABLE_DECISIONS,    /* struct bz_decision_record */
	BZ_TABLE_REPORT_WORDS,
	BZ_TABLE_REPORT_STEPS,
	BZ_TABLE_REPORT_STRINGS,
	BZ_TABLE_COUNT
};

enum bz_phase {
	BZ_PHASE_PREPARE,
	BZ_PHASE_RUN,
	BZ_PHASE_COUNT
};

/* A job's table of buffers holds these, then one per port, then one per segment. */
enum bz_fixed_buffer {
	BZ_BUFFER_WORKSPACE,
	BZ_BUFFER_PREPACKED,
	BZ_BUFFER_FIRST_PORT
};

struct bz_summary {
	uint32_t revision; /* first in every revision */
	uint32_t target;   /* string */
	uint32_t source_nodes;
	uint32_t input_count;
	uint32_t symbol_count, input_symbol_count;	/* Those that data gives come last. */
	uint32_t prepared_bytes, workspace_bytes, zero; /* parameters */
	uint32_t slot_count;				/* of the host program */
};

/* A symbolic integer. */
struct bz_quantity {
	uint32_t parameter; /* of an input's axis: a symbol or a constant */
	uint32_t name;	    /* string: empty for a constant */
};

struct bz_port {
	uint32_t name; /* string */
	uint32_t dtype, rank;
	uint32_t bytes;	 /* parameter */
	uint8_t written; /* an input that runs change */
	uint8_t is_size; /* The input's value gives `size`. */
	uint8_t has_default;
	uint8_t is_seed; /* A run draws it, if it is not given. */
	uint32_t default_segment;
	uint64_t default_offset;
	struct bz_quantity dims[BRAZE_MAX_RANK];
	struct bz_quantity size;
};

/*
 * An output of the model that a state takes back to an input. A cache is not among the executable's
 * outputs: its input has room to spare, and a run writes after the part in use.
 */
struct bz_state_port {
	uint32_t name;	   /* string */
	uint32_t position; /* It counts the model's outputs, caches included. */
	uint32_t input;
	uint32_t is_cache;
	uint32_t length_input; /* Its value is the number of positions in use. */
	uint32_t axis;	       /* The model's tensor grows along this. */
	uint32_t room_axis;    /* The input has that axis here: in the same place, or first. */

	/* The run may write an int64[batch, added] with the position that each new row moves to. */
	uint32_t has_positions, positions_input;
	struct bz_quantity added, total;
};

struct bz_size_guard {
	struct bz_quantity left, right;
	uint32_t relation; /* enum bz_relation */
	uint32_t origin;   /* string */
};

/* It names the node behind one of a run's index checks. */
struct bz_blame {
	uint32_t command, check; /* as in struct braze_cmd_fault */
	uint32_t origin;	 /* string */
};

/* A preparing command that reads one constant, and writes its elements as panels. */
struct bz_packing {
	uint32_t command, padding;
	struct bz_panels panels;
};

struct bz_executable {
	struct bz_span tables[BZ_TABLE_COUNT];
	struct bz_executable *stages; /* of the host program; they have none of their own */
	size_t stage_count;
};

/* Compiling makes so many of a program's segments, the first. The others are its source's. */
#define BZ_POOL_COUNT 2

struct bz_program {
	struct bz_span graph; /* in text form; its constants refer to the segments */
	const char *fusion;   /* the level's name */
	BZ_VEC(struct bz_span) segments;
	BZ_VEC(struct bz_executable) executables;
};

#define bz_record_count(executable, table, type) ((executable)->tables[table].size / sizeof(type))

static inline const struct bz_summary *bz_summary_of(const struct bz_executable *executable)
{
	return executable->tables[BZ_TABLE_SUMMARY].data;
}

static inline const char *bz_string_at(const struct bz_executable *executable, uint32_t string)
{
	return (const char *)executable->tables[BZ_TABLE_STRINGS].data + string;
}

static inline const char *bz_executable_target(const struct bz_executable *executable)
{
	return bz_string_at(executable, bz_summary_of(executable)->target);
}

static inline const struct bz_port *bz_ports_of(const struct bz_executable *executable)
{
	return executable->tables[BZ_TABLE_PORTS].data;
}

static inline size_t bz_input_count(const struct bz_executable *executable)
{
	return bz_summary_of(executable)->input_count;
}

static inline size_t bz_output_count(const struct bz_executable *executable)
{
	return bz_record_count(executable, BZ_TABLE_PORTS, struct bz_port) -
	       bz_input_count(executable);
}

static inline const struct bz_port *bz_output_port(const struct bz_executable *executable,
						   size_t output)
{
	return &bz_ports_of(executable)[bz_input_count(executable) + output];
}

static inline size_t bz_parameter_count(const struct bz_executable *executable)
{
	return bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step);
}

static inline bool bz_has_host_program(const struct bz_executable *executable)
{
	return executable->tables[BZ_TABLE_HOST_PROGRAM].size;
}

static inline enum bz_table bz_commands_table(enum bz_phase phase)
{
	return phase == BZ_PHASE_PREPARE ? BZ_TABLE_PREPARE : BZ_TABLE_RUN;
}

/* Raises unless every reference in the tables is in bounds. Commands and code are checked on use.
 */
void bz_executable_check(const struct bz_executable *executable, const struct bz_program *program);

#endif
