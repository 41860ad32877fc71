#!/bin/sh
# SPDX-License-Identifier: MIT
# brazed's worker in its sandbox, on the stand-in.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

libraries=$(mktemp -d -p /run)
trap 'rm -rf "$libraries" /dev/nvidia[01]' EXIT
cp -a /dev/null /dev/nvidia0
cp -a /dev/null /dev/nvidia1
use_stand_in "$libraries"
run_cmocka sandbox-test
