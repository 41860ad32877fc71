/* SPDX-License-Identifier: MIT */
/* Blocking calls over gRPC's C core, on Unix sockets, with protobuf-c's messages. */
#ifndef BZ_PACKAGING_KUBERNETES_PLUGIN_RPC_H
#define BZ_PACKAGING_KUBERNETES_PLUGIN_RPC_H

#include <grpc/grpc.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* It must not move between rpc_listen() and rpc_close(). */
struct rpc_server {
	grpc_server *server;
	grpc_completion_queue *arrivals;
	grpc_call *next; /* These three are filled in when a call arrives. */
	grpc_call_details details;
	grpc_metadata_array metadata;
	bool is_expecting;
};

/* It is a call that the server has accepted. End it with rpc_finish(). */
struct rpc_call {
	grpc_call *call; /* It is NULL once the call has ended. */
	char method[64];
	grpc_slice request;
};

void rpc_init(void);

bool rpc_listen(struct rpc_server *server, const char *path);
void rpc_close(struct rpc_server *server);

/* Waits for up to @seconds, and returns whether a call has come, with its one request. */
bool rpc_accept(struct rpc_server *server, int seconds, struct rpc_call *call);

/* A NULL @message is an empty one. It returns false if the caller has gone. */
bool rpc_send(struct rpc_call *call, const ProtobufCMessage *message);

/* It accepts a call that has ended. */
void rpc_finish(struct rpc_call *call, grpc_status_code status);

/* Makes a call and ignores the response. If it fails, @why says why. */
bool rpc_invoke(const char *path, const char *method, const ProtobufCMessage *request, char *why,
		size_t room);

#endif
