#!/bin/sh
# SPDX-License-Identifier: MIT
# The braze command in a container: uid 1000, no capabilities, no sysfs, only the device node.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

# shellcheck source=tests/vm/e2e/support/containers.sh
. "$support/containers.sh"

cp "$build/bin/braze" "$programs/product.bzp" "$programs/huge.bzp" "$bundle/rootfs"

contained_braze() {
	contained "/braze-e2e/cli$count" /braze "$@"
}

runs_product() {
	prints 0 "ran on the CPU: there is no GPU" \
		contained_braze run /product.bzp --device "$node" --output-dir /out &&
		holds_product "$bundle/out" && [ "$(stat -c %u "$bundle/out/y.npy")" = 1000 ]
}

check "run gives the right answer" runs_product
check "a buffer past the memory limit is refused" \
	prints 1 "braze: $node: 268435456 bytes for the outputs: .*out of memory, or past the cgroup's limit" \
	contained_braze run /huge.bzp --device "$node" --output-dir /out
check "devices finds the node" prints 0 "$node  *default  *no GPU.*" contained_braze devices
finish
