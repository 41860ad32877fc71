#!/bin/sh
# SPDX-License-Identifier: MIT
# In the guest: the chart's device plugin and unprivileged pods, under a real kubelet, with brazed on
# the stand-in and the policies that it has for pods by default.
# shellcheck source=tests/vm/e2e/support/common.sh
. tests/vm/e2e/support/common.sh
work=$(mktemp -d -p /run)
# shellcheck source=tests/vm/e2e/support/daemon.sh
. tests/vm/e2e/support/daemon.sh
# shellcheck source=tests/kubernetes/machine.sh
. tests/kubernetes/machine.sh

import_images() {
	mkdir "$work/pause"
	cp /run/vm/busybox "$work/pause"
	cp -r "$build/client-root" "$work/client"
	cp "$programs/tenant" "$programs/encoder.bzp" "$work/client"
	import_image localhost/pause:test "$work/pause" '["/busybox", "sleep", "86400"]' 65535 &&
		import_image localhost/braze-device-plugin:0.1.0 "$build/plugin-root" \
			'["/usr/bin/braze-device-plugin"]' 0 &&
		import_image localhost/client:test "$work/client" '["/tenant"]' 65534:65534
}

# A kubelet alone knows no DaemonSet, so this takes the pod out of the chart's.
add_plugin() {
	helm template plugin packaging/kubernetes/chart >"$work/chart.yaml" &&
		sed -n '/^    spec:/,$ s/^      /  /p' "$work/chart.yaml" | add_pod plugin
}

# add_client NAME ROWS REQUESTED_CPU
add_client() {
	add_pod "$1" <<-END
		  containers:
		    - name: client
		      image: localhost/client:test
		      args: [/encoder.bzp, fallback, "$2", /never]
		      securityContext:
		        runAsNonRoot: true
		        readOnlyRootFilesystem: true
		        allowPrivilegeEscalation: false
		        capabilities: {drop: [ALL]}
		        seccompProfile: {type: RuntimeDefault}
		      resources:
		        requests: {braze.local/accel: 1, memory: 256Mi, cpu: $3}
		        limits: {braze.local/accel: 1, memory: 256Mi, cpu: 400m}
	END
}

are_three_tenants() {
	"$build/bin/braze" top | tee "$work/top"
	awk '$1 > 0 && $7 > 0 { print $NF }' "$work/top" >"$work/tenants"
	[ "$(grep -c '^/kubepods/pod' "$work/tenants")" -eq 1 ] &&
		[ "$(grep -c '^/kubepods/burstable/pod' "$work/tenants")" -eq 2 ]
}

# This is what the packages' udev rule does.
chown root:107 "$node"
chmod 660 "$node"
packaging/system/write-cdi add "$node"

start_containerd || cat "$logs/containerd.log"
check "the images are imported" import_images
start_kubelet
check "Helm renders the chart" add_plugin
check "without a GPU, the plugin reports the node as unhealthy" \
	pod_prints plugin 'unhealthy: brazed offers no GPU'

# A burstable pod may have half of this GPU.
use_stand_in "$work/stand-in"
echo 'context_memory = 1Mi' >"$work/brazed.conf"
launch_daemon env BRAZE_STAND_IN_MEMORY=$((6 << 20))
unset LD_LIBRARY_PATH
check "with one, it is healthy" pod_prints plugin ': healthy'

add_client guaranteed 8 400m
add_client first 8 100m
add_client second 8 100m
for pod in guaranteed first second; do
	check "the pod $pod runs on the GPU" pod_prints "$pod" "$on_gpu"
done
check "they are three tenants" eventually are_three_tenants
sed 's/^/# /' "$work/top"

add_client greedy 60000 100m
check "a pod past its quota falls back, and is told why" \
	pod_prints greedy "ran on the CPU: the job needs more GPU memory than the tenant's quota"
rm "$work/pods/greedy.yaml"
check "the others stayed on the GPU" \
	sh -c "! cat /var/log/pods/default_[fs]*/*/*.log /var/log/pods/default_gu*/*/*.log | grep -v '$on_gpu'"

kill "$kubelet"
wait "$kubelet"
start_kubelet
check "the plugin registers with a restarted kubelet" pod_prints plugin ': healthy' 2
stop_daemon TERM
check "the node is unhealthy once the GPU has gone" pod_prints plugin 'unhealthy: brazed' 2
finish
