#!/bin/sh
# SPDX-License-Identifier: MIT
# A C program on ONNX Runtime's API, whose provider sends a part of the model to the device node.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

session=$build/examples/session
if [ ! -x "$session" ]; then
	echo "ok 1 the provider # SKIP braze was built without ONNX Runtime's headers"
	echo "1..1"
	exit
fi

work=$(mktemp -d)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$work"' EXIT

runs_on_the_gpu() {
	"$session" -v -o "device=$node" -o fallback=0 "$build/lib/libbraze-ort.so" \
		"$build/examples/mood.onnx" good,film/dull,dull >"$work/out" 2>"$work/err"
	cat "$work/err" "$work/out"
	grep -q "braze takes 4 nodes on $node" "$work/err" && grep -q "ran on the GPU" "$work/err" &&
		[ "$(xargs <"$work/out")" = "glad! bored! 0 5 4 -2" ]
}

mkfifo "$work/log"
"$programs/test-gpu" "$node" whole >"$work/log" &
daemon=$!
read -r _ <"$work/log"

check "a model that is part strings runs through the node" runs_on_the_gpu

kill "$daemon"
wait "$daemon" 2>/dev/null
daemon=
finish
