{{- if .Values.networkPolicy.enabled }}
# Anyone may call an app through the DLX. Only the monitoring namespace may read metrics.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: torpor
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app: scaler, app.kubernetes.io/name: torpor}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: shared}, {port: 4200, endPort: 7999}, {port: 8100, endPort: 29999}]
    - ports: [{port: health}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.monitoringNamespace }}}
{{- end }}
