# For promtool test rules.
rule_files: [../../charts/torpor/files/alerts.yaml]
tests:
  - name: a failed start and a DLX that goes away each fire, and nothing else does
    interval: 1m
    input_series:
      - {series: 'torpor_held_connections{namespace="torpor"}', values: 0x10 stale}
      - {series: 'torpor_lease_held{namespace="torpor"}', values: 1x20}
      - {series: 'torpor_wakes_total{namespace="torpor",outcome="started"}', values: 0+1x20}
      - {series: 'torpor_wakes_total{namespace="torpor",outcome="image"}', values: 0x9 1x10}
      - {series: 'torpor_refusals_total{namespace="torpor",cause="left"}', values: 0+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 8m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TorporDLXDown"}', value: 1}
          - {labels: '{alertname="TorporWakesFailing"}', value: 1}
  - name: an app that cannot wake fires, and one with a risk does not
    interval: 1m
    input_series:
      - {series: 'torpor_held_connections{namespace="torpor"}', values: 0x10}
      - {series: 'torpor_app_problems{namespace="torpor",cause="risk"}', values: 1x10}
      - {series: 'torpor_app_problems{namespace="torpor",cause="cannot-wake"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TorporCannotServeApps",cause="cannot-wake"}', value: 1}
