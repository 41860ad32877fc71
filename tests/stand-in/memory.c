// SPDX-License-Identifier: MIT
/*
 * Device memory comes from malloc(), so ASan guards its ends. Its addresses have a high bit set, so
 * the host cannot follow them; a launch takes the bit off.
 */
#include <search.h>
#include <string.h>

#include "tests/stand-in/driver.h"

#define DEVICE_BIT (1ULL << 62)
#define ALIGNMENT 256
#define GARBAGE 0xff /* a NaN in every float type */

enum origin {
	DEVICE,
	POOLED,
	CAPTURED, /* A graph's memory is kept until the process ends, and is not counted. */
	PINNED,
	REGISTERED,
};

struct region {
	struct object object;
	CUdeviceptr start;
	size_t size;
	enum origin origin;
};

struct copy {
	struct operation base;
	CUdeviceptr to, from; /* without a source, it fills */
	size_t size;
	bool was_pinned;
	/* The value to fill with follows, or else a pageable source's bytes. */
};

static void *regions;

/* Regions that overlap are equal. */
static int by_range(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return (a->start >= b->start + b->size) - (b->start >= a->start + a->size);
}

static struct region *overlapping(CUdeviceptr start, size_t size)
{
	struct region key = { .start = start, .size = size };
	struct region **found = tfind(&key, &regions, by_range);

	return found ? *found : NULL;
}

static struct region *holding(CUdeviceptr start, size_t size)
{
	/* An empty range may lie at the very end. */
	struct region *region = overlapping(start, 1) ?: size ? NULL : overlapping(start - 1, 1);

	return region && region->object.context == current() &&
			       size <= region->start + region->size - start ?
		       region :
		       NULL;
}

static char *on_host(CUdeviceptr address)
{
	return bz_cuda_pointer(address & ~DEVICE_BIT);
}

void *stand_in_resolve(CUdeviceptr address, size_t size)
{
	return holding(address, size) ? on_host(address) : NULL;
}

static bool is_device_range(CUdeviceptr address, size_t size)
{
	return address & DEVICE_BIT && holding(address, size);
}

static void add_region(CUdeviceptr start, size_t size, enum origin origin)
{
	struct region *region = object_new(MEMORY, sizeof(*region));

	region->start = start;
	region->size = size;
	region->origin = origin;
	allocated(tsearch(region, &regions, by_range));
}

static CUresult allocate(CUdeviceptr *address, size_t size, enum origin origin)
{
	size_t charge = origin == PINNED || origin == CAPTURED ? 0 : size;
	void *data;

	if (!size)
		return CUDA_ERROR_INVALID_VALUE;
	if (charge > gpu_memory_bytes() || current()->used_bytes + charge > gpu_memory_bytes() ||
	    posix_memalign(&data, ALIGNMENT, size))
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (origin != PINNED)
		memset(data, GARBAGE, size);
	current()->used_bytes += charge;
	*address = bz_cuda_address(data) | (origin == PINNED ? 0 : DEVICE_BIT);
	add_region(*address, size, origin);
	return CUDA_SUCCESS;
}

static struct region *starting_at(CUdeviceptr address, enum origin origin)
{
	struct region *region = holding(address, 1);

	return region && region->start == address && region->origin == origin ? region : NULL;
}

/* Work that is still queued, and uses the region, fails when it runs. */
static CUresult dispose(struct region *region)
{
	if (!region)
		return CUDA_ERROR_INVALID_VALUE;
	tdelete(region, &regions, by_range);
	if (region->start & DEVICE_BIT && region->origin != CAPTURED)
		current()->used_bytes -= region->size;
	if (region->origin != REGISTERED)
		free(on_host(region->start));
	object_retire(region);
	free(region);
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	ENTER();
	return check_unsafe_call() ?: allocate(address, size, DEVICE);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
	ENTER();
	return check_unsafe_call() ?: dispose(starting_at(address, DEVICE));
}

CUresult cuMemHostAlloc(void **data, size_t size, unsigned int flags)
{
	CUdeviceptr address;
	CUresult result;

	ENTER();
	result = flags ? CUDA_ERROR_INVALID_VALUE : check_unsafe_call();
	result = result ?: allocate(&address, size, PINNED);
	if (!result)
		*data = on_host(address);
	return result;
}

CUresult cuMemFreeHost(void *data)
{
	ENTER();
	return dispose(starting_at(bz_cuda_address(data), PINNED));
}

