// SPDX-License-Identifier: MIT
/*
 * mma.sync and ldmatrix, as the PTX manual's section on warp-level matrix instructions defines
 * them. The shapes are m16n8k16 for the 16-bit floats, and m16n8k32 for uint8 by int8.
 */
#include <string.h>

#include "tests/stand-in/driver.h"

#define M 16
#define N 8
#define MOST_K 32

#define ROW_BYTES 16
#define BANK_BYTES 128

static int depth_of(enum stand_in_opcode opcode)
{
	return opcode == STAND_IN_MMA_INT8 ? 32 : 16;
}

/* The manual's groupID and threadID_in_group are `group` and `thread` here. */
int stand_in_fragment_position(enum stand_in_opcode opcode, char matrix, int lane, int i)
{
	int group = lane >> 2, thread = lane % 4, row, column;
	bool has_bytes = opcode == STAND_IN_MMA_INT8;

	if (matrix == 'c')
		return (i < 2 ? group : group + 8) * N + thread * 2 + (i & 1);
	if (matrix == 'b') {
		row = has_bytes ? thread * 4 + (i & 3) + (i < 4 ? 0 : 16) :
				  thread * 2 + (i & 1) + (i < 2 ? 0 : 8);
		return row * N + group;
	}
	if (has_bytes) {
		row = i < 4 || (i >= 8 && i < 12) ? group : group + 8;
		column = thread * 4 + (i & 3) + (i < 8 ? 0 : 16);
	} else {
		row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
		column = thread * 2 + (i & 1) + (i < 4 ? 0 : 8);
	}
	return row * depth_of(opcode) + column;
}

/*
 * Lanes 8j to 8j + 7 give the rows of matrix j, which goes to register j. Each four lanes get one
 * row, or with .trans one column.
 */
int stand_in_ldmatrix_source(enum stand_in_opcode opcode, int lane, int i)
{
	int line = lane / 4, along = lane % 4 * 2 + i % 2;

	return i / 2 * 64 + (opcode == STAND_IN_LDMATRIX ? line * 8 + along : along * 8 + line);
}

static float element(enum stand_in_opcode opcode, const void *registers, int i, bool is_signed)
{
	union {
		uint16_t halves[2];
		_Float16 float16;
		float float32;
	} bits = { 0 };

	if (opcode == STAND_IN_MMA_INT8)
		return is_signed ? (float)((const int8_t *)registers)[i] :
				   (float)((const uint8_t *)registers)[i];
	memcpy(&bits.halves[opcode == STAND_IN_MMA_BFLOAT16], (const uint16_t *)registers + i,
	       sizeof(uint16_t));
	return opcode == STAND_IN_MMA_BFLOAT16 ? bits.float32 : (float)bits.float16;
}

/* The manual leaves the order and the rounding of the sum open. This one rounds once. */
static void accumulate(enum stand_in_opcode opcode, unsigned int *c, double products)
{
	float sum;

	if (opcode == STAND_IN_MMA_INT8) {
		*c += (unsigned int)(int)products;
		return;
	}
	memcpy(&sum, c, sizeof(sum));
	sum = (float)(sum + products);
	memcpy(c, &sum, sizeof(sum));
}

static void multiply(enum stand_in_opcode opcode, struct stand_in_lane *const lanes[WARP])
{
	float a[M * MOST_K] = { 0 }, b[MOST_K * N] = { 0 };
	int depth = depth_of(opcode);

	for (int lane = 0; lane < WARP; lane++) {
		for (int i = 0; i < M * depth / WARP; i++)
			a[stand_in_fragment_position(opcode, 'a', lane, i)] =
				element(opcode, lanes[lane]->a, i, false);
		for (int i = 0; i < depth * N / WARP; i++)
			b[stand_in_fragment_position(opcode, 'b', lane, i)] =
				element(opcode, lanes[lane]->b, i, true);
	}
	for (int lane = 0; lane < WARP; lane++) {
		for (int i = 0; i < M * N / WARP; i++) {
			int at = stand_in_fragment_position(opcode, 'c', lane, i);
			double products = 0;

			for (int k = 0; k < depth; k++)
				products += (double)a[at / N * depth + k] * b[k * N + at % N];
			accumulate(opcode, &lanes[lane]->c[i], products);
		}
	}
	stand_in_counts.matrix_instructions++;
}

/* A matrix takes one pass through the banks if its eight rows lie in different ones. */
static void count_conflicts(struct stand_in_lane *const rows[8])
{
	int uses[BANK_BYTES / ROW_BYTES] = { 0 }, most = 0;

	for (int i = 0; i < 8; i++) {
		int count = ++uses[(uintptr_t)rows[i]->row % BANK_BYTES / ROW_BYTES];

		most = BZ_MAX(most, count);
	}
	stand_in_counts.bank_conflicts += most - 1;
}

static void load_matrices(enum stand_in_opcode opcode, struct stand_in_lane *const lanes[WARP])
{
	uint16_t rows[WARP * ROW_BYTES / sizeof(uint16_t)], own[8];

	for (size_t lane = 0; lane < WARP; lane++)
		memcpy((char *)rows + lane * ROW_BYTES, lanes[lane]->row, ROW_BYTES);
	for (int lane = 0; lane < WARP; lane++) {
		for (int i = 0; i < 8; i++)
			own[i] = rows[stand_in_ldmatrix_source(opcode, lane, i)];
		memcpy(lanes[lane]->c, own, sizeof(own));
		if (lane % 8 == 0)
			count_conflicts(lanes + lane);
	}
}

void run_collective(struct stand_in_lane *const lanes[WARP])
{
	enum stand_in_opcode opcode = lanes[0]->opcode;

	(opcode < STAND_IN_LDMATRIX ? multiply : load_matrices)(opcode, lanes);
}
