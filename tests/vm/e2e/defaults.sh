#!/bin/sh
# SPDX-License-Identifier: MIT
# brazed with no settings, as its unit runs it, serving five processes of one pod.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"
work=$(mktemp -d -p /run)
# shellcheck source=tests/vm/e2e/support/daemon.sh
. "$support/daemon.sh"

cgroups=/sys/fs/cgroup
pod=kubepods/pod1
clients="1 2 3 4 5"
daemon_options=--delegated
trap stop_all EXIT

all_are_on_the_gpu() {
	for client in $clients; do
		ends_with "$client" "$on_gpu" && only_printed "$client" "$on_gpu" || return
	done
}

workers_are_bounded() {
	[ "$(wc -l <"$workers/cgroup.procs") $(cat "$workers/cpu.weight" "$workers/memory.max" | xargs)" = \
		"10 200 $((8 << 30))" ]
}

shows_gpu_memory() {
	"$build/bin/braze" top --seconds 0.2 | tee /dev/stderr |
		awk -v pod="/$pod" '$NF == pod && $7 >= 5 * 512 && $7 < 6 * 512' | grep .
}

use_stand_in "$work/stand-in"
mkdir -p "$cgroups/$pod"
workers=$cgroups/brazed/tenant-$(stat -c %i "$cgroups/$pod")
echo '+cpu +memory' >"$cgroups/cgroup.subtree_control"
launch_daemon in_cgroup brazed
check "pods have a policy" logged 'each child of /kubepods is a tenant: weight 200, quota 3686 MiB'
logged 'brazed: ready'
for client in $clients; do
	start_client "$client" "$pod/container$client"
done
check "five processes run on the GPU" all_are_on_the_gpu
check "their workers and compilers are in a cgroup with limits" workers_are_bounded
check "top shows the pod's GPU memory" shows_gpu_memory
check "all their jobs stayed there" all_are_on_the_gpu
check "they started five workers" [ "$(workers_started)" -eq 5 ]
touch "$work/stop"
check "the cgroup goes with the last worker" eventually [ ! -d "$workers" ]
finish
