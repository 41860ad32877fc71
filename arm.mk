# SPDX-License-Identifier: MIT

.PHONY: arm-packages

arm-packages:
	@scripts/install-packages arm
