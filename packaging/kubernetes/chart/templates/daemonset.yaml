# SPDX-License-Identifier: MIT
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name | quote }}
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Chart.Name | quote }}
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      priorityClassName: {{ .Values.priorityClassName | quote }}
      tolerations: {{ toJson .Values.tolerations }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      automountServiceAccountToken: false
      containers:
        - name: plugin
          {{- with .Values.image }}
          {{- if .digest }}
          image: {{ printf "%s@%s" .repository .digest | quote }}
          {{- else }}
          image: {{ printf "%s:%v" .repository (.tag | default $.Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ .pullPolicy | quote }}
          {{- end }}
          args:
            - --places={{ int .Values.places }}
            {{- if .Values.allowNoGpu }}
            - --allow-no-gpu
            {{- end }}
          # It is root only because the kubelet's folder is root's.
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
