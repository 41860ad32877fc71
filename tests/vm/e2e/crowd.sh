#!/bin/sh
# SPDX-License-Identifier: MIT
# 32 busy pods on one GPU of 24 GiB, which by default has places for 16.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"
work=$(mktemp -d -p /run)
# shellcheck source=tests/vm/e2e/support/daemon.sh
. "$support/daemon.sh"

pods=32
places=16
tenure=$(($(cat /sys/module/braze/parameters/tenure_ms) / 1000))
patience=600
trap stop_all EXIT

all_have_had_the_gpu() {
	sleep 2
	[ "$(grep -lx "$on_gpu" "$work"/*.out | wc -l)" -eq "$pods" ]
}

no_job_failed() {
	! cat "$work"/*.out | grep -vx -e "$on_gpu" -e 'ran on the CPU: the GPU is full.*'
}

use_stand_in "$work/stand-in"
export BRAZE_STAND_IN_MEMORY=$((24 << 30))
mkdir -p /sys/fs/cgroup/kubepods/burstable
start_daemon
start=$(date +%s)
for pod in $(seq "$pods"); do
	start_client "$pod" "kubepods/burstable/pod$pod/container"
done
check "each pod runs on the GPU" eventually all_have_had_the_gpu
starts=$(workers_started)
seconds=$(($(date +%s) - start))
echo "# That took $seconds s, and $starts workers."
check "each pod is a tenant" \
	[ "$(sed -n 's/.* of tenant \([0-9]*\) .*/\1/p' "$log" | sort -u | wc -l)" -eq "$pods" ]
check "a place changes hands at most once in a tenure" \
	[ "$starts" -le $((places * (1 + seconds / tenure))) ]
check "no job failed" no_job_failed
finish
