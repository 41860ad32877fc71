# SPDX-License-Identifier: MIT
# Offers each machine's node as the resource braze.local/accel, through generic-device-plugin.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: braze-device-plugin
  namespace: kube-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: braze-device-plugin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: braze-device-plugin}
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: plugin
          image: squat/generic-device-plugin:0.2.0
          args:
            - --domain=braze.local
            # The count is how many containers may share the node. The driver divides the time.
            - '--device={"name": "accel", "groups": [{"count": 64, "paths": [{"path": "/dev/braze", "mountPath": "/dev/accel/accel0"}]}]}'
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            - {name: dev, mountPath: /dev}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: dev, hostPath: {path: /dev}}
