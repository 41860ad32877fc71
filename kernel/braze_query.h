/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BRAZE_QUERY_H
#define BRAZE_QUERY_H

#include <drm/drm_file.h>

int braze_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
