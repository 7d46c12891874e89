{{- $savings := .Values.savings | default dict }}
{{- $names := list "torpor-savings" }}
{{- range until 14 }}{{ $names = append $names (printf "torpor-savings-%d" .) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: torpor-prices
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
data:
  {{- range list "cpu" "memory" "gpu" "currency" }}
  {{ . }}: {{ dig "prices" . "" $savings | quote }}
  {{- end }}

{{- include "torpor.role" (dict "top" . "name" "savings" "cluster" false "parts" (list "autoscaler")) }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ toJson $names }}, verbs: [get, update]}

{{- with $savings.readers }}
{{- include "torpor.role" (dict "top" $ "name" "savings-readers" "cluster" false "groups" .) }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ append $names "torpor-prices" | toJson }}, verbs: [get]}
{{- end }}
