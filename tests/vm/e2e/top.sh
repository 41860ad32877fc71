#!/bin/sh
# SPDX-License-Identifier: MIT
# braze top, on a client with awkward names that runs on the test GPU and then falls back.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

braze=$build/bin/braze
work=$(mktemp -d)
cgroup=/sys/fs/cgroup/top/$(printf 'a"b\\\033')
program=$work/$(printf 'x"\377')
tenant='"/top/a\"b\\?"'
command='"x\"?"'
daemon=
client=
trap 'kill -s KILL $daemon $client; wait; rm -rf "$work"' EXIT

# field KEY gives the client's own fdinfo.
field() {
	cat "/proc/$client/fdinfo/"* | sed -n "s/^$1:\t\([0-9]*\).*/\1/p"
}

shows_rates() {
	"$braze" top --seconds 2 | tee "$work/table"
	grep -q '^accel0: GPUs 1, clients 1; jobs so far: [1-9]' "$work/table" &&
		grep -qF '  /top/a"b\?' "$work/table" &&
		awk -v pid="$client" '$NF == pid && $1 > 0 && $1 <= 100 && $2 == 0 && $3 > 0 && $5 == 0' \
			"$work/table" | grep -F ': x"?, pid '
}

gives_json() {
	usage="\"gpu_ns\": $(field drm-engine-gpu), \"cpu_ns\": $(field drm-engine-cpu)"
	usage="$usage, \"wait_ns\": $(field braze-wait-ns), \"jobs\": $(field braze-jobs)"
	usage="$usage, \"fallbacks\": $(field braze-fallbacks)"
	usage="$usage, \"memory_bytes\": $(($(field drm-total-memory) << 10)), \"gpu_memory_bytes\": 0"
	clients="[{\"id\": $(field drm-client-id), \"pid\": $client, \"command\": $command, $usage}]"
	"$braze" top --json | tee /dev/stderr | grep -qF \
		"\"tenants\": [{\"id\": $(stat -c %i "$cgroup"), \"cgroup\": $tenant, $usage, \"clients\": $clients}]}"
}

gives_prometheus_text() {
	labels="tenant=$tenant,client=\"$(field drm-client-id)\",command=$command"
	ns=$(field drm-engine-gpu)
	printf '%s\n' '# TYPE braze_client_jobs_total counter' '# TYPE braze_gpus gauge' \
		'braze_gpus{node="accel0"} 0' "braze_client_jobs_total{$labels} $(field braze-jobs)" \
		"braze_client_gpu_seconds_total{$labels} $((ns / 1000000000)).$(printf %09d $((ns % 1000000000)))" \
		>"$work/wanted"
	"$braze" top --prometheus | tee "$work/text"
	! grep -vxFf "$work/text" "$work/wanted"
}

is_idle() {
	grep -q '^State:.T' "/proc/$client/status"
}

mkdir -p "$cgroup"
ln -s "$programs/tenant" "$program"
mkfifo "$work/log" "$work/outcomes"
"$programs/test-gpu" "$node" whole >"$work/log" &
daemon=$!
read -r _ <"$work/log"
(
	echo 0 >"$cgroup/cgroup.procs"
	exec "$program" "$programs/encoder.bzp" fallback 8 "$work/never"
) >"$work/outcomes" &
client=$!
exec 3<"$work/outcomes"
read -r _ <&3
check "the table has rates, and no control character" shows_rates

kill "$daemon"
wait "$daemon" 2>/dev/null
daemon=
grep -q 'there is no GPU' <&3
kill -s STOP "$client"
until is_idle; do sleep 0.1; done
check "--json agrees with fdinfo" gives_json
check "--prometheus does too" gives_prometheus_text
finish
