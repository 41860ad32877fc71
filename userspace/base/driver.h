/* SPDX-License-Identifier: MIT */
/* Where Linux shows braze's driver. */
#ifndef BZ_BASE_DRIVER_H
#define BZ_BASE_DRIVER_H

#define BZ_ACCEL_MAJOR 261
#define BZ_DRIVER_FOLDER "/sys/bus/platform/drivers/braze"
#define BZ_FIRST_NODE "/dev/accel/accel0"

#endif
