{{- if and .Values.admissionPolicy .Values.clusterObjects }}
# At zero, a Deployment rolls a release out at once, however broken that is, and whoever waits for it may look before
# Torpor has woken the app. So its new ReplicaSet waits for that wake. Kubernetes tries again as soon as the size changes.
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
      - {operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
  matchConditions:
    - name: at-zero
      expression: object.metadata.?annotations[?'deployment.kubernetes.io/desired-replicas'].orValue('') == '0'
  variables:
    # A ReplicaSet has its Deployment's annotations.
    - name: record
      expression: object.metadata.annotations[?'torpor/record'].orValue('')
  validations:
    # A record has a revision until Torpor has seen the release, and is called while the wake waits for the app's group.
    - message: the app sleeps, and its release rolls out once Torpor has woken it
      expression: >-
        !variables.record.contains('"install":"{{ .Release.Namespace }}"') || !variables.record.contains('"phase":"Asleep"') ||
        !variables.record.matches('"(revision|called)":')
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
