#!/bin/sh
# SPDX-License-Identifier: MIT
# The runtime through the node, with the test GPU.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

# A hung worker should not take long to notice, and one test's crashes should not delay the next.
parameters=/sys/module/braze/parameters
usual_limit=$(cat $parameters/time_limit_ms)
usual_backoff=$(cat $parameters/backoff_ms)
trap 'echo "$usual_limit" >$parameters/time_limit_ms; echo "$usual_backoff" >$parameters/backoff_ms' EXIT
echo 2000 >$parameters/time_limit_ms
echo 0 >$parameters/backoff_ms

run_cmocka gpu-test