CUresult cuMemHostRegister_v2(void *data, size_t size, unsigned int flags)
{
	ENTER();
	if (!data || !size || flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (overlapping(bz_cuda_address(data), size))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	add_region(bz_cuda_address(data), size, REGISTERED);
	return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *data)
{
	ENTER();
	return dispose(starting_at(bz_cuda_address(data), REGISTERED)) ?
		       CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED :
		       CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
	const struct region *region;

	ENTER();
	region = overlapping(address, 1);
	if (region && attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
		*(int *)value = address & DEVICE_BIT ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
	else if (region && attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
		*(int *)value = region->object.context->ordinal;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
	CUmemPoolProps expected = { CU_MEM_ALLOCATION_TYPE_PINNED,
				    .location_type = CU_MEM_LOCATION_TYPE_DEVICE };

	ENTER();
	expected.location_id = current()->ordinal;
	if (memcmp(properties, &expected, sizeof(expected)) != 0)
		return CUDA_ERROR_INVALID_VALUE;
	*pool = object_new(POOL, sizeof(struct object));
	stand_in_counts.pools++;
	return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	ENTER();
	return object_is(pool, POOL) && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value ?
		       CUDA_SUCCESS :
		       CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
	ENTER();
	if (!object_is(pool, POOL))
		return CUDA_ERROR_INVALID_VALUE;
	object_retire(pool);
	free(pool);
	return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
				 CUstream stream)
{
	ENTER();
	if (!object_is(pool, POOL) || (stream && !object_is(stream, STREAM)))
		return CUDA_ERROR_INVALID_VALUE;
	return allocate(address, size, is_capturing(stream) ? CAPTURED : POOLED);
}

/* It runs @stream and no other, so a use that is not ordered before it is found out. */
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
	ENTER();
	if (is_capturing(stream))
		return starting_at(address, CAPTURED) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
	return run_stream(stream) ?:
		       dispose(starting_at(address, POOLED) ?: starting_at(address, CAPTURED));
}

static bool is_reachable(const struct copy *copy, CUdeviceptr address)
{
	return !address || !(address & DEVICE_BIT || copy->was_pinned) ||
	       holding(address, copy->size);
}

static CUresult run_copy(const struct operation *operation)
{
	const struct copy *copy = (const struct copy *)operation;

	if (!is_reachable(copy, copy->to) || !is_reachable(copy, copy->from))
		forbid("memory was freed or unpinned before a copy of it had run");
	if (copy->from)
		memcpy(on_host(copy->to), on_host(copy->from), copy->size);
	else if (operation->size - sizeof(*copy) == copy->size)
		memcpy(on_host(copy->to), copy + 1, copy->size);
	else
		memset(on_host(copy->to), *(const unsigned char *)(copy + 1), copy->size);
	return CUDA_SUCCESS;
}

static CUresult enqueue_copy(CUstream stream, struct copy head, struct bz_span bytes)
{
	struct copy *copy = allocated(malloc(sizeof(*copy) + bytes.size));
	CUresult result;

	*copy = head;
	copy->base = (struct operation){ run_copy, sizeof(*copy) + bytes.size };
	if (bytes.size)
		memcpy(copy + 1, bytes.data, bytes.size);
	result = enqueue(stream, &copy->base);
	free(copy);
	return result;
}

/* The host's side must be all pinned or all pageable. */
static CUresult check_host_range(CUdeviceptr address, size_t size, CUstream stream, bool *pinned)
{
	*pinned = holding(address, size);
	if (address & DEVICE_BIT || (!*pinned && overlapping(address, 1)))
		return CUDA_ERROR_INVALID_VALUE;
	stand_in_counts.pageable_copies += !*pinned;
	return !*pinned && is_capturing(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED :
						  CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	struct copy copy = { .to = to, .size = size };
	CUresult result;

	ENTER();
	result = check_host_range(bz_cuda_address(from), size, stream, &copy.was_pinned);
	if (result || !is_device_range(to, size))
		return result ?: CUDA_ERROR_INVALID_VALUE;
	stand_in_counts.uploaded_bytes += size;
	copy.from = copy.was_pinned ? bz_cuda_address(from) : 0;
	return enqueue_copy(stream, copy, (struct bz_span){ from, copy.was_pinned ? 0 : size });
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	struct copy copy = { .to = bz_cuda_address(to), .from = from, .size = size };
	CUresult result;

	ENTER();
	result = check_host_range(copy.to, size, stream, &copy.was_pinned);
	if (result || !is_device_range(from, size))
		return result ?: CUDA_ERROR_INVALID_VALUE;
	result = enqueue_copy(stream, copy, (struct bz_span){ 0 });
	return result || copy.was_pinned ? result : run_stream(stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	ENTER();
	if (!is_device_range(to, size) || !is_device_range(from, size))
		return CUDA_ERROR_INVALID_VALUE;
	return enqueue_copy(stream, (struct copy){ .to = to, .from = from, .size = size },
			    (struct bz_span){ 0 });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
	ENTER();
	if (!is_device_range(to, size))
		return CUDA_ERROR_INVALID_VALUE;
	return enqueue_copy(stream, (struct copy){ .to = to, .size = size },
			    (struct bz_span){ &value, 1 });
}
