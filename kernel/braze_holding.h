/* SPDX-License-Identifier: GPL-2.0-only */
/* Which buffers a client holds. They count towards its limits, and its workers may map them. */
#ifndef BRAZE_HOLDING_H
#define BRAZE_HOLDING_H

#include "braze_buffer.h"
#include "braze_client.h"

/**
 * struct braze_holding - One client's hold on one buffer.
 * @buffer: Each user has a reference to it.
 * @handle: The client has at most one for a buffer. Zero once it is closed.
 * @users: The handle, and entries of unfinished jobs.
 * @job: The id of the last job to be submitted with it.
 * @access: What all the entries of that job together may do with it.
 */
struct braze_holding {
	struct braze_buffer *buffer;
	u32 handle;
	unsigned long users;
	u64 job;
	u32 access;
};

static inline struct braze_holding *braze_holding_find(struct braze_client *client, u64 id)
{
	return xa_load(&client->holdings, id);
}

int braze_holding_check_room(struct braze_client *client, u64 size);
void braze_holding_put(struct braze_client *client, struct braze_holding *holding);

/* The caller of these does not hold the lock. */
int braze_handle_open(struct braze_client *client, struct braze_buffer *buffer, u32 *handle);
int braze_handle_close(struct braze_client *client, u32 handle);
int braze_handle_close_ioctl(struct braze_client *client, void *data);
u64 braze_handles_shared_bytes(struct braze_client *client);

#endif
