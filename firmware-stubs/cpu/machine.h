/* SPDX-License-Identifier: MIT */
/* The few instructions that the engine needs of the processor that it is built for. */
#ifndef BZ_FIRMWARE_CPU_MACHINE_H
#define BZ_FIRMWARE_CPU_MACHINE_H

#include <stdint.h>

/*
 * The default float mode rounds to nearest, keeps denormals and traps nothing. The status bits only
 * record past exceptions.
 */
#if defined(__x86_64__)

#include <xmmintrin.h>

#define BZ_FLOAT_MODE_DEFAULT 0x1f80U
#define BZ_FLOAT_MODE_STATUS 0x3fU

static inline uint64_t bz_float_mode(void)
{
	return _mm_getcsr();
}

static inline void bz_set_float_mode(uint64_t mode)
{
	_mm_setcsr((unsigned int)mode);
}

static inline void bz_spin_pause(void)
{
	_mm_pause();
}

#elif defined(__aarch64__)

#define BZ_FLOAT_MODE_DEFAULT 0U
#define BZ_FLOAT_MODE_STATUS 0U

static inline uint64_t bz_float_mode(void)
{
	uint64_t mode;

	__asm__ volatile("mrs %0, fpcr" : "=r"(mode));
	return mode;
}

static inline void bz_set_float_mode(uint64_t mode)
{
	__asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

/* Most cores take `yield` for a `nop`. */
static inline void bz_spin_pause(void)
{
	__asm__ volatile("isb");
}

#else
#error "braze runs on x86-64 and AArch64"
#endif

#endif
