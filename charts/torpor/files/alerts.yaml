groups:
  - name: torpor
    rules:
      - alert: TorporDLXDown
        expr: absent(torpor_held_connections)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No DLX answers, so no sleeping app can be reached.
          description: Run torpor doctor -A. torpor release --all wakes every app.
      - alert: TorporNotReconciling
        expr: sum by (namespace) (torpor_lease_held) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing holds the Lease of the install in {{ $labels.namespace }}.
          description: No app sleeps or is handed back. Run torpor doctor -A.
      - alert: TorporWakesFailing
        expr: sum by (namespace, outcome) (increase(torpor_wakes_total{outcome!="started"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'An app did not start: {{ $labels.outcome }}.'
          description: torpor doctor -A names the app.
      - alert: TorporCannotServeApps
        expr: sum by (namespace, cause) (torpor_app_problems{cause=~"cannot-wake|write-refused|overdue|cannot-read|no-port|original-lost|dlx-not-listening"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'Some apps cannot sleep or wake: {{ $labels.cause }}.'
          description: torpor doctor -A names them.
      - alert: TorporAtItsLimits
        expr: sum by (namespace) (increase(torpor_refusals_total{cause="full"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The DLX turns callers away, because it holds as many as it may.
          description: Raise torpor/max-held, --max-held, or the chart's dlx.memoryLimit or dlx.replicas.
