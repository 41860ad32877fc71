// SPDX-License-Identifier: MIT
#include "packaging/kubernetes/plugin/rpc.h"

#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc_security.h>
#include <limits.h>
#include <stdio.h>

#include "base/util.h"

#define PATIENCE_SECONDS 10

/* Every call's operations complete here. A call has one batch at a time, and is its tag. */
static grpc_completion_queue *operations;

static gpr_timespec in_seconds(int seconds)
{
	return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
			    gpr_time_from_seconds(seconds, GPR_TIMESPAN));
}

static gpr_timespec never(void)
{
	return gpr_inf_future(GPR_CLOCK_MONOTONIC);
}

/* A peer that stalls has its call cancelled, which completes the batch. */
static bool perform(grpc_call *call, const grpc_op *batch, size_t count)
{
	grpc_event event;

	if (grpc_call_start_batch(call, batch, count, call, NULL) != GRPC_CALL_OK)
		return false;
	event = grpc_completion_queue_pluck(operations, call, in_seconds(PATIENCE_SECONDS), NULL);
	if (event.type != GRPC_QUEUE_TIMEOUT)
		return event.success;
	grpc_call_cancel(call, NULL);
	grpc_completion_queue_pluck(operations, call, never(), NULL);
	return false;
}

static grpc_byte_buffer *pack(const ProtobufCMessage *message)
{
	grpc_slice bytes =
		grpc_slice_malloc(message ? protobuf_c_message_get_packed_size(message) : 0);
	grpc_byte_buffer *buffer;

	if (message)
		protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(bytes));
	buffer = grpc_raw_byte_buffer_create(&bytes, 1);
	grpc_slice_unref(bytes);
	return buffer;
}

static void copy_text(char *to, size_t room, grpc_slice text)
{
	snprintf(to, room, "%.*s", (int)GRPC_SLICE_LENGTH(text),
		 (const char *)GRPC_SLICE_START_PTR(text));
}

void rpc_init(void)
{
	grpc_init();
	operations = grpc_completion_queue_create_for_pluck(NULL);
}

bool rpc_listen(struct rpc_server *server, const char *path)
{
	grpc_server_credentials *credentials = grpc_insecure_server_credentials_create();
	char address[PATH_MAX];
	bool is_bound;

	*server = (struct rpc_server){ .server = grpc_server_create(NULL, NULL),
				       .arrivals = grpc_completion_queue_create_for_next(NULL) };
	grpc_server_register_completion_queue(server->server, server->arrivals, NULL);
	snprintf(address, sizeof(address), "unix:%s", path);
	is_bound = grpc_server_add_http2_port(server->server, address, credentials);
	grpc_server_credentials_release(credentials);
	grpc_server_start(server->server);
	return is_bound;
}

static void stop_expecting(struct rpc_server *server)
{
	grpc_call_details_destroy(&server->details);
	grpc_metadata_array_destroy(&server->metadata);
	server->is_expecting = false;
}

/* Each accepted call must have been finished. */
void rpc_close(struct rpc_server *server)
{
	grpc_event event;

	grpc_server_shutdown_and_notify(server->server, server->arrivals, NULL);
	grpc_server_cancel_all_calls(server->server);
	grpc_completion_queue_shutdown(server->arrivals);
	do {
		event = grpc_completion_queue_next(server->arrivals, never(), NULL);
		if (event.type == GRPC_OP_COMPLETE && event.tag && event.success)
			grpc_call_unref(server->next);
	} while (event.type != GRPC_QUEUE_SHUTDOWN);
	if (server->is_expecting)
		stop_expecting(server);
	grpc_server_destroy(server->server);
	grpc_completion_queue_destroy(server->arrivals);
}

static bool receive_request(struct rpc_call *call)
{
	grpc_byte_buffer *request = NULL;
	const grpc_op batch[] = {
		{ .op = GRPC_OP_SEND_INITIAL_METADATA },
		{ .op = GRPC_OP_RECV_MESSAGE, .data.recv_message = { &request } },
	};
	grpc_byte_buffer_reader reader;
	bool received = perform(call->call, batch, BZ_COUNT_OF(batch)) && request &&
			grpc_byte_buffer_reader_init(&reader, request);

	if (received) {
		call->request = grpc_byte_buffer_reader_readall(&reader);
		grpc_byte_buffer_reader_destroy(&reader);
	}
	grpc_byte_buffer_destroy(request);
	return received;
}

