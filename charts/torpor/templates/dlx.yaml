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
      annotations:
        torpor/waiting-page-checksum: {{ sha256sum .Values.dlx.waitingPage | trunc 16 | quote }}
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
            - --memory-limit=$(MEMORY_LIMIT)
            - --settle={{ .Values.settle }}
            - --dns-cache={{ .Values.dnsCache | default "1m" }}
            - --resource-readiness-timeout={{ .Values.dlx.holdTimeout }}
            {{- range $name, $value := .Values.defaults }}
            - {{ printf "--default=%s=%s" $name (kindIs "string" $value | ternary (toString $value) (toJson $value)) | replace "$(" "$$(" | quote }}
            {{- end }}
            {{- with include "torpor.namespaceSelector" . }}
            - {{ print "--namespace-selector=" . | quote }}
            {{- end }}
            {{- if .Values.placeholders }}
            - --placeholder-image={{ include "torpor.image" . }}
            - --placeholder-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --placeholder-pull-secret={{ .name }}
            {{- end }}
            {{- end }}
            {{- if .Values.dlx.waitingPage }}
            - --waiting-page=/etc/torpor/page.html
            {{- end }}
            {{- range .Values.dlx.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: shared, containerPort: 8090}
            - {name: health, containerPort: 8091}
          resources: {{ include "torpor.dlxResources" . }}
          {{- include "torpor.container" . | nindent 10 }}
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          {{- include "torpor.probes" . | nindent 10 }}
      {{- if .Values.dlx.waitingPage }}
          volumeMounts:
            - {name: page, mountPath: /etc/torpor, readOnly: true}
      volumes:
        - {name: page, configMap: {name: torpor-waiting-page}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: torpor-waiting-page
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
data:
  page.html: {{ toJson .Values.dlx.waitingPage }}
      {{- end }}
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
---
# Nobody calls this. Kubernetes puts the zone of each DLX pod into its EndpointSlices, from which Torpor copies it.
# By its port, a mesh lets a placeholder dial each DLX pod.
apiVersion: v1
kind: Service
metadata:
  name: torpor-dlx
  namespace: {{ .Release.Namespace }}
  labels: {{- include "torpor.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {app: scaler, component: dlx}
  ports: [{name: tcp-link, port: 8090}]
