# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a server that is down fires, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'up{job="fitstore", instance="down"}', values: 1 0x9}
      - {series: 'up{job="fitstore", instance="restarted"}', values: 1 1 1 1 1 0 1 1}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreDown", alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreDown", alertstate="firing", job="fitstore", instance="down", severity="page"}', value: 1}

  - name: finding no server fires
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreDown", alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreDown", alertstate="firing", job="fitstore", severity="page"}', value: 1}

  - name: not being ready fires until the server is ready again
    interval: 1m
    input_series:
      - {series: 'fitstore_ready{instance="a"}', values: 1 0 0 0 1}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreNotReady", alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreNotReady", alertstate="firing", instance="a", severity="page"}', value: 1}
      - expr: ALERTS{alertname="FitstoreNotReady", alertstate="firing"}
        eval_time: 4m
        exp_samples: []

  - name: a disk that fills in eight days fires over four days ahead, and one that retention holds does not
    interval: 5m
    input_series:
      - {series: 'fitstore_disk_free_bytes{instance="filling"}', values: 2304-1x2304}
      - {series: 'fitstore_disk_free_bytes{instance="held"}', values: 700x2304}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreDiskFilling", alertstate="firing"}
        eval_time: 2d
        exp_samples: []
      - expr: ALERTS{alertname="FitstoreDiskFilling", alertstate="firing"}
        eval_time: 3d6h
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreDiskFilling", alertstate="firing", instance="filling", severity="ticket"}', value: 1}

  - name: a disk that is nearly full fires, however steady
    interval: 1m
    input_series:
      - {series: 'fitstore_disk_free_bytes{instance="low"}', values: 9x10}
      - {series: 'fitstore_disk_size_bytes{instance="low"}', values: 100x10}
      - {series: 'fitstore_disk_free_bytes{instance="roomy"}', values: 11x10}
      - {series: 'fitstore_disk_size_bytes{instance="roomy"}', values: 100x10}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreDiskLow", alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreDiskLow", alertstate="firing", instance="low", severity="page"}', value: 1}

  - name: a certificate fires 14 days ahead, and pages a day ahead
    interval: 1m
    input_series:
      - {series: 'fitstore_certificate_expiry_timestamp_seconds{instance="15 days", certificate="server"}', values: 1296000x1}
      - {series: 'fitstore_certificate_expiry_timestamp_seconds{instance="13 days", certificate="server"}', values: 1123200x1}
      - {series: 'fitstore_certificate_expiry_timestamp_seconds{instance="12 hours", certificate="server"}', values: 43200x1}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreCertificateExpiring", alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreCertificateExpiring", alertstate="firing", instance="13 days", certificate="server", severity="ticket"}', value: 1}
          - {labels: 'ALERTS{alertname="FitstoreCertificateExpiring", alertstate="firing", instance="12 hours", certificate="server", severity="ticket"}', value: 1}
          - {labels: 'ALERTS{alertname="FitstoreCertificateExpiring", alertstate="firing", instance="12 hours", certificate="server", severity="page"}', value: 1}

  - name: a file that stays bad fires, and one that is being renewed does not
    interval: 1m
    input_series:
      - {series: 'fitstore_reload_failing{instance="bad"}', values: 1x6}
      - {series: 'fitstore_reload_failing{instance="renewed"}', values: 0x5 1}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreReloadFailing", alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreReloadFailing", alertstate="firing", instance="bad", severity="ticket"}', value: 1}

  - name: calls of 7 ms are not slow, and two in a hundred of 12 ms are
    interval: 1m
    input_series:
      - {series: 'fitstore_call_duration_seconds_bucket{instance="7 ms", method="fitstore.v1.TransformService/Transform", le="0.005"}', values: 0+0x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="7 ms", method="fitstore.v1.TransformService/Transform", le="0.01"}', values: 0+1000x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="7 ms", method="fitstore.v1.TransformService/Transform", le="0.025"}', values: 0+1000x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="7 ms", method="fitstore.v1.TransformService/Transform", le="+Inf"}', values: 0+1000x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="12 ms", method="fitstore.v1.TransformService/Transform", le="0.005"}', values: 0+980x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="12 ms", method="fitstore.v1.TransformService/Transform", le="0.01"}', values: 0+980x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="12 ms", method="fitstore.v1.TransformService/Transform", le="0.025"}', values: 0+1000x20}
      - {series: 'fitstore_call_duration_seconds_bucket{instance="12 ms", method="fitstore.v1.TransformService/Transform", le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreSlow", alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreSlow", alertstate="firing", instance="12 ms", severity="ticket"}', value: 1}

  - name: one fault of the server fires, and the callers' own mistakes do not
    interval: 1m
    input_series:
      - {series: 'fitstore_call_errors_total{instance="a", reason="IO"}', values: 0 0 1 1}
      - {series: 'fitstore_call_errors_total{instance="a", reason="NOT_FOUND"}', values: 0+50x3}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreStorageFailing", alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreStorageFailing", alertstate="firing", instance="a", reason="IO", severity="page"}', value: 1}

  - name: lasting refusals fire, and one burst does not
    interval: 1m
    input_series:
      - {series: 'fitstore_call_errors_total{instance="full", reason="OVERLOADED"}', values: 0+5x12}
      - {series: 'fitstore_call_errors_total{instance="burst", reason="OVERLOADED"}', values: 0 0 500x10}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreOverloaded", alertstate="firing"}
        eval_time: 8m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreOverloaded", alertstate="firing", instance="full", severity="page"}', value: 1}

  - name: a follower that has diverged or is behind fires
    interval: 1m
    input_series:
      - {series: 'fitstore_follower_diverged{instance="a"}', values: 0 1}
      - {series: 'fitstore_follower_lag_seconds{instance="a"}', values: 0+60x11}
      - {series: 'fitstore_follower_forward_lag_seconds{instance="a"}', values: 0+60x11}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreFollowerDiverged", alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FitstoreFollowerDiverged", alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreFollowerDiverged", alertstate="firing", instance="a", severity="page"}', value: 1}
      - expr: ALERTS{alertname="FitstoreFollowerBehind", alertstate="firing"}
        eval_time: 2m
        exp_samples: []
      - expr: ALERTS{alertname="FitstoreFollowerBehind", alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreFollowerBehind", alertstate="firing", instance="a", severity="ticket"}', value: 1}
      - expr: ALERTS{alertname="FitstoreAuditBehind", alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertname="FitstoreAuditBehind", alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreAuditBehind", alertstate="firing", instance="a", severity="ticket"}', value: 1}

  - name: a follower that the hub has not heard from for ten minutes fires
    interval: 1m
    input_series:
      - {series: 'fitstore_follower_silence_seconds{follower="gone"}', values: 0+60x11}
      - {series: 'fitstore_follower_silence_seconds{follower="here"}', values: 10x11}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreFollowerSilent", alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertname="FitstoreFollowerSilent", alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreFollowerSilent", alertstate="firing", follower="gone", severity="ticket"}', value: 1}

  - name: an alias that differs between pods fires until they agree
    interval: 1m
    input_series:
      - {series: 'fitstore_alias_version{instance="a", pipeline="churn", alias="prod"}', values: 2x8}
      - {series: 'fitstore_alias_version{instance="b", pipeline="churn", alias="prod"}', values: 1x6 2 2}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreAliasesDisagree", alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreAliasesDisagree", alertstate="firing", pipeline="churn", alias="prod", severity="ticket"}', value: 1}
      - expr: ALERTS{alertname="FitstoreAliasesDisagree", alertstate="firing"}
        eval_time: 8m
        exp_samples: []

  - name: an hour of drift fires
    interval: 1m
    input_series:
      - {series: 'fitstore_drift_psi{pipeline="churn", version="1", column="plan"}', values: 0.3x61}
      - {series: 'fitstore_drift_psi{pipeline="churn", version="1", column="age"}', values: 0.2x61}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreDrift", alertstate="firing"}
        eval_time: 61m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreDrift", alertstate="firing", pipeline="churn", version="1", column="plan", severity="ticket"}', value: 1}

  - name: windows that are more than a period behind fire while they are served
    interval: 1m
    input_series:
      - {series: 'fitstore_stale_periods{pipeline="missed", version="1"}', values: 2x20}
      - {series: 'fitstore_rows_total{pipeline="missed", version="1"}', values: 0+5x20}
      - {series: 'fitstore_stale_periods{pipeline="due", version="1"}', values: 1x20}
      - {series: 'fitstore_rows_total{pipeline="due", version="1"}', values: 0+5x20}
      - {series: 'fitstore_stale_periods{pipeline="retired", version="1"}', values: 9x20}
      - {series: 'fitstore_rows_total{pipeline="retired", version="1"}', values: 5x20}
    promql_expr_test:
      - expr: ALERTS{alertname="FitstoreWindowsStale", alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="FitstoreWindowsStale", alertstate="firing", pipeline="missed", version="1", severity="ticket"}', value: 1}
