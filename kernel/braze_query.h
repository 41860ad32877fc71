/* SPDX-License-Identifier: GPL-2.0-only */
/* What a client can ask of the device. */
#ifndef BRAZE_QUERY_H
#define BRAZE_QUERY_H

#include "braze_client.h"

int braze_version_ioctl(struct braze_client *client, void *data);
int braze_get_cap_ioctl(struct braze_client *client, void *data);
int braze_query_ioctl(struct braze_client *client, void *data);
int braze_notice_set_ioctl(struct braze_client *client, void *data);

#endif
