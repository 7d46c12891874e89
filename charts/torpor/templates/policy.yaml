{{- if and .Values.admissionPolicy .Values.clusterObjects }}
{{- $switches := include "torpor.switches" . | fromJsonArray }}
# RBAC can only allow a patch of a whole object. This confines it to the fields that Torpor needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "torpor.clusterName" . }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "torpor.served" . | nindent 4 }}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
      {{- range $switches }}
      - {operations: [UPDATE], apiVersions: ["*"], {{ include "torpor.rule" .name }}}
      {{- end }}
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [services]}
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
    - name: helper
      expression: >-
        variables.resource == 'services' && (request.operation != 'UPDATE' ||
        request.namespace == '{{ .Release.Namespace }}' && variables.before.metadata.?labels[?'torpor/role'].orValue('') == 'helper')
    - {name: own, expression: variables.slice || variables.helper}
    - {name: notes, expression: "variables.after.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "variables.before.metadata.?annotations.orValue({})"}
    - {name: snippet, expression: "'nginx.ingress.kubernetes.io/configuration-snippet'"}
    - name: freeFields
      expression: >-
        {'deployments': ['replicas'], 'replicasets': ['replicas'], 'statefulsets': ['replicas', 'updateStrategy'],
        'jobs': ['parallelism'], 'cronjobs': ['suspend'],
        {{- range $switches }}{{ if .path }}
        '{{ trimSuffix ".apps" .name }}': ['{{ index (splitList "." .path) 2 }}'],
        {{- end }}{{ end }}
        'services': ['selector', 'ports']}[?variables.resource].orValue([])
    - name: freeNotes
      expression: >-
        {'cronjobs': ['torpor/suspended'], 'services': ['torpor/redirect'],
        'replicasets': ['torpor/record', 'deployment.kubernetes.io/desired-replicas', 'deployment.kubernetes.io/max-replicas',
        'rollout.argoproj.io/desired-replicas'],
        {{- range $switches }}
        '{{ trimSuffix ".apps" .name }}': {{ toJson .notes }},
        {{- end }}
        'ingresses': ['torpor/redirect', variables.snippet]}[?variables.resource].orValue(['torpor/record'])
    - {name: managers, expression: "variables.after.metadata.?managedFields.orValue([])"}
    - {name: oldManagers, expression: "variables.before.metadata.?managedFields.orValue([])"}
    # A mutating webhook may add to Torpor's write. The server has by then put each field that the request itself sets
    # under the request's manager, and taken each that it changes or removes from all others, whatever managedFields
    # the request has. It merges managers into ancient-changes if there are many.
    - name: restIsAWebhooks
      expression: >-
        dyn(request.options).?fieldManager.orValue('').startsWith('torpor') &&
        size(variables.managers) > 0 && variables.managers != variables.oldManagers &&
        variables.managers.all(entry, entry.manager != 'ancient-changes' && (!entry.manager.startsWith('torpor') ||
          entry.fieldsV1[?'f:spec'].orValue({}).all(key, key.substring(2) in variables.freeFields) &&
          entry.fieldsV1[?'f:metadata'].orValue({}).all(key, key == 'f:annotations' &&
            entry.fieldsV1['f:metadata'][key].all(note, note == '.' || note.substring(2) in variables.freeNotes)))) &&
        variables.oldManagers.all(old, old.manager.startsWith('torpor') ||
          ['f:spec', 'f:metadata'].all(part, old.fieldsV1[?part].orValue({}).all(key,
            key == '.' || key == 'f:annotations' || part == 'f:spec' && key.substring(2) in variables.freeFields ||
            variables.managers.exists(entry, entry.fieldsV1[?part][?key] == old.fieldsV1[?part][?key]))) &&
          old.fieldsV1[?'f:metadata'][?'f:annotations'].orValue({}).all(note, note == '.' || note.substring(2) in variables.freeNotes ||
            variables.managers.exists(entry, entry.fieldsV1[?'f:metadata'][?'f:annotations'][?note].hasValue())))
  validations:
    - message: Torpor may change only a workload's size, a CronJob's suspend, and a Service's selector and target ports
      expression: >-
        variables.own || [variables.after.?spec.orValue({}), variables.before.?spec.orValue({})].all(spec, spec.all(key,
        key in variables.freeFields || variables.after.?spec[?key] == variables.before.?spec[?key])) || variables.restIsAWebhooks
    {{- range $switches }}
    {{- $name := .name }}
    {{- $what := ternary "switch" "size" (has "torpor/switched" .notes) }}
    {{- $path := slice (splitList "." (.path | default ".spec")) 1 }}
    {{- range $depth := untilStep 2 (len $path) 1 }}
    {{- $at := printf "[?'%s'].orValue({})" (join "'][?'" (slice $path 0 $depth)) }}
    - message: Torpor may change only the {{ $what }} of {{ $name }}
      expression: >-
        variables.resource != '{{ $name }}' || [[variables.after{{ $at }}, variables.before{{ $at }}]].all(both,
        both.all(side, side.all(key, key == '{{ index $path $depth }}' || both[0][?key] == both[1][?key])))
    {{- end }}
    {{- end }}
    - message: Torpor may change only the partition of a StatefulSet's strategy
      expression: >-
        variables.resource != 'statefulsets' || [[variables.after, variables.before].map(side, side.spec.updateStrategy)].all(both,
        both[0].type == both[1].type && both[0].?rollingUpdate.?maxUnavailable == both[1].?rollingUpdate.?maxUnavailable)
    - message: Torpor may change only the target of a Service's ports
      expression: >-
        variables.resource != 'services' || variables.own || ['name', 'port', 'protocol', 'appProtocol', 'nodePort'].all(key,
        variables.after.spec.?ports.orValue([]).map(port, port[?key]) == variables.before.spec.?ports.orValue([]).map(port, port[?key]))
    - message: Torpor may not change labels, finalizers or owners
      expression: >-
        variables.own || ['labels', 'finalizers', 'ownerReferences'].all(key,
        variables.after.metadata[?key] == variables.before.metadata[?key]) || variables.restIsAWebhooks
    - message: Torpor may change only its own annotations
      expression: >-
        variables.own || [variables.notes, variables.oldNotes].all(notes, notes.all(key,
        key in variables.freeNotes || variables.notes[?key] == variables.oldNotes[?key])) || variables.restIsAWebhooks
    - message: Torpor may change only the line of a snippet that names an app
      expression: >-
        variables.resource != 'ingresses' || [[variables.notes, variables.oldNotes].map(notes,
        string(notes[?variables.snippet].orValue('')).split('\n').filter(line,
        !line.matches('^\\s*(proxy_set_header [A-Za-z0-9_-]+ "[a-z0-9./-]+";)?\\s*$')))].all(both, both[0] == both[1])
    - message: Torpor may create and delete only its own helper Services
      expression: >-
        !variables.helper || [variables.after, variables.before].all(side, side == null ||
        side.metadata.?labels[?'torpor/role'].orValue('') == 'helper') && (variables.after == null ||
        variables.after.spec.type == 'ClusterIP' && !has(variables.after.spec.externalIPs) &&
        variables.after.spec.?selector.orValue({}) == {'app': 'scaler', 'component': 'dlx'})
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
