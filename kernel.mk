# SPDX-License-Identifier: MIT
#
# The driver's part of the Makefile.
