# These expect the job `fitstore`, as in prometheus.yaml. alerts.test.yaml tests them.
groups:
  - name: fitstore
    rules:
      - alert: FitstoreDown
        expr: up{job="fitstore"} == 0 or absent(up{job="fitstore"})
        for: 2m
        labels: {severity: page}
        annotations: {summary: "A server does not answer, or Prometheus finds none."}
      - alert: FitstoreNotReady
        expr: fitstore_ready == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "A server is not ready. Its log and `fitstore health` say why."}
      - alert: FitstoreDiskFilling
        expr: predict_linear(fitstore_disk_free_bytes[6h], 5 * 86400) < 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "At this rate the store's disk is full within five days. Enlarge it, or lower `--retain-size`."}
      - alert: FitstoreDiskLow
        expr: fitstore_disk_free_bytes / fitstore_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Under a tenth of the store's disk is free. Transforms fail once it is full."}
      - alert: FitstoreCertificateExpiring
        expr: fitstore_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.certificate }} certificate expires within 14 days."}
      - alert: FitstoreCertificateExpiring
        expr: fitstore_certificate_expiry_timestamp_seconds - time() < 86400
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.certificate }} certificate expires within a day."}
      - alert: FitstoreReloadFailing
        expr: fitstore_reload_failing == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A changed token or TLS file cannot be used, so the old one still is. The log says why."}
      - alert: FitstoreStorageFailing
        expr: sum by (instance, reason) (increase(fitstore_call_errors_total{reason=~"IO|DAMAGED|INTERNAL"}[5m])) > 0
        labels: {severity: page}
        annotations: {summary: "Calls are failing with {{ $labels.reason }}. Check the disk, and run `fitstore check`."}
      - alert: FitstoreOverloaded
        expr: sum by (instance) (rate(fitstore_call_errors_total{reason="OVERLOADED"}[5m])) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Calls are being refused. The in-use metric shows which limit is reached."}
      # The threshold must be the edge of one of the histogram's buckets.
      - alert: FitstoreSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(fitstore_call_duration_seconds_bucket{method=~".*/(Transform|ModelInfer)"}[5m]))) > 0.01
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One transform in a hundred takes over 10 ms."}
      - alert: FitstoreFollowerDiverged
        expr: fitstore_follower_diverged == 1
        labels: {severity: page}
        annotations: {summary: "The hub contradicts this follower, which has stopped mirroring."}
      - alert: FitstoreFollowerSilent
        expr: fitstore_follower_silence_seconds > 600
        labels: {severity: ticket}
        annotations: {summary: "The hub has not heard from {{ $labels.caller }}, which did not stop cleanly. Keep its volume."}
      - alert: FitstoreFollowerBehind
        expr: fitstore_follower_lag_seconds > 120
        labels: {severity: ticket}
        annotations: {summary: "Promotions are not reaching this follower."}
      - alert: FitstoreAuditBehind
        expr: fitstore_follower_forward_lag_seconds > 600
        labels: {severity: ticket}
        annotations: {summary: "The hub lacks this follower's latest audit records. Keep its volume."}
      - alert: FitstoreAliasesDisagree
        expr: max by (pipeline, alias) (fitstore_alias_version) != min by (pipeline, alias) (fitstore_alias_version)
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.pipeline }}@{{ $labels.alias }} means different versions in different pods."}
      - alert: FitstoreDrift
        expr: max by (pipeline, version, column) (fitstore_drift_psi) > 0.25
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.column }} has moved far from the training of {{ $labels.pipeline }}@{{ $labels.version }}."}
      - alert: FitstoreWindowsStale
        expr: max by (pipeline, version) (fitstore_stale_periods and increase(fitstore_rows_total[1h]) > 0) > 1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The windows of {{ $labels.pipeline }}@{{ $labels.version }} are {{ $value }} periods behind. Check its update job."}
