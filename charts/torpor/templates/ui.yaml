{{- if (.Values.ui | default dict).enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: torpor-ui
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {component: ui, app.kubernetes.io/name: torpor}
  template:
    metadata:
      labels:
        component: ui
        {{- include "torpor.labels" . | nindent 8 }}
    spec:
      # It acts only with the tokens of its callers.
      automountServiceAccountToken: false
      {{- include "torpor.pod" . | nindent 6 }}
      containers:
        - name: ui
          command: [/bin/torpor]
          args:
            - ui
            - --behind-proxy
            - --address=:8080
            - --server=https://kubernetes.default.svc
            - --certificate-authority=/etc/torpor/ca.crt
            {{- if not .Values.clusterWide }}
            - --namespace={{ .Release.Namespace }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
          resources: {{ toJson .Values.ui.resources }}
          volumeMounts:
            - {name: authority, mountPath: /etc/torpor, readOnly: true}
          {{- include "torpor.container" . | nindent 10 }}
      volumes:
        - {name: authority, configMap: {name: kube-root-ca.crt}}
---
apiVersion: v1
kind: Service
metadata:
  name: torpor-ui
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  selector: {component: ui, app.kubernetes.io/name: torpor}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