bool rpc_accept(struct rpc_server *server, int seconds, struct rpc_call *call)
{
	grpc_event event;

	if (!server->is_expecting) {
		grpc_call_details_init(&server->details);
		grpc_metadata_array_init(&server->metadata);
		grpc_server_request_call(server->server, &server->next, &server->details,
					 &server->metadata, operations, server->arrivals, server);
		server->is_expecting = true;
	}
	event = grpc_completion_queue_next(server->arrivals, in_seconds(seconds), NULL);
	if (event.type != GRPC_OP_COMPLETE)
		return false;
	*call = (struct rpc_call){ event.success ? server->next : NULL,
				   .request = grpc_empty_slice() };
	copy_text(call->method, sizeof(call->method), server->details.method);
	stop_expecting(server);
	if (call->call && !receive_request(call))
		rpc_finish(call, GRPC_STATUS_INVALID_ARGUMENT);
	return call->call;
}

bool rpc_send(struct rpc_call *call, const ProtobufCMessage *message)
{
	grpc_byte_buffer *buffer = pack(message);
	const grpc_op send = { .op = GRPC_OP_SEND_MESSAGE, .data.send_message = { buffer } };
	bool sent = perform(call->call, &send, 1);

	grpc_byte_buffer_destroy(buffer);
	return sent;
}

void rpc_finish(struct rpc_call *call, grpc_status_code status)
{
	int cancelled;
	const grpc_op batch[] = {
		{ .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
		  .data.send_status_from_server.status = status },
		{ .op = GRPC_OP_RECV_CLOSE_ON_SERVER, .data.recv_close_on_server = { &cancelled } },
	};

	if (!call->call)
		return;
	perform(call->call, batch, BZ_COUNT_OF(batch));
	grpc_call_unref(call->call);
	grpc_slice_unref(call->request);
	call->call = NULL;
}

static grpc_channel *connect_to(const char *path)
{
	grpc_channel_credentials *credentials = grpc_insecure_credentials_create();
	char address[PATH_MAX];
	grpc_channel *channel;

	snprintf(address, sizeof(address), "unix:%s", path);
	channel = grpc_channel_create(address, credentials, NULL);
	grpc_channel_credentials_release(credentials);
	return channel;
}

bool rpc_invoke(const char *path, const char *method, const ProtobufCMessage *request, char *why,
		size_t room)
{
	grpc_channel *channel = connect_to(path);
	grpc_slice host = grpc_slice_from_static_string("localhost"), details = grpc_empty_slice();
	grpc_call *call = grpc_channel_create_call(
		channel, NULL, GRPC_PROPAGATE_DEFAULTS, operations,
		grpc_slice_from_static_string(method), &host, never(), NULL);
	grpc_byte_buffer *sent = pack(request), *response = NULL;
	grpc_metadata_array headers = { 0 }, trailers = { 0 };
	grpc_status_code status = GRPC_STATUS_UNKNOWN;
	const grpc_op batch[] = {
		{ .op = GRPC_OP_SEND_INITIAL_METADATA },
		{ .op = GRPC_OP_SEND_MESSAGE, .data.send_message = { sent } },
		{ .op = GRPC_OP_SEND_CLOSE_FROM_CLIENT },
		{ .op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = { &headers } },
		{ .op = GRPC_OP_RECV_MESSAGE, .data.recv_message = { &response } },
		{ .op = GRPC_OP_RECV_STATUS_ON_CLIENT,
		  .data.recv_status_on_client = { &trailers, &status, &details, NULL } },
	};

	perform(call, batch, BZ_COUNT_OF(batch));
	copy_text(why, room, details);
	grpc_slice_unref(details);
	grpc_metadata_array_destroy(&headers);
	grpc_metadata_array_destroy(&trailers);
	grpc_byte_buffer_destroy(response);
	grpc_byte_buffer_destroy(sent);
	grpc_call_unref(call);
	grpc_channel_destroy(channel);
	return status == GRPC_STATUS_OK;
}
