#!/bin/sh
# SPDX-License-Identifier: MIT
# brazed on the stand-in and eight clients, any of which may be killed at any moment.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

work=$(mktemp -d -p /run)
trap 'rm -rf "$work"' EXIT
use_stand_in "$work"
touch "$work/brazed.conf"

"$build/selftests/chaos" "$programs/chaos.bzp" \
	sh -c "exec '$build/bin/brazed' --config $work/brazed.conf 2>>$work/log" || ! tail "$work/log"
