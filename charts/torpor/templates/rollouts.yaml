{{- if and .Values.admissionPolicy .Values.clusterObjects }}
# At zero, a release rolls out at once, however broken it is, and the last one never starts again. So what a controller
# writes for a release is refused until Torpor has woken the app with the last one. The controller tries again as soon as
# the record changes. Each of these objects has its workload's annotations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "torpor.clusterName" . }}-rollouts
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "torpor.served" . | nindent 4 }}
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
      - {operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [controllerrevisions]}
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [statefulsets/status]}
  matchConditions:
    - name: held
      expression: object.metadata.?annotations[?'torpor/record'].orValue('').matches('"(resume|lingers|unproven)":')
  variables:
    - {name: after, expression: dyn(object)}
    - {name: before, expression: dyn(oldObject)}
    - {name: record, expression: "object.metadata.annotations['torpor/record']"}
    - {name: status, expression: "request.resource.resource == 'statefulsets'"}
    # A record that has come with a copied manifest holds nothing back.
    - name: ours
      expression: >-
        variables.record.contains('"install":"{{ .Release.Namespace }}"') &&
        (variables.status ? [variables.after.metadata] : variables.after.metadata.?ownerReferences.orValue([])).exists(workload,
        variables.record.contains('"uid":"' + workload.uid + '"'))
    - name: releases
      expression: >-
        request.operation == 'CREATE' || (variables.status ?
        variables.after.status.?updateRevision != variables.before.status.?updateRevision :
        ['deployment.kubernetes.io/revision', 'rollout.argoproj.io/revision'].exists(key,
        variables.after.metadata.annotations[?key] != variables.before.metadata.?annotations[?key]))
    - name: grows
      expression: >-
        request.resource.resource == 'replicasets' &&
        variables.after.spec.replicas > (request.operation == 'CREATE' ? 0 : variables.before.spec.replicas)
    # A StatefulSet's controller writes a status again after a conflict, so one that it made at zero can land after the wake.
    - name: endsAtZero
      expression: >-
        variables.status && variables.after.spec.replicas > 0 && variables.after.status.replicas == 0 &&
        variables.before.status.?currentRevision.orValue('') != '' &&
        variables.after.status.?currentRevision != variables.before.status.?currentRevision
  validations:
    - message: the app sleeps, and its release rolls out once Torpor has woken it
      expression: "!variables.ours || !variables.record.contains('\"resume\":') || !variables.releases"
    - message: the app has just fallen asleep, and gets a new pod once its last one has ended
      expression: "!variables.ours || !variables.record.contains('\"lingers\":') || !variables.grows"
    - message: the app has been woken, and its release has not rolled out without a pod
      expression: "!variables.ours || !variables.endsAtZero"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "torpor.clusterName" . }}-rollouts
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  policyName: {{ include "torpor.clusterName" . }}-rollouts
  validationActions: [Deny]
{{- end }}
