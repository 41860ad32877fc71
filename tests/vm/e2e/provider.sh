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

run_mood() {
	"$session" -v -o "device=$node" "$@" "$build/lib/libbraze-ort.so" \
		"$build/examples/mood.onnx" good,film/dull,dull
}

# answers PLACEMENT OPTION...
answers() {
	placement=$1
	shift
	run_mood "$@" >"$work/out" 2>"$work/err"
	cat "$work/err" "$work/out"
	grep -q "braze takes 4 nodes on $node" "$work/err" && grep -q "$placement" "$work/err" &&
		[ "$(xargs <"$work/out")" = "glad! bored! 0 5 4 -2" ]
}

check "with no GPU, the node's job falls back" answers "ran on the CPU: there is no GPU"

mkfifo "$work/log"
"$programs/test-gpu" "$node" whole >"$work/log" &
daemon=$!
read -r _ <"$work/log"

check "with a GPU, it runs there" answers "ran on the GPU" -o fallback=0

kill "$daemon"
wait "$daemon" 2>/dev/null
daemon=
finish
