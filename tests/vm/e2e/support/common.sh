# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034
# What the scripts share. They source it, and run as root in the guest.

support=$(realpath "$(dirname "$0")/support")
build=$(realpath "${BRAZE_BUILD:-build}")
programs=$build/tests/e2e
node=/dev/accel/accel0

count=0
failures=0

# check NAME COMMAND... prints one result, and the command's output if it failed.
check() {
	name=$1
	shift
	count=$((count + 1))
	if output=$("$@" 2>&1); then
		echo "ok $count $name"
	else
		echo "$output" | sed 's/^/# /'
		echo "not ok $count $name"
		failures=$((failures + 1))
	fi
}

finish() {
	echo "1..$count"
	[ "$failures" -eq 0 ]
}

# prints STATUS PATTERN COMMAND... succeeds if the command exits so, and prints a matching line.
prints() {
	expected=$1 pattern=$2
	shift 2
	printed=$("$@" 2>&1)
	status=$?
	echo "status $status: $printed"
	[ "$status" -eq "$expected" ] && echo "$printed" | grep -qx "$pattern"
}

# eventually COMMAND...
eventually() {
	deadline=$(($(date +%s) + ${patience:-60}))
	until "$@"; do
		[ "$(date +%s)" -lt "$deadline" ] || return 1
		sleep 0.2
	done
}

# Whether the folder holds the answer of product.bzg.
holds_product() {
	[ "$(tail -c 16 "$1/y.npy" | od -An -td4 | xargs)" = "19 22 43 50" ]
}

# run_cmocka PROGRAM
run_cmocka() {
	cd "$programs" && CMOCKA_MESSAGE_OUTPUT=TAP "./$1"
}

# Puts the stand-in for NVIDIA's libraries in the given folder, where any user can reach it.
use_stand_in() {
	cp -r "$build/tests/stand-in/." "$1"
	chmod -R a+rX "$1"
	export LD_LIBRARY_PATH="$1" BRAZE_STAND_IN_MODULES="$1/modules"
}
