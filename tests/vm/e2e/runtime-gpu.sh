#!/bin/sh
# SPDX-License-Identifier: MIT
# The runtime through the node, with the test GPU.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

# A hung worker should not take long to notice.
time_limit=/sys/module/braze/parameters/time_limit_ms
usual_limit=$(cat "$time_limit")
trap 'echo "$usual_limit" >"$time_limit"' EXIT
echo 2000 >"$time_limit"

run_cmocka gpu-test
