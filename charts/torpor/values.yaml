image:
  # Where the image is. None is published: run `make image push IMAGE=REGISTRY/torpor`.
  repository: torpor
  # The image's tag. Empty means the chart's appVersion.
  tag: ""
  # When a node pulls the image.
  pullPolicy: IfNotPresent
  # The Secrets to pull it with, such as `[{name: registry}]`.
  pullSecrets: []

# `true` serves every namespace. `false` serves only the one that the chart is installed in, and Torpor's accounts can
# then write nowhere else.
clusterWide: true

# `false` creates no cluster-scoped object, for an installer who has only one namespace. It needs `clusterWide: false`.
# Torpor then reads no traffic counters, so apps need `torpor/stay-in-path` or `torpor/metrics`.
clusterObjects: true

# Confines Torpor's accounts to sizes, switches, routing fields, and Torpor's own annotations, EndpointSlices and helper Services.
# Also keeps a release to a sleeping Deployment from rolling out at zero.
admissionPolicy: true

# Custom kinds whose objects can be apps, each named like its CustomResourceDefinition, as in
# `[{name: clusters.postgresql.cnpg.io}]`. [Operators](operators.md) lists the kinds that work by name alone, and says how
# to describe any other.
kinds: []

# Lets Torpor pause KEDA's ScaledObjects, and keep an HPA with `minReplicas: 0` from undoing a wake. With `false`, Torpor
# puts no such app to sleep.
pauseAutoscalers: true

# How long a change of routing takes to reach every caller. Raise it for a slow load balancer.
settle: 10s

# How long callers keep the answer for a name of a headless Service. The pods behind one outlast its redirect by this much more.
dnsCache: 1m

# `debug`, `info`, `warn` or `error`.
logLevel: info

# The priority class of Torpor's pods. Empty creates one, so that Torpor is scheduled before the apps that depend on it.
priorityClassName: ""
# The node selector of Torpor's pods.
nodeSelector: {}
# The tolerations of Torpor's pods.
tolerations: []

dlx:
  # How many pods the DLX, Torpor's proxy, has. While none is ready, sleeping apps cannot be reached.
  replicas: 2
  # The default of `torpor/hold-timeout`. Keep it under `dlx.terminationGracePeriodSeconds` minus `settle`.
  holdTimeout: 5m
  # How long a DLX pod that is told to stop may take to finish with its callers.
  terminationGracePeriodSeconds: 330
  # A Go html/template that replaces the waiting page. Give it with `--set-file dlx.waitingPage=page.html`.
  waitingPage: ""
  # More flags for the `dlx` command.
  extraArgs: []
  # The memory limit of each DLX pod, unless `dlx.resources` has one or requests more. Callers may take a third of the limit.
  memoryLimit: 1Gi
  # The requests and limits of each DLX pod.
  resources:
    requests: {cpu: 50m, memory: 64Mi}

autoscaler:
  # How often the autoscaler looks for idle apps.
  scaleInterval: 5s
  # Accepts kubelets with self-signed certificates, which kubeadm and kind give them.
  kubeletInsecureTLS: false
  # The Prometheus that answers `torpor/query`.
  prometheusURL: ""
  # More flags for the `autoscaler` command.
  extraArgs: []
  # The requests and limits of the autoscaler's pod.
  resources:
    requests: {cpu: 20m, memory: 64Mi}

savings:
  prices:
    # What one core costs for an hour. With any price, `torpor report` and the page show money.
    cpu: 0
    # What one GiB of memory costs for an hour.
    memory: 0
    # What one GPU costs for an hour.
    gpu: 0
    # What the prices are in, such as `EUR`.
    currency: ""
  # The groups of users who may read the prices and the daily totals, which have the names and labels of every app.
  readers: []

ui:
  # Serves [the page](fleet.md#in-the-cluster) as the Service `torpor-ui`, for a sign-in proxy of yours. It has no rights of its own.
  enabled: false
  # The requests and limits of its pod.
  resources:
    requests: {cpu: 10m, memory: 64Mi}

monitoring:
  # Creates a PodMonitor. It needs the Prometheus Operator.
  podMonitor: false
  # Creates a PrometheusRule with Torpor's alerts. It needs the Prometheus Operator.
  alerts: false
  # Creates a ConfigMap with a dashboard, for Grafana's sidecar.
  dashboard: false
  # Labels for those three objects, if your Prometheus or Grafana selects by label.
  labels: {}

networkPolicy:
  # Creates a NetworkPolicy that lets anyone reach the DLX's ports, and closes Torpor's other ports.
  enabled: false
  # The one namespace that may still read Torpor's metrics.
  monitoringNamespace: monitoring

uninstall:
  # How long `helm uninstall` may take to restore every app. Give Helm a longer `--timeout` than this.
  timeout: 4m
