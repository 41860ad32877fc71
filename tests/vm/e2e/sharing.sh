#!/bin/sh
# SPDX-License-Identifier: MIT
# What a process's models and states share on the node, with no GPU and with brazed on the stand-in.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

folder=$(mktemp -d -p /run)
chmod a+x "$folder"
export BRAZED_LOG="$folder/brazed.log"
: >"$BRAZED_LOG"
cd "$programs" || exit 1
check "with no GPU" ./sharing-test

use_stand_in "$folder"
echo 'context_memory = 1M' >"$folder/brazed.conf"
"$build/bin/brazed" --config "$folder/brazed.conf" 2>"$BRAZED_LOG" &
daemon=$!
trap 'kill "$daemon"; wait; rm -rf "$folder"' EXIT
eventually grep -q 'brazed: ready' "$BRAZED_LOG"
check "on the GPU" ./sharing-test gpu
finish
