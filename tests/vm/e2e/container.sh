#!/bin/sh
# SPDX-License-Identifier: MIT
# The braze command in a container: uid 1000, no capabilities, no sysfs, only the device node.
# shellcheck source=tests/vm/e2e/support/common.sh
. "$(dirname "$0")/support/common.sh"

memory_limit=$((192 << 20))
bundle=$(mktemp -d -p /run)
trap 'rm -rf "$bundle"' EXIT

mkdir "$bundle/rootfs" "$bundle/out"
chown 1000 "$bundle/out"
cp "$build/bin/braze" "$programs/product.bzp" "$programs/huge.bzp" "$bundle/rootfs"
device="\"type\": \"c\", \"major\": $(stat -c %Hr "$node"), \"minor\": $(stat -c %Lr "$node")"

# bind SOURCE DESTINATION ro|rw
bind() {
	echo "{\"type\": \"bind\", \"source\": \"$1\", \"destination\": \"$2\", \"options\": [\"bind\", \"$3\"]}"
}

contained_braze() {
	cat >"$bundle/config.json" <<-END
		{
		  "ociVersion": "1.0.2",
		  "root": {"path": "rootfs", "readonly": true},
		  "process": {
		    "args": ["/braze"$(printf ', "%s"' "$@")],
		    "cwd": "/",
		    "user": {"uid": 1000, "gid": 1000},
		    "capabilities": {},
		    "noNewPrivileges": true
		  },
		  "mounts": [
		    {"type": "proc", "source": "proc", "destination": "/proc"},
		    {"type": "tmpfs", "source": "tmpfs", "destination": "/dev"},
		    $(bind /usr /usr ro), $(bind /lib /lib ro), $(bind /lib64 /lib64 ro),
		    $(bind "$bundle/out" /out rw)
		  ],
		  "linux": {
		    "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "network"}],
		    "devices": [{$device, "path": "$node", "fileMode": 438}],
		    "resources": {
		      "devices": [{"allow": false, "access": "rwm"}, {$device, "allow": true, "access": "rw"}],
		      "memory": {"limit": $memory_limit}
		    }
		  }
		}
	END
	crun --cgroup-manager cgroupfs run --bundle "$bundle" "braze-e2e-$count"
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
check "devices finds the node" prints 0 "$node  *usable  *no GPU.*" contained_braze devices
finish
