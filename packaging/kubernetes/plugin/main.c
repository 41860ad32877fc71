// SPDX-License-Identifier: MIT
/*
 * The kubelet's device plugin for braze's node. It offers the node to a number of containers at
 * once, and the driver divides the GPUs among them. It reads only sysfs, so it needs no privilege.
 */
#include <err.h>
#include <getopt.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/driver.h"
#include "deviceplugin.pb-c.h"
#include "packaging/kubernetes/plugin/rpc.h"

#define RESOURCE "braze.local/accel"
#define FOLDER "/var/lib/kubelet/device-plugins/"
#define ENDPOINT "braze.sock"
#define SERVICE "/v1beta1.DevicePlugin/"
#define MAX_PLACES 1024
#define EXIT_USAGE 2

static const char usage[] =
	"Usage: braze-device-plugin [OPTION...]\n"
	"Offers this machine's braze node to the kubelet, as " RESOURCE ".\n"
	"\n"
	"  --places N        how many containers may share it, from 1 to 1024; by default 64\n"
	"  --allow-no-gpu    report it as healthy while brazed offers no GPU\n";

struct plugin {
	long places;
	bool allows_no_gpu;
	struct rpc_call watch; /* This is the kubelet's stream of lists. */
	const char *problem;   /* The last list was sent for this. It is NULL for a healthy node. */
};

/* Returns whether the host has a node, and then gives its @path. */
static bool find_node(char path[PATH_MAX])
{
	glob_t folders = { 0 };
	bool found = !glob(BZ_NODE_FOLDERS, GLOB_BRACE, NULL, &folders);

	if (found)
		snprintf(path, PATH_MAX, "/dev/accel/%s",
			 bz_node_name(basename(folders.gl_pathv[0])));
	globfree(&folders);
	return found;
}

static const char *find_problem(const struct plugin *plugin)
{
	FILE *engines = fopen(BZ_DRIVER_FOLDER "/braze/engines", "re");
	int first_digit;

	if (!engines)
		return "braze.ko is not loaded, or its device is unbound";
	first_digit = fgetc(engines);
	fclose(engines);
	if (first_digit > '0' || plugin->allows_no_gpu)
		return NULL;
	return "brazed offers no GPU; `braze devices` on the host says why";
}

static void send_list(struct plugin *plugin)
{
	static V1beta1__Device devices[MAX_PLACES], *pointers[MAX_PLACES];
	static char ids[MAX_PLACES][32];
	V1beta1__ListAndWatchResponse list = V1BETA1__LIST_AND_WATCH_RESPONSE__INIT;

	plugin->problem = find_problem(plugin);
	for (long i = 0; i < plugin->places; i++) {
		snprintf(ids[i], sizeof(ids[i]), "place-%ld", i);
		v1beta1__device__init(&devices[i]);
		devices[i].id = ids[i];
		devices[i].health = plugin->problem ? "Unhealthy" : "Healthy";
		pointers[i] = &devices[i];
	}
	list.n_devices = plugin->places;
	list.devices = pointers;
	warnx("%s%s", plugin->problem ? "unhealthy: " : "healthy", plugin->problem ?: "");
	if (!rpc_send(&plugin->watch, &list.base))
		rpc_finish(&plugin->watch, GRPC_STATUS_CANCELLED);
}

static size_t count_containers(const struct rpc_call *call)
{
	V1beta1__AllocateRequest *request = v1beta1__allocate_request__unpack(
		NULL, GRPC_SLICE_LENGTH(call->request), GRPC_SLICE_START_PTR(call->request));
	size_t count = request ? request->n_container_requests : 0;

	v1beta1__allocate_request__free_unpacked(request, NULL);
	return count;
}

/*
 * A runtime with CDI gives the container's node a mode that any user may open. One without it takes
 * the plain device, with the host's mode and group.
 */
