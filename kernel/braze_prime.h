/* SPDX-License-Identifier: GPL-2.0-only */
/* Passes buffers between clients as dma-bufs, through DRM's PRIME ioctls. */
#ifndef BRAZE_PRIME_H
#define BRAZE_PRIME_H

#include "braze_client.h"

int braze_prime_export_ioctl(struct braze_client *client, void *data);
int braze_prime_import_ioctl(struct braze_client *client, void *data);

#endif
