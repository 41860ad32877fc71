#!/bin/sh
# SPDX-License-Identifier: MIT
# The braze command and the ioctl example, first with no daemon and then with the test GPU.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

braze=$build/bin/braze
work=$(mktemp -d)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$work"' EXIT

# runs_product PLACEMENT OPTION... compiles the graph in the guest, and checks its answer.
runs_product() {
	placement=$1
	shift
	rm -rf "$work/out"
	prints 0 "$placement" "$braze" run "$support/product.bzg" --output-dir "$work/out" "$@" &&
		holds_product "$work/out"
}

traces_engine_time() {
	runs_product "ran on the GPU" --priority low --trace "$work/trace" &&
		grep '"name": "job".*"engine_us": [0-9]*[1-9]' "$work/trace"
}

# hiding FOLDERS COMMAND... runs it where those folders are empty.
hiding() {
	folders=$1
	shift
	unshare --mount sh -c "for folder in $folders; do mount -t tmpfs none \$folder; done; exec \"\$@\"" - "$@"
}

check "run falls back, and says why" runs_product "ran on the CPU: there is no GPU" --device "$node"
check "run --no-fallback fails" \
	prints 1 "braze: $node: there is no GPU, and fallback is forbidden" \
	"$braze" run "$programs/product.bzp" --output-dir "$work/out" --device "$node" --no-fallback
check "devices lists the node" prints 0 "$node  *default  *no GPU.*start brazed.*" "$braze" devices
check "devices says why a node is unusable" \
	prints 0 "$node  *unusable  *.*: Permission denied; it has mode 0600.*add a udev rule.*" \
	setpriv --reuid 1000 --regid 1000 --clear-groups "$braze" devices
chmod g+rw "$node"
check "devices names the group that would do" prints 0 "$node  *unusable  *.*--group-add 0" \
	setpriv --reuid 1000 --regid 1000 --clear-groups "$braze" devices
chmod g-rw "$node"
check "devices finds a node that a container has under another number" \
	prints 0 "/dev/accel/accel7  *default .*" unshare --mount sh -c \
	"cp -a $node /dev/accel7 && mount -t tmpfs none /dev/accel && mv /dev/accel7 /dev/accel && $braze devices"
check "devices names the flag that a container lacks" \
	prints 0 "$node  *unusable  *.*braze.ko is loaded, so give the container --device $node" \
	hiding /dev/accel "$braze" devices
check "devices says that the module is missing" \
	prints 0 "$node  *unusable  *.*braze.ko is not loaded: .*modprobe braze." \
	hiding "/dev/accel /sys/module /sys/bus/platform" "$braze" devices
check "the ioctl example" prints 0 "1000 squares are right.*" "$build/examples/ioctl" "$node"

mkfifo "$work/log"
"$programs/test-gpu" "$node" whole >"$work/log" &
daemon=$!
read -r _ <"$work/log"

check "auto compiles for the GPU, and runs there, for a time that --trace gives" traces_engine_time
check "devices prefers the GPU" \
	prints 0 "$node  *default  *GPU 0: cpu:baseline, 64 MiB" "$braze" devices

kill "$daemon"
wait "$daemon" 2>/dev/null
daemon=
finish
