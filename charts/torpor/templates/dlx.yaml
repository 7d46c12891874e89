apiVersion: apps/v1
kind: Deployment
metadata:
  name: torpor-dlx
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.dlx.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: scaler, component: dlx, app.kubernetes.io/name: torpor}
  template:
    metadata:
      labels:
        app: scaler
        component: dlx
        {{- include "torpor.labels" . | nindent 8 }}
    spec:
      serviceAccountName: torpor-dlx
      terminationGracePeriodSeconds: {{ .Values.dlx.terminationGracePeriodSeconds }}
      {{- include "torpor.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app: scaler, component: dlx}
      containers:
        - name: dlx
          command: [/bin/dlx]
          args:
            - --namespace={{ include "torpor.serves" . }}
            - --pod-name=$(POD_NAME)
            - --settle={{ .Values.settle }}
            - --resource-readiness-timeout={{ .Values.dlx.holdTimeout }}
            {{- range .Values.dlx.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: shared, containerPort: 8090}
            - {name: health, containerPort: 8091}
          resources: {{ toJson .Values.dlx.resources }}
          {{- include "torpor.container" . | nindent 10 }}
          {{- include "torpor.probes" . | nindent 10 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: torpor-dlx
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: scaler, component: dlx, app.kubernetes.io/name: torpor}
