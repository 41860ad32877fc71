# SPDX-License-Identifier: MIT
# Two pods that run /srv/models/model.bzp through their machine's node, with no privilege.
apiVersion: batch/v1
kind: Job
metadata:
  name: braze-client
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: client
          image: localhost/braze-client
          imagePullPolicy: Never
          args: [bench, /models/model.bzp, --seconds=60]
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {braze.local/accel: 1, memory: 1Gi}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - {name: models, hostPath: {path: /srv/models, type: Directory}}
