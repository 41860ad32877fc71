// SPDX-License-Identifier: MIT
/*
 * The library's entry points, and the factory that makes a provider for each session. braze takes
 * and gives tensors in the host's memory on every device, so to ONNX Runtime it is a provider for
 * the CPU, with no allocators, transfers or streams of its own.
 */
#include <braze/braze.h>
#include <stdlib.h>

#include "provider/provider.h"

static unsigned long ort_minor;

static const char *get_name(const OrtEpFactory *factory)
{
	(void)factory;
	return BZ_PROVIDER_NAME;
}

static const char *get_vendor(const OrtEpFactory *factory)
{
	(void)factory;
	return "braze";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory)
{
	(void)factory;
	return 0;
}

static const char *get_version(const OrtEpFactory *factory)
{
	(void)factory;
	return braze_version();
}

static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
			      size_t hardware_count, OrtEpDevice **devices, size_t capacity,
			      size_t *count)
{
	*count = 0;
	for (size_t i = 0; capacity && i < hardware_count; i++) {
		if (bz_ort_api->HardwareDevice_Type(hardware[i]) == OrtHardwareDeviceType_CPU) {
			OrtStatus *status = bz_ort_api->GetEpApi()->CreateEpDevice(
				factory, hardware[i], NULL, NULL, devices);

			*count = !status;
			return status;
		}
	}
	return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
				  const OrtKeyValuePairs *const *metadata, size_t count,
				  const OrtSessionOptions *session, const OrtLogger *logger,
				  OrtEp **ep)
{
	(void)factory;
	(void)hardware;
	(void)metadata;
	(void)count;
	return bz_ort_status(bz_provider_new(session, logger, ort_minor, ep));
}

static void release_provider(OrtEpFactory *factory, OrtEp *ep)
{
	(void)factory;
	bz_provider_free(ep);
}

static OrtStatus *create_allocator(OrtEpFactory *factory, const OrtMemoryInfo *memory,
				   const OrtKeyValuePairs *options, OrtAllocator **allocator)
{
	(void)factory;
	(void)memory;
	(void)options;
	*allocator = NULL;
	return NULL;
}

static void release_allocator(OrtEpFactory *factory, OrtAllocator *allocator)
{
	(void)factory;
	(void)allocator;
}

static OrtStatus *create_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
	(void)factory;
	*transfer = NULL;
	return NULL;
}

static bool is_stream_aware(const OrtEpFactory *factory)
{
	(void)factory;
	return false;
}

/* It has no state, so every registration shares it. */
static OrtEpFactory the_factory = {
	.ort_version_supported = BZ_ORT_API_VERSION,
	.GetName = get_name,
	.GetVendor = get_vendor,
	.GetVendorId = get_vendor_id,
	.GetVersion = get_version,
	.GetSupportedDevices = get_devices,
	.CreateEp = create_provider,
	.ReleaseEp = release_provider,
	.CreateAllocator = create_allocator,
	.ReleaseAllocator = release_allocator,
	.CreateDataTransfer = create_transfer,
	.IsStreamAware = is_stream_aware,
};

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
			     OrtEpFactory **factories, size_t capacity, size_t *count)
{
	const char *dot = strchr(base->GetVersionString(), '.');
	const OrtApi *api = base->GetApi(BZ_ORT_API_VERSION);

	(void)name;
	(void)logger;
	*count = 0;
	/* Every version of ONNX Runtime has the first version of the API. */
	if (!api)
		return base->GetApi(1)->CreateStatus(ORT_FAIL,
						     "braze needs ONNX Runtime 1.24 or later");
	/* Kernels that are running read these, so only the first registration may write them. */
	if (!bz_ort_api) {
		bz_ort_api = api;
		ort_minor = dot ? strtoul(dot + 1, NULL, 10) : 0;
	}
	if (api != bz_ort_api)
		return api->CreateStatus(ORT_FAIL, "braze already serves another ONNX Runtime");
	if (capacity)
		factories[(*count)++] = &the_factory;
	return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
	(void)factory;
	return NULL;
}
