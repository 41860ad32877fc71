// SPDX-License-Identifier: MIT
// What makes a kernel's source C++ for the host. It has no headers, for they take long to compile.

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared_memory")))
#define threadIdx stand_in_module.thread
#define blockIdx stand_in_module.block
#define __syncthreads() stand_in_module.barrier(__LINE__, 0)
#define __syncthreads_or(vote) stand_in_module.barrier(__LINE__, vote)
#define __shfl_xor_sync(mask, value, bits) stand_in::shuffle(__LINE__, mask, value, bits)

#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))
#define STAND_IN_KERNEL(name, most_threads)                                                     \
	STAND_IN_EXPORT const stand_in_kernel stand_in_kernel_##name = {                        \
		stand_in::kernel<name>::call, stand_in::kernel<name>::parameters, most_threads \
	};

extern "C" __attribute__((weak, visibility("hidden"))) unsigned char __start_shared_memory[],
	__stop_shared_memory[];

extern "C" {
__attribute__((visibility("default"))) struct stand_in_module stand_in_module = {
	STAND_IN_SM, __start_shared_memory, __stop_shared_memory
};

#define STAND_IN_UNARY(name) float name##f(float); double name(double);
#define STAND_IN_BINARY(name) float name##f(float, float); double name(double, double);
STAND_IN_UNARY(ceil) STAND_IN_UNARY(cos) STAND_IN_UNARY(erf) STAND_IN_UNARY(erfc)
STAND_IN_UNARY(exp) STAND_IN_UNARY(exp2) STAND_IN_UNARY(expm1) STAND_IN_UNARY(fabs)
STAND_IN_UNARY(floor) STAND_IN_UNARY(log) STAND_IN_UNARY(log1p) STAND_IN_UNARY(log2)
STAND_IN_UNARY(nearbyint) STAND_IN_UNARY(rint) STAND_IN_UNARY(round) STAND_IN_UNARY(sin)
STAND_IN_UNARY(sqrt) STAND_IN_UNARY(tan) STAND_IN_UNARY(tanh) STAND_IN_UNARY(trunc)
STAND_IN_BINARY(copysign) STAND_IN_BINARY(fmax) STAND_IN_BINARY(fmin) STAND_IN_BINARY(fmod)
STAND_IN_BINARY(pow)
float fmaf(float, float, float);
double fma(double, double, double);
}

namespace stand_in {

template <typename T> constexpr char letter = '0' + sizeof(T);
template <typename T> constexpr char letter<T *> = 'p';
template <int... I> struct positions {};

template <auto function> struct kernel;
template <typename... P, void function(P...)> struct kernel<function> {
	static constexpr char parameters[] = { letter<P>..., 0 };

	template <int... I>
	static __attribute__((no_sanitize("address", "undefined"))) void
	spread(const unsigned long long *arguments, positions<I...>)
	{
		function((P)arguments[I]...);
	}

	static void call(const unsigned long long *arguments)
	{
		spread(arguments, positions<__integer_pack((int)sizeof...(P))...>());
	}
};

template <typename T>
static inline void mma(int line, stand_in_opcode opcode, T &c0, T &c1, T &c2, T &c3, unsigned int a0,
		       unsigned int a1, unsigned int a2, unsigned int a3, unsigned int b0,
		       unsigned int b1)
{
	stand_in_lane lane = { opcode, { a0, a1, a2, a3 }, { b0, b1 } };
	T *c = (T *)lane.c;

	c[0] = c0, c[1] = c1, c[2] = c2, c[3] = c3;
	stand_in_module.collective(line, &lane);
	c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
}

static inline void load_matrices(int line, stand_in_opcode opcode, unsigned int &r0,
				 unsigned int &r1, unsigned int &r2, unsigned int &r3, const void *row)
{
	stand_in_lane lane = { opcode, {}, {}, {}, row };

	stand_in_module.collective(line, &lane);
	r0 = lane.c[0], r1 = lane.c[1], r2 = lane.c[2], r3 = lane.c[3];
}

template <typename T> static inline T shuffle(int line, unsigned int mask, T value, int bits)
{
	unsigned long long word = 0;

	__builtin_memcpy(&word, &value, sizeof(value));
	word = stand_in_module.shuffle(line, mask, word, bits);
	__builtin_memcpy(&value, &word, sizeof(value));
	return value;
}

}

#define __float_as_uint(x) __builtin_bit_cast(unsigned int, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned int)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __fmul_rn(x, y) ((float)(x) * (float)(y))
#define __dmul_rn(x, y) ((double)(x) * (double)(y))
#define atomicCAS(address, expected, value) __sync_val_compare_and_swap(address, expected, value)

// In place of the inline PTX of braze's prelude. Like it, they make every NaN 0x7fff.

static inline float bz_from_float16(unsigned short x)
{
	return __builtin_bit_cast(_Float16, x);
}

static inline unsigned short bz_to_float16(float x)
{
	return x != x ? 0x7fff : __builtin_bit_cast(unsigned short, (_Float16)x);
}

static inline unsigned short bz_to_bfloat16(float x)
{
	unsigned int bits = __float_as_uint(x);

	return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The float32 result, rounded again, is the correctly rounded one for these three operations.
#define STAND_IN_HALF_OP(op, symbol)                                                               \
	static inline unsigned short bz_##op##_float16(unsigned short a, unsigned short b)         \
	{                                                                                          \
		return bz_to_float16(bz_from_float16(a) symbol bz_from_float16(b));                \
	}                                                                                          \
	static inline unsigned short bz_##op##_bfloat16(unsigned short a, unsigned short b)        \
	{                                                                                          \
		return bz_to_bfloat16(__uint_as_float((unsigned int)a << 16)                       \
					      symbol __uint_as_float((unsigned int)b << 16));      \
	}
STAND_IN_HALF_OP(add, +) STAND_IN_HALF_OP(sub, -) STAND_IN_HALF_OP(mul, *)

#define bz_pair_float16(low, high) (bz_to_float16(low) | (unsigned int)bz_to_float16(high) << 16)
#define bz_pair_bfloat16(low, high) (bz_to_bfloat16(low) | (unsigned int)bz_to_bfloat16(high) << 16)

// As ex2.approx.ftz does, it flushes a subnormal result to zero.
static inline float bz_exp2(float x)
{
	return x < -126 ? 0 : exp2f(x);
}

#define BZ_DYNAMIC_SHARED(name) unsigned char *const name = stand_in_module.dynamic_shared
#define bz_mma_float16(...) stand_in::mma(__LINE__, STAND_IN_MMA_FLOAT16, __VA_ARGS__)
#define bz_mma_bfloat16(...) stand_in::mma(__LINE__, STAND_IN_MMA_BFLOAT16, __VA_ARGS__)
#define bz_mma_int8(...) stand_in::mma(__LINE__, STAND_IN_MMA_INT8, __VA_ARGS__)
#define bz_ldmatrix(...) stand_in::load_matrices(__LINE__, STAND_IN_LDMATRIX, __VA_ARGS__)
#define bz_ldmatrix_trans(...) stand_in::load_matrices(__LINE__, STAND_IN_LDMATRIX_TRANS, __VA_ARGS__)
#define bz_copy_async(...) stand_in_module.copy_async(__LINE__, __VA_ARGS__)
#define bz_commit_copies() stand_in_module.commit_copies()
#define bz_wait_copies(pending) stand_in_module.wait_copies(pending)
