# A failure here stops the uninstall, and Torpor goes on managing its apps. The Job stays too, for its log.
apiVersion: batch/v1
kind: Job
metadata:
  name: torpor-release
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "torpor.labels" . | nindent 8 }}
    spec:
      serviceAccountName: torpor-autoscaler
      restartPolicy: Never
      {{- include "torpor.pod" . | nindent 6 }}
      containers:
        - name: release
          command: [/bin/torpor, release, --all, --namespace={{ .Release.Namespace }}, --timeout={{ .Values.uninstall.timeout }}]
          resources: {{ toJson .Values.autoscaler.resources }}
          {{- include "torpor.container" . | nindent 10 }}
