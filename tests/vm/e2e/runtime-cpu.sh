#!/bin/sh
# SPDX-License-Identifier: MIT
# The runtime through the node, with no GPU.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

run_cmocka cpu-test
