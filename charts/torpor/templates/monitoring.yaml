{{- define "torpor.monitored" }}
metadata:
  name: torpor
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "torpor.labels" . | nindent 4 }}
    {{- range $key, $value := .Values.monitoring.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{- include "torpor.monitored" . }}
spec:
  selector:
    matchLabels: {app: scaler, app.kubernetes.io/name: torpor}
  podMetricsEndpoints:
    - port: health
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{- include "torpor.monitored" . }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{- include "torpor.monitored" . }}
    grafana_dashboard: "1"
data:
  torpor.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
