{{- if and .Values.clusterObjects (not .Values.priorityClassName) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "torpor.clusterName" . }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
description: Sleeping apps cannot be reached without Torpor.
value: 1000000
{{- end }}
