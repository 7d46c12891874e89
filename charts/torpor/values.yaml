image:
  # No image is published: run `make image push IMAGE=REGISTRY/torpor`.
  repository: torpor
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# true serves every namespace. false serves only the release's own, and its accounts can write nowhere else.
clusterWide: true

# false creates no cluster-scoped object, for an installer who has only one namespace. It needs clusterWide: false.
# Torpor then reads no traffic counters, so apps need torpor/stay-in-path or torpor/metrics.
clusterObjects: true

# Confines Torpor's accounts to sizes, routing fields, and Torpor's own annotations and slices.
admissionPolicy: true

# Further kinds whose objects can be apps. Each needs a scale subresource, and is named like its
# CustomResourceDefinition, from which helm reads the two paths. Give them if helm does not talk to the cluster:
#   - {name: rollouts.argoproj.io, sizePath: .spec.replicas, selectorPath: .status.selector}
kinds: []

# How long a change of routing takes to reach every caller. Raise it for a slow load balancer.
settle: 10s

# debug, info, warn or error.
logLevel: info

# Empty creates a class, so that Torpor is scheduled before the apps that depend on it.
priorityClassName: ""
nodeSelector: {}
tolerations: []

dlx:
  replicas: 2
  # The default of torpor/hold-timeout. Keep it under terminationGracePeriodSeconds, less settle.
  holdTimeout: 5m
  terminationGracePeriodSeconds: 330
  # An html/template that replaces the waiting page: --set-file dlx.waitingPage=page.html
  waitingPage: ""
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}

autoscaler:
  scaleInterval: 5s
  # For clusters such as kind, whose kubelets have self-signed certificates.
  kubeletInsecureTLS: false
  # The Prometheus that answers torpor/query.
  prometheusURL: ""
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}

monitoring:
  # The first two need the Prometheus Operator's kinds. The third is a ConfigMap for Grafana's sidecar.
  podMonitor: false
  alerts: false
  dashboard: false
  # Added to all three, for a Prometheus that selects by label.
  labels: {}

networkPolicy:
  # Lets anyone reach the DLX's ports, and only this namespace the metrics.
  enabled: false
  monitoringNamespace: monitoring

uninstall:
  # How long `helm uninstall` may take to wake and restore every app. Give helm a longer --timeout than this.
  timeout: 4m
