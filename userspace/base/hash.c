// SPDX-License-Identifier: MIT
#include "base/hash.h"

#include <xxhash.h>

uint64_t bz_hash(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

uint64_t bz_table_hash(const void *data, size_t size)
{
	static const char placed_at_random;

	return XXH3_64bits_withSeed(data, size, (uintptr_t)&placed_at_random);
}

struct bz_digest bz_digest(const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(data, size);

	return (struct bz_digest){ hash.low64, hash.high64 };
}
