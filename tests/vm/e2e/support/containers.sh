# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2154
# Containers with uid 1000, no capabilities, no sysfs, and only the device node. Follows common.sh.

memory_limit=$((192 << 20))
bundle=$(mktemp -d -p /run)
trap 'rm -rf "$bundle"' EXIT

mkdir "$bundle/rootfs" "$bundle/out"
chown 1000 "$bundle/out"
device="\"type\": \"c\", \"major\": $(stat -c %Hr "$node"), \"minor\": $(stat -c %Lr "$node")"

# bind SOURCE DESTINATION ro|rw
bind() {
	echo "{\"type\": \"bind\", \"source\": \"$1\", \"destination\": \"$2\", \"options\": [\"bind\", \"$3\"]}"
}

# contained CGROUP PROGRAM [ARGUMENT...], where the program is in $bundle/rootfs.
contained() {
	cgroup=$1 program=$2
	shift 2
	id=$(echo "$cgroup" | tr / _)
	cat >"$bundle/$id.json" <<-END
		{
		  "ociVersion": "1.0.2",
		  "root": {"path": "rootfs", "readonly": true},
		  "process": {
		    "args": ["$program"$(printf ', "%s"' "$@")],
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
		    "cgroupsPath": "$cgroup",
		    "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "network"}],
		    "devices": [{$device, "path": "$node", "fileMode": 438}],
		    "resources": {
		      "devices": [{"allow": false, "access": "rwm"}, {$device, "allow": true, "access": "rw"}],
		      "memory": {"limit": $memory_limit}
		    }
		  }
		}
	END
	crun --cgroup-manager cgroupfs run --bundle "$bundle" --config "$bundle/$id.json" "$id"
}
