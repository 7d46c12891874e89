image:
  # Where you have pushed the image.
  repository: torpor
  # Empty means the chart's appVersion.
  tag: ""
  # When a node pulls the image.
  pullPolicy: IfNotPresent
  # Such as `[{name: registry}]`.
  pullSecrets: []

# `false` serves, and may write to, only the chart's own namespace.
clusterWide: true

# Enrols the namespaces that it matches, such as `env=preview` or `{matchLabels: {env: preview}}`.
namespaceSelector: null

# [Settings](settings.md) for every app, under those of its Namespace, such as `{idle-after: 30m}`.
defaults: {}

# `false`, with `clusterWide: false`, creates nothing cluster-scoped.
# Apps then need `torpor/stay-in-path` or `torpor/metrics`.
clusterObjects: true

# Confines Torpor's accounts, and holds back a release to a sleeping app.
admissionPolicy: true

# Lets Torpor run [placeholders](routing.md#placeholders). With `false`, apps that need one stay up.
placeholders: true

# [Custom kinds](operators.md) that can be apps, such as `[{name: clusters.postgresql.cnpg.io}]`.
kinds: []

# Lets Torpor pause ScaledObjects, and HPAs that go to zero. With `false`, their apps stay up.
pauseAutoscalers: true

# How long a change of routing takes to reach every caller.
settle: 10s

# How long callers cache a headless Service's names.
dnsCache: 1m

# `debug`, `info`, `warn` or `error`.
logLevel: info

# Empty creates a class, so that Torpor is scheduled before its apps.
priorityClassName: ""
# For Torpor's pods.
nodeSelector: {}
# For Torpor's pods.
tolerations: []

dlx:
  # Pods of Torpor's proxy.
  replicas: 2
  # The default of `torpor/hold-timeout`. Keep it under `dlx.terminationGracePeriodSeconds` minus `settle`.
  holdTimeout: 5m
  # Time for a stopping pod to finish with its callers.
  terminationGracePeriodSeconds: 330
  # Your own waiting page, as a Go html/template.
  waitingPage: ""
  # More flags.
  extraArgs: []
  # Holds unless `dlx.resources` has a limit, or requests more.
  memoryLimit: 1Gi
  # For each pod.
  resources:
    requests: {cpu: 50m, memory: 64Mi}

autoscaler:
  # How often the autoscaler looks for idle apps.
  scaleInterval: 5s
  # Accepts self-signed kubelets, as on kind and kubeadm.
  kubeletInsecureTLS: false
  # The Prometheus that answers `torpor/query`.
  prometheusURL: ""
  # More flags.
  extraArgs: []
  # For its pod.
  resources:
    requests: {cpu: 20m, memory: 64Mi}

savings:
  prices:
    # The price of a core for an hour.
    cpu: 0
    # The same for a GiB.
    memory: 0
    # The same for a GPU.
    gpu: 0
    # Such as `EUR`.
    currency: ""
  # The groups of users who may read the prices and the daily totals.
  readers: []

ui:
  # Serves [the page](fleet.md#in-the-cluster).
  enabled: false
  # For its pod.
  resources:
    requests: {cpu: 10m, memory: 64Mi}

monitoring:
  # Creates a PodMonitor.
  podMonitor: false
  # Creates a PrometheusRule.
  alerts: false
  # Creates a ConfigMap for Grafana's sidecar.
  dashboard: false
  # Labels for those three objects.
  labels: {}

networkPolicy:
  # Closes Torpor's ports, except those for callers.
  enabled: false
  # Who may still read the metrics.
  monitoringNamespace: monitoring

uninstall:
  # Time to restore every app. Give Helm a longer `--timeout`.
  timeout: 4m
