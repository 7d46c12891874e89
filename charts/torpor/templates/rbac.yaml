{{- if and .Values.clusterWide (not .Values.clusterObjects) }}
{{- fail "clusterObjects is false, and a cluster-wide install needs a ClusterRole: set clusterWide to false too" }}
{{- end }}

{{- /* Opens a role that is bound to some of the accounts, or to groups. Its rules follow. */}}
{{- define "torpor.role" }}
{{- $kind := ternary "ClusterRole" "Role" .cluster }}
{{- $name := printf "%s-%s" (ternary (include "torpor.clusterName" .top) "torpor" .cluster) .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if not .cluster }}
  namespace: {{ .top.Release.Namespace }}
  {{- end }}
  labels: {{- include "torpor.labels" .top | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  {{- range .parts }}
  - {kind: ServiceAccount, name: torpor-{{ . }}, namespace: {{ $.top.Release.Namespace }}}
  {{- end }}
  {{- range .groups }}
  - {kind: Group, apiGroup: rbac.authorization.k8s.io, name: {{ quote . }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if not .cluster }}
  namespace: {{ .top.Release.Namespace }}
  {{- end }}
  labels: {{- include "torpor.labels" .top | nindent 4 }}
rules:
{{- end }}

{{- $both := list "dlx" "autoscaler" }}
{{- range $both }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: torpor-{{ . }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "torpor.labels" $ | nindent 4 }}
{{- end }}

{{- /* Either part may hold the Lease, so both have the controller's rules. */}}
{{- include "torpor.role" (dict "top" . "name" "apps" "cluster" .Values.clusterWide "parts" $both) }}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch, patch]}
  {{- range include "torpor.switches" . | fromJsonArray }}
  - { {{- include "torpor.rule" .name }}, verbs: [get, list, watch, patch]}
  {{- if eq .name "clusters.postgresql.cnpg.io" }}
  - {apiGroups: [postgresql.cnpg.io], resources: [backups], verbs: [list, watch]}
  {{- end }}
  {{- end }}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch, patch, delete{{ if .Values.placeholders }}, create{{ end }}]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, create, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, patch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
  {{- /* An installer who has only one namespace may not be able to grant these. */}}
  {{- if .Values.clusterObjects }}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes, grpcroutes], verbs: [list, watch]}
  - {apiGroups: [traefik.io, traefik.containo.us], resources: [ingressroutes, ingressroutetcps], verbs: [list, watch]}
  - {apiGroups: [projectcontour.io], resources: [httpproxies], verbs: [list, watch]}
  - {apiGroups: [k8s.nginx.org], resources: [virtualservers, virtualserverroutes, transportservers], verbs: [list, watch]}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch]}
  - {apiGroups: [elbv2.k8s.aws, eks.amazonaws.com], resources: [targetgroupbindings], verbs: [list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumnetworkpolicies], verbs: [list, watch]}
  - {apiGroups: [crd.projectcalico.org], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [security.istio.io], resources: [peerauthentications, authorizationpolicies], verbs: [list, watch]}
  - {apiGroups: [networking.istio.io], resources: [destinationrules], verbs: [list, watch]}
  - {apiGroups: [policy.linkerd.io], resources: [servers, authorizationpolicies], verbs: [list, watch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [list, watch]}
  {{- end }}

{{- include "torpor.role" (dict "top" . "name" "home" "cluster" false "parts" $both) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [torpor, torpor-room], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [torpor-ports, torpor-ports-more], verbs: [list, watch, update]}
  - {apiGroups: [""], resources: [services], verbs: [create, update, delete]}

{{- include "torpor.role" (dict "top" . "name" "reports" "cluster" false "parts" (list "dlx")) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}

{{- include "torpor.role" (dict "top" . "name" "metrics" "cluster" .Values.clusterWide "parts" (list "autoscaler")) }}
  - {apiGroups: [custom.metrics.k8s.io], resources: ["*"], verbs: [get, list]}

{{- include "torpor.role" (dict "top" . "name" "room" "cluster" .Values.clusterWide "parts" (list "autoscaler")) }}
  - {apiGroups: [""], resources: [resourcequotas, persistentvolumeclaims, events], verbs: [list, watch]}
  {{- if .Values.clusterObjects }}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [list, watch]}
  {{- end }}

{{- if .Values.clusterObjects }}
{{- include "torpor.role" (dict "top" . "name" "neighbours" "cluster" true "parts" $both) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumclusterwidenetworkpolicies], verbs: [list, watch]}
  - {apiGroups: [crd.projectcalico.org], resources: [globalnetworkpolicies], verbs: [list, watch]}
  - {apiGroups: [policy.networking.k8s.io], resources: [adminnetworkpolicies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
    {{- if not .Values.clusterWide }}
    resourceNames: [{{ .Release.Namespace }}]
    {{- end }}

{{- include "torpor.role" (dict "top" . "name" "counters" "cluster" true "parts" (list "autoscaler")) }}
  - {apiGroups: [""], resources: [nodes, nodes/stats, nodes/metrics], verbs: [get]}

{{- include "torpor.role" (dict "top" . "name" "nodes" "cluster" true "parts" (list "autoscaler")) }}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses], verbs: [list, watch]}
{{- end }}
