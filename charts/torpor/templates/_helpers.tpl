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

{{/* The custom kinds as a JSON list, with what the values, else their names, else the cluster give. */}}
{{- define "torpor.kinds" -}}
{{- $known := .Files.Get "files/kinds.yaml" | fromYaml }}
{{- $kinds := list }}
{{- range .Values.kinds }}
{{- $kind := deepCopy . }}
{{- range $key, $value := get $known .name | default dict }}
{{- if not (hasKey $kind $key) }}{{ $_ := set $kind $key $value }}{{ end }}
{{- end }}
{{- if not (or $kind.sizePath $kind.sleep) }}
{{- $scale := dict }}
{{- if $.Values.clusterObjects }}
{{- range dig "spec" "versions" list (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .name) }}
{{- if .storage }}{{ $scale = dig "subresources" "scale" dict . }}{{ end }}
{{- end }}
{{- end }}
{{- $_ := set $kind "sizePath" ($scale.specReplicasPath | default ".spec.replicas") }}
{{- $_ := set $kind "selectorPath" (.selectorPath | default $scale.labelSelectorPath | default "") }}
{{- end }}
{{- $kinds = append $kinds $kind }}
{{- end }}
{{- toJson $kinds }}
{{- end }}

{{/* Every switch beyond the built-in kinds' that the install may set, as a JSON list: a kind's name, with a path or annotations. */}}
{{- define "torpor.switches" -}}
{{- $all := list }}
{{- range include "torpor.kinds" . | fromJsonArray }}
{{- if not .sleep }}
{{- $all = append $all (dict "name" .name "path" .sizePath "notes" (list "torpor/record")) }}
{{- else }}
{{- $all = append $all (dict "name" .name "path" .sleep.path "notes" (compact (list "torpor/record" "torpor/switched" .sleep.annotation))) }}
{{- end }}
{{- if eq .name "clusters.postgresql.cnpg.io" }}
{{- $all = append $all (dict "name" "scheduledbackups.postgresql.cnpg.io" "path" ".spec.suspend" "notes" (list "torpor/switched")) }}
{{- end }}
{{- end }}
{{- if .Values.pauseAutoscalers }}
{{- $all = append $all (dict "name" "horizontalpodautoscalers.autoscaling" "path" ".spec.behavior" "notes" (list "torpor/switched")) }}
{{- $all = append $all (dict "name" "scaledobjects.keda.sh" "notes" (list "torpor/switched" "autoscaling.keda.sh/paused" "autoscaling.keda.sh/paused-scale-in")) }}
{{- end }}
{{- $seen := dict }}
{{- range $all }}
{{- if hasKey $seen .name }}{{ fail (printf "kinds names %s, which the install has already: take that entry out" .name) }}{{ end }}
{{- $_ := set $seen .name true }}
{{- end }}
{{- toJson $all }}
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

{{- define "torpor.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "torpor.container" -}}
image: {{ include "torpor.image" . | quote }}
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

{{/* Turns a quantity of memory, such as 1.5Gi, into whole bytes. */}}
{{- define "torpor.bytes" -}}
{{- $text := toString . }}
{{- $unit := regexFind "[kKMGT]i?$" $text }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $unit $text) (get $units $unit) | int64 }}
{{- end }}

{{/* The DLX's resources as JSON, with its memory limit. One below the request would be refused. */}}
{{- define "torpor.dlxResources" -}}
{{- $resources := deepCopy (.Values.dlx.resources | default dict) }}
{{- $limits := $resources.limits | default dict }}
{{- $request := ($resources.requests | default dict).memory | default 0 }}
{{- with .Values.dlx.memoryLimit }}
{{- if and (not $limits.memory) (le (include "torpor.bytes" $request | int64) (include "torpor.bytes" . | int64)) }}
{{- $_ := set $resources "limits" (set $limits "memory" .) }}
{{- end }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{- /* The value is a label selector as kubectl takes it, or as an object has it. */}}
{{- define "torpor.namespaceSelector" }}
{{- if kindIs "map" .Values.namespaceSelector }}
{{- $terms := list }}
{{- range $key, $value := .Values.namespaceSelector.matchLabels }}{{ $terms = append $terms (printf "%s=%v" $key $value) }}{{ end }}
{{- range .Values.namespaceSelector.matchExpressions }}
{{- $values := join "," .values }}
{{- $forms := dict "In" (printf "%s in (%s)" .key $values) "NotIn" (printf "%s notin (%s)" .key $values) "Exists" .key "DoesNotExist" (print "!" .key) }}
{{- $terms = append $terms (get $forms .operator) }}
{{- end }}
{{- join "," $terms }}
{{- else }}{{ .Values.namespaceSelector | default "" }}
{{- end }}
{{- end }}
