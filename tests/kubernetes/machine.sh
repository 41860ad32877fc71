# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2154
# Makes the guest a Kubernetes machine: containerd, and a kubelet that runs the pods in $work/pods.
# It has no network but loopback, and no control plane.

logs=$build/kubernetes
address=192.0.2.1 # The kubelet wants one that is not 127.0.0.1.

start_containerd() {
	rm -rf "$logs"
	mkdir "$logs"
	for folder in /var/lib /var/log /opt; do
		mount -t tmpfs tmpfs "$folder"
	done
	/run/vm/busybox ip link set lo up
	/run/vm/busybox ip address add "$address/32" dev lo
	/run/vm/busybox hostname machine
	cat >"$work/containerd.toml" <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/pause:test"
		enable_cdi = true
		disable_apparmor = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		conf_dir = "$work/cni"
	END
	containerd --config "$work/containerd.toml" >"$logs/containerd.log" 2>&1 &
	eventually grep -q 'containerd successfully booted' "$logs/containerd.log"
}

# import_image NAME ROOT ENTRYPOINT USER, where the entry point is a JSON list.
import_image() {
	image=$(mktemp -d -p "$work")
	tar -C "$2" -cf "$image/layer.tar" .
	cat >"$image/config.json" <<-END
		{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": $3, "User": "$4"},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$image/layer.tar" | cut -c-64)"]}}
	END
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" \
		>"$image/manifest.json"
	tar -C "$image" -cf - manifest.json config.json layer.tar | ctr -n k8s.io images import - &&
		rm -r "$image"
}

start_kubelet() {
	mkdir -p "$work/pods"
	cat >"$work/kubelet.yaml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		staticPodPath: $work/pods
		cgroupDriver: cgroupfs
		containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
		enableServer: false
		healthzPort: 0
		authentication: {webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		makeIPTablesUtilChains: false
		localStorageCapacityIsolation: false
		evictionHard: {memory.available: 10Mi}
		imageGCHighThresholdPercent: 100
		resolvConf: ""
		volumePluginDir: $work/volume-plugins
	END
	kubelet --config "$work/kubelet.yaml" --node-ip "$address" --v 2 >>"$logs/kubelet.log" 2>&1 &
	# shellcheck disable=SC2034 # The script that sources this one uses it.
	kubelet=$!
}

# add_pod NAME reads what follows "spec:", indented. There is no network for a pod to have of its own.
add_pod() {
	{
		printf '%s\n' 'apiVersion: v1' 'kind: Pod' "metadata: {name: $1}" 'spec:' '  hostNetwork: true'
		cat
	} >"$work/pod.yaml"
	mv "$work/pod.yaml" "$work/pods/$1.yaml"
}

# pod_has_printed NAME PATTERN [COUNT]
pod_has_printed() {
	[ "$(cat "/var/log/pods/default_$1-machine_"*/*/*.log 2>/dev/null | grep -c "$2")" -ge "${3:-1}" ]
}

# pod_prints NAME PATTERN [COUNT] waits for that.
pod_prints() {
	eventually pod_has_printed "$@" && return
	tail -n 25 "$log" /var/log/pods/*/*/*.log
	echo "The kubelet's and containerd's logs are in $logs."
	return 1
}
