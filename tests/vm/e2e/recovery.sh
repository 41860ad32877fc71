#!/bin/sh
# SPDX-License-Identifier: MIT
# brazed on a host that lacks something, and a client that was there first.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"
work=$(mktemp -d -p /run)
# shellcheck source=tests/vm/e2e/support/daemon.sh
. "$support/daemon.sh"

braze=$build/bin/braze
grace=/sys/module/braze/parameters/grace_ms
usual_grace=$(cat "$grace")
trap 'stop_all; echo "$usual_grace" >"$grace"' EXIT

# offers_no_gpu CAUSE
offers_no_gpu() {
	logged "$1" && ! grep ready "$log" &&
		prints 0 "$node .* no GPU.*brazed says: .*$1.*" env -u LD_LIBRARY_PATH "$braze" devices
}

# The freezer of the unified hierarchy lets SIGKILL through, so this takes the old one.
freeze_worker() {
	mkdir "$work/freezer" && mount -t cgroup -o freezer freezer "$work/freezer" &&
		mkdir "$work/freezer/stuck" &&
		sed -n 's/^brazed: worker \([0-9]*\) serves.*/\1/p' "$log" >"$work/freezer/stuck/cgroup.procs" &&
		echo FROZEN >"$work/freezer/stuck/freezer.state" &&
		eventually grep -qx FROZEN "$work/freezer/stuck/freezer.state"
}

is_offered_twice() {
	[ "$(grep -c 'engine 0 is cuda:1' "$log")" -eq 2 ]
}

start_client early early
early=$!
check "a client with no daemon runs on the CPU" ends_with early "ran on the CPU: there is no GPU"

use_stand_in "$work/stand-in"
export BRAZE_STAND_IN_GPUS=2
launch_daemon "$programs/without-landlock"
check "without Landlock it says so" offers_no_gpu "cannot use Landlock"
stop_daemon TERM

# The empty file hides any real NVRTC that the machine has, and so does the empty folder.
mv "$work/stand-in/libcuda.so.1" "$work/stand-in/libnvrtc.so.13" "$work"
touch "$work/stand-in/libnvrtc.so.13" "$work/stand-in/libnvrtc.so.12"
printf '%s\n' 'gpus = 1' '[tenant /early]' 'weight = 7' >"$work/brazed.conf"
launch_daemon unshare --mount sh -c 'mount -t tmpfs none /usr/local && exec "$@"' -
check "without NVIDIA's driver it says so" offers_no_gpu "the NVIDIA driver is missing"
mv "$work/libcuda.so.1" "$work/stand-in"
check "without NVRTC it says so" offers_no_gpu "cuda:1: .*NVRTC"
mv "$work/libnvrtc.so.13" "$work/stand-in"
check "it offers the chosen GPU once that works" logged 'engine 0 is cuda:1'
offered=$(date +%s%3N)
check "the client that was first moves to it" ends_with early "$on_gpu"
echo "# It was seen there after $(($(date +%s%3N) - offered)) ms."
check "devices shows that GPU alone, and no problem" \
	prints 0 "$node  *default  *GPU 0: cuda:sm_80, 4096 MiB" env -u LD_LIBRARY_PATH "$braze" devices

echo 50 >"$grace"
freeze_worker
kill -s KILL "$early"
check "a worker that does not exit takes the GPU away" logged 'taken cuda:1 offline'
check "and it is offered again" eventually is_offered_twice
echo THAWED >"$work/freezer/stuck/freezer.state"
stop_daemon TERM
rmdir "$work/freezer/stuck"
umount "$work/freezer"

: >"$work/brazed.conf"
launch_daemon
check "a section that was deleted before a restart is removed" logged 'has no policy any more'
finish
