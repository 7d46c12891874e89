apiVersion: apps/v1
kind: Deployment
metadata:
  name: torpor-autoscaler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: scaler, component: autoscaler, app.kubernetes.io/name: torpor}
  template:
    metadata:
      labels:
        app: scaler
        component: autoscaler
        {{- include "torpor.labels" . | nindent 8 }}
    spec:
      serviceAccountName: torpor-autoscaler
      {{- include "torpor.pod" . | nindent 6 }}
      containers:
        - name: autoscaler
          command: [/bin/autoscaler]
          args:
            - --namespace={{ include "torpor.serves" . }}
            - --health-address=:8091
            - --scale-interval={{ .Values.autoscaler.scaleInterval }}
            - --kubelet-insecure-tls={{ .Values.autoscaler.kubeletInsecureTLS }}
            - {{ printf "--prometheus-url=%s" .Values.autoscaler.prometheusURL | quote }}
            {{- range .Values.autoscaler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8091}
          resources: {{ toJson .Values.autoscaler.resources }}
          {{- include "torpor.container" . | nindent 10 }}
          {{- include "torpor.probes" . | nindent 10 }}
