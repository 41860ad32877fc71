#!/bin/sh
# SPDX-License-Identifier: MIT
# brazed on the stand-in, serving containers that have only the device node.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"
# shellcheck source=tests/vm/e2e/support/containers.sh
. "$support/containers.sh"
work=$bundle
# shellcheck source=tests/vm/e2e/support/daemon.sh
. "$support/daemon.sh"

time_limit=/sys/module/braze/parameters/time_limit_ms
usual_limit=$(cat "$time_limit")

clean_up() {
	touch "$bundle/out/stop"
	stop_all
	echo "$usual_limit" >"$time_limit"
}

# tenant NAME PROGRAM fallback|no-fallback ROWS [STOP]
tenant() {
	cgroup=/tenants/$1/box$count
	shift
	contained "$cgroup" /tenant "$@"
}

both_are_on_the_gpu() {
	ends_with steady "$on_gpu" && ends_with strict "$on_gpu"
}

both_have_left_the_gpu() {
	ends_with steady "ran on the CPU: there is no GPU" &&
		ends_with strict "$node: there is no GPU, and fallback is forbidden"
}

workers_are_apart() {
	workers=$(sed -n 's/^brazed: worker \([0-9]*\) serves.*/\1/p' "$log")
	distinct=$(for worker in $workers $$; do
		grep '^Uid' "/proc/$worker/status"
		readlink "/proc/$worker/ns/net"
	done | sort -u | wc -l)
	[ "$distinct" -eq 6 ]
}

neither_was_disturbed() {
	only_printed steady "$on_gpu" && only_printed strict "$on_gpu"
}

# configure QUOTA
configure() {
	printf '%s\n' 'context_memory = 1M' '[tenant /tenants/small]' "gpu_memory = $1" \
		>"$bundle/brazed.conf"
}

trap clean_up EXIT
cp "$programs/tenant" "$programs/encoder.bzp" "$programs/faulting.bzp" "$programs/endless.bzp" \
	"$programs/stepped.bzp" "$bundle/rootfs"

use_stand_in "$bundle/stand-in"
configure 2M
start_daemon
mkdir -p /sys/fs/cgroup/tenants/small
check "a tenant that does not exist is named with its line" logged 'conf:2: there is no cgroup'
check "it registers the GPU" logged 'engine 0 is cuda:0: stand-in'

tenant steady /encoder.bzp fallback 8 /out/stop >"$bundle/steady.out" 2>&1 &
steady=$!
ends_with steady "$on_gpu" || exit 1
tenant strict /encoder.bzp no-fallback 8 /out/stop >"$bundle/strict.out" 2>&1 &
strict=$!
check "two containers run on the GPU" both_are_on_the_gpu
check "their workers have users and networks of their own" workers_are_apart

check "a faulting kernel's job falls back" \
	prints 0 "ran on the CPU: the GPU worker died" tenant unruly /faulting.bzp fallback 8
check "the fault is logged" logged 'worker [0-9]*: .*illegal memory access'
echo 3000 >"$time_limit"
check "an endless kernel's job falls back" \
	prints 0 "ran on the CPU: the GPU worker ran past its time limit" \
	tenant unruly /endless.bzp fallback 8
echo "$usual_limit" >"$time_limit"

check "a cgroup gets its policy when it appears" logged '/tenants/small: weight 100, quota 2 MiB'
check "a job past the quota falls back" \
	prints 0 "ran on the CPU: the job needs more GPU memory than the tenant's quota" \
	tenant small /encoder.bzp fallback 40000
check "a job within it runs on the GPU" prints 0 "$on_gpu" tenant small /encoder.bzp fallback 8
check "a loop, and a write to part of an input" \
	prints 0 "$on_gpu" tenant stepping /stepped.bzp no-fallback 8
configure 3M
kill -s HUP "$daemon"
check "SIGHUP changes the policy" logged '/tenants/small: weight 100, quota 3 MiB'
check "none of this disturbed the two containers" neither_was_disturbed

for signal in KILL TERM; do
	stop_daemon $signal
	check "after SIG$signal, jobs fall back or say why not" both_have_left_the_gpu
	start_daemon
	check "after a restart, they return to the GPU" both_are_on_the_gpu
done
check "SIGTERM is a clean exit" [ "$daemon_status" -eq 0 ]

touch "$bundle/out/stop"
wait "$steady" "$strict"
reasons="there is no GPU|the GPU worker died"
check "no job that could fall back was lost" only_printed steady "$on_gpu|ran on the CPU: ($reasons)"
check "the others failed with their reason" \
	only_printed strict "$on_gpu|$node: ($reasons), and fallback is forbidden"
check "workers end with their clients" logged 'worker [0-9]* \(ended\|exited\)'
finish
