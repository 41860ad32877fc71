# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034,SC2154
# Runs brazed with $work/brazed.conf. It follows common.sh, and the script has made the folder $work.

on_gpu="ran on the GPU"
log=$work/brazed.log
daemon=
chmod a+x "$work"
: >"$work/brazed.conf"

# Several workers start at once on two emulated processors, which a busy host slows down further.
echo 300000 >/sys/module/braze/parameters/start_limit_ms
patience=180

logged() {
	eventually grep -q "$1" "$log" || ! cat "$log"
}

# launch_daemon [WRAPPER...]
launch_daemon() {
	: >"$log"
	# shellcheck disable=SC2086 # The options are separate words.
	"$@" "$build/bin/brazed" --config "$work/brazed.conf" ${daemon_options:-} 2>>"$log" &
	daemon=$!
}

start_daemon() {
	launch_daemon env
	logged 'brazed: ready'
}

# stop_daemon SIGNAL
stop_daemon() {
	kill -s "$1" "$daemon"
	wait "$daemon" 2>/dev/null
	daemon_status=$?
	daemon=
}

last_line_is() {
	tail -n 1 "$work/$1.out" | grep -qx "$2"
}

# ends_with CLIENT PATTERN waits for a client in the background to print that to $work/CLIENT.out.
ends_with() {
	eventually last_line_is "$@" || ! cat "$work/$1.out" "$log"
}

# only_printed CLIENT PATTERN
only_printed() {
	[ -s "$work/$1.out" ] && ! grep -Evx "$2" "$work/$1.out"
}

workers_started() {
	grep -c '^brazed: worker [0-9]* serves' "$log"
}

# in_cgroup CGROUP COMMAND... replaces the shell, so give it a subshell or the background.
in_cgroup() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
	shift
	exec "$@"
}

# start_client NAME CGROUP runs the encoder until $work/stop exists.
start_client() {
	: >"$work/$1.out"
	in_cgroup "$2" "$programs/tenant" "$programs/encoder.bzp" fallback 8 "$work/stop" \
		>"$work/$1.out" 2>&1 &
}

stop_all() {
	touch "$work/stop"
	[ -z "$daemon" ] || kill "$daemon"
	wait
	rm -rf "$work"
}
