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
#define __syncthreads() stand_in_module.barrier(__LINE__)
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
