{{- if and .Values.admissionPolicy .Values.clusterObjects }}
{{- $kinds := include "torpor.kinds" . | fromJsonArray }}
# RBAC can only allow a patch of a whole object. This confines it to the fields that Torpor needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "torpor.clusterName" . }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
      {{- range .Values.kinds }}
      - {operations: [UPDATE], apiVersions: ["*"], {{ include "torpor.rule" .name }}}
      {{- end }}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
      - {operations: [UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses]}
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices]}
  matchConditions:
    - name: torpor
      expression: >-
        request.userInfo.username in ['system:serviceaccount:{{ .Release.Namespace }}:torpor-dlx',
        'system:serviceaccount:{{ .Release.Namespace }}:torpor-autoscaler']
  variables:
    - name: resource
      expression: >-
        request.resource.resource + (request.resource.group in ['', 'apps', 'batch', 'networking.k8s.io', 'discovery.k8s.io'] ?
        '' : '.' + request.resource.group)
    - {name: slice, expression: "variables.resource == 'endpointslices'"}
    - {name: after, expression: dyn(object)}
    - {name: before, expression: dyn(oldObject)}
    - {name: notes, expression: "variables.after.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "variables.before.metadata.?annotations.orValue({})"}
    - {name: snippet, expression: "'nginx.ingress.kubernetes.io/configuration-snippet'"}
    - name: freeFields
      expression: >-
        {'deployments': ['replicas'], 'statefulsets': ['replicas'], 'jobs': ['parallelism'], 'cronjobs': ['suspend'],
        {{- range $kinds }}
        '{{ trimSuffix ".apps" .name }}': ['{{ index (splitList "." .sizePath) 2 }}'],
        {{- end }}
        'services': ['selector', 'ports']}[?variables.resource].orValue([])
    - name: freeNotes
      expression: >-
        {'cronjobs': ['torpor/suspended'], 'services': ['torpor/redirect'],
        'ingresses': ['torpor/redirect', variables.snippet]}[?variables.resource].orValue(['torpor/record'])
  validations:
    - message: Torpor may change only a workload's size, a CronJob's suspend, and a Service's selector and target ports
      expression: >-
        variables.slice || [variables.after.spec, variables.before.spec].all(spec, spec.all(key,
        key in variables.freeFields || variables.after.spec[?key] == variables.before.spec[?key]))
    {{- range $kinds }}
    {{- $name := .name }}
    {{- $path := slice (splitList "." .sizePath) 1 }}
    {{- range $depth := untilStep 2 (len $path) 1 }}
    {{- $at := printf "[?'%s'].orValue({})" (join "'][?'" (slice $path 0 $depth)) }}
    - message: Torpor may change only the size of {{ $name }}
      expression: >-
        variables.resource != '{{ $name }}' || [[variables.after{{ $at }}, variables.before{{ $at }}]].all(both,
        both.all(side, side.all(key, key == '{{ index $path $depth }}' || both[0][?key] == both[1][?key])))
    {{- end }}
    {{- end }}
    - message: Torpor may change only the target of a Service's ports
      expression: >-
        variables.resource != 'services' || ['name', 'port', 'protocol', 'appProtocol', 'nodePort'].all(key,
        variables.after.spec.?ports.orValue([]).map(port, port[?key]) == variables.before.spec.?ports.orValue([]).map(port, port[?key]))
    - message: Torpor may not change labels, finalizers or owners
      expression: >-
        variables.slice || ['labels', 'finalizers', 'ownerReferences'].all(key,
        variables.after.metadata[?key] == variables.before.metadata[?key])
    - message: Torpor may change only its own annotations
      expression: >-
        variables.slice || [variables.notes, variables.oldNotes].all(notes, notes.all(key,
        key in variables.freeNotes || variables.notes[?key] == variables.oldNotes[?key]))
    - message: Torpor may change only the line of a snippet that names an app
      expression: >-
        variables.resource != 'ingresses' || [[variables.notes, variables.oldNotes].map(notes,
        string(notes[?variables.snippet].orValue('')).split('\n').filter(line,
        !line.matches('^\\s*(proxy_set_header [A-Za-z0-9_-]+ "[a-z0-9./-]+";)?\\s*$')))].all(both, both[0] == both[1])
    - message: Torpor may change only its own EndpointSlices
      expression: >-
        !variables.slice || [variables.after, variables.before].all(side, side == null ||
        side.metadata.?labels[?'endpointslice.kubernetes.io/managed-by'].orValue('') == 'torpor')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "torpor.clusterName" . }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  policyName: {{ include "torpor.clusterName" . }}
  validationActions: [Deny]
{{- end }}
