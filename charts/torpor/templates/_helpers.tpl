{{- define "torpor.labels" -}}
app.kubernetes.io/name: torpor
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A namespace is home to one install, so only cluster-scoped names need to tell installs apart. */}}
{{- define "torpor.clusterName" -}}
torpor-{{ .Release.Namespace }}
{{- end }}

{{- define "torpor.serves" -}}
{{ ternary "*" .Release.Namespace .Values.clusterWide }}
{{- end }}

{{/* The custom kinds as a JSON list, with the paths that the values or else the cluster give. */}}
{{- define "torpor.kinds" -}}
{{- $kinds := list }}
{{- range .Values.kinds }}
{{- $scale := dict }}
{{- if and $.Values.clusterObjects (not .sizePath) }}
{{- range dig "spec" "versions" list (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .name) }}
{{- if .storage }}{{ $scale = dig "subresources" "scale" dict . }}{{ end }}
{{- end }}
{{- end }}
{{- $size := .sizePath | default $scale.specReplicasPath | default ".spec.replicas" }}
{{- $kinds = append $kinds (dict "name" .name "sizePath" $size "selectorPath" (.selectorPath | default $scale.labelSelectorPath | default "")) }}
{{- end }}
{{- toJson $kinds }}
{{- end }}

{{/* Turns RESOURCE.GROUP into the start of a rule. */}}
{{- define "torpor.rule" -}}
{{- $parts := splitn "." 2 . -}}
apiGroups: [{{ quote $parts._1 }}], resources: [{{ quote $parts._0 }}]
{{- end }}

{{/* Keeps the API server from evaluating an admission policy where the install may not write. */}}
{{- define "torpor.served" -}}
namespaceSelector: {{ if .Values.clusterWide }}{}{{ else }}{matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}{{ end }}
{{- end }}

{{- define "torpor.pod" -}}
enableServiceLinks: false
# The image names its user. OpenShift gives it another, and refuses a pod that asks for one.
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- if .Values.priorityClassName }}
priorityClassName: {{ .Values.priorityClassName }}
{{- else if .Values.clusterObjects }}
priorityClassName: {{ include "torpor.clusterName" . }}
{{- end }}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "torpor.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: TORPOR_NAMESPACE, value: {{ quote .Release.Namespace }}}
  - {name: TORPOR_LOG_LEVEL, value: {{ quote .Values.logLevel }}}
  - {name: TORPOR_KINDS, value: {{ include "torpor.kinds" . | quote }}}
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- end }}

{{/* Neither probe depends on the API server, so an outage of the control plane stops no traffic. */}}
{{- define "torpor.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