static grpc_status_code allocate(struct rpc_call *call)
{
	V1beta1__ContainerAllocateResponse grant = V1BETA1__CONTAINER_ALLOCATE_RESPONSE__INIT;
	V1beta1__AllocateResponse response = V1BETA1__ALLOCATE_RESPONSE__INIT;
	V1beta1__DeviceSpec device = V1BETA1__DEVICE_SPEC__INIT, *devices[] = { &device };
	V1beta1__CdiDevice cdi = V1BETA1__CDI_DEVICE__INIT, *cdis[] = { &cdi };
	V1beta1__ContainerAllocateResponse *grants[MAX_PLACES];
	size_t count = count_containers(call);
	char node[PATH_MAX];

	if (!count || count > MAX_PLACES)
		return GRPC_STATUS_INVALID_ARGUMENT;
	if (!find_node(node))
		return GRPC_STATUS_UNAVAILABLE;
	device.host_path = device.container_path = node;
	device.permissions = "rw";
	cdi.name = RESOURCE "=all";
	grant.n_devices = grant.n_cdi_devices = 1;
	grant.devices = devices;
	grant.cdi_devices = cdis;
	for (size_t i = 0; i < count; i++)
		grants[i] = &grant;
	response.n_container_responses = count;
	response.container_responses = grants;
	return rpc_send(call, &response.base) ? GRPC_STATUS_OK : GRPC_STATUS_CANCELLED;
}

static void answer(struct plugin *plugin, struct rpc_call *call)
{
	if (!strcmp(call->method, SERVICE "ListAndWatch")) {
		rpc_finish(&plugin->watch, GRPC_STATUS_OK);
		plugin->watch = *call;
		send_list(plugin);
	} else if (!strcmp(call->method, SERVICE "Allocate")) {
		rpc_finish(call, allocate(call));
	} else if (!strcmp(call->method, SERVICE "GetDevicePluginOptions")) {
		rpc_finish(call, rpc_send(call, NULL) ? GRPC_STATUS_OK : GRPC_STATUS_CANCELLED);
	} else {
		rpc_finish(call, GRPC_STATUS_UNIMPLEMENTED);
	}
}

/* The kubelet calls back before it answers, so this cannot be the thread that serves. */
static void *register_plugin(void *unused)
{
	V1beta1__RegisterRequest request = V1BETA1__REGISTER_REQUEST__INIT;
	char why[256];

	request.version = "v1beta1";
	request.endpoint = ENDPOINT;
	request.resource_name = RESOURCE;
	if (rpc_invoke(FOLDER "kubelet.sock", "/v1beta1.Registration/Register", &request.base, why,
		       sizeof(why))) {
		warnx("registered with the kubelet");
	} else {
		warnx("cannot register with the kubelet: %s", why);
		unlink(FOLDER ENDPOINT);
	}
	return unused;
}

/* It returns once the socket has gone. A kubelet that starts deletes all plugins' sockets. */
static void serve(struct plugin *plugin)
{
	struct rpc_server server;
	struct rpc_call call;
	pthread_t registrar;

	if (!rpc_listen(&server, FOLDER ENDPOINT))
		errx(EXIT_FAILURE, "cannot listen on " FOLDER ENDPOINT);
	if (pthread_create(&registrar, NULL, register_plugin, NULL))
		errx(EXIT_FAILURE, "cannot start a thread");
	do {
		if (rpc_accept(&server, 1, &call))
			answer(plugin, &call);
		if (plugin->watch.call && plugin->problem != find_problem(plugin))
			send_list(plugin);
	} while (!access(FOLDER ENDPOINT, F_OK));
	pthread_join(registrar, NULL);
	rpc_finish(&plugin->watch, GRPC_STATUS_OK);
	rpc_close(&server);
}

static bool read_options(struct plugin *plugin, int argc, char **argv)
{
	static const struct option options[] = {
		{ "places", required_argument, NULL, 'p' },
		{ "allow-no-gpu", no_argument, NULL, 'a' },
		{ 0 },
	};
	char *end = "";

	for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (letter == 'p')
			plugin->places = strtol(optarg, &end, 10);
		else if (letter == 'a')
			plugin->allows_no_gpu = true;
		else
			return false;
	}
	return optind == argc && !*end && plugin->places >= 1 && plugin->places <= MAX_PLACES;
}

/* The first process of a container gets no signal that it does not handle. */
static void stop(int number)
{
	(void)number;
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct plugin plugin = { .places = 64 };

	if (!read_options(&plugin, argc, argv)) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	signal(SIGTERM, stop);
	rpc_init();
	for (;;)
		serve(&plugin);
}
