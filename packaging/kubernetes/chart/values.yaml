# SPDX-License-Identifier: MIT
image:
  repository: localhost/braze-device-plugin
  tag: "" # By default, it is the chart's appVersion.
  digest: "" # With a digest, the tag is not used.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# This many containers may share a machine's node.
places: 64

# With true, pods are also scheduled on a machine whose brazed offers no GPU, and use its CPU.
allowNoGpu: false

# Machines with GPUs are usually tainted with one of these.
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  - {key: braze.local/accel, operator: Exists, effect: NoSchedule}
  - {key: sku, operator: Equal, value: gpu, effect: NoSchedule}
nodeSelector:
  kubernetes.io/os: linux
priorityClassName: system-node-critical
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 64Mi}
