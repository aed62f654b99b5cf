groups:
  - name: snapcdc
    rules:
      - alert: SnapcdcSnapshotHeld
        expr: max by (job, namespace, stream) (snapcdc_held) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} publishes nothing while a snapshot is held. Run: snapcdc held"

      # Set the age a little above the time between snapshots. This one suits a daily export.
      - alert: SnapcdcStreamStale
        expr: time() - max by (job, namespace, stream, shard) (snapcdc_last_applied_timestamp_seconds) > 26 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has applied no snapshot for {{ $value | humanizeDuration }}."

      # Each snapshot arrives as a burst of lag. It is the low points that must not rise.
      - alert: SnapcdcLagGrowing
        expr: >-
          max by (job, namespace, stream, shard) (min_over_time(snapcdc_input_lag_records[30m]))
          > max by (job, namespace, stream, shard) (min_over_time(snapcdc_input_lag_records[30m] offset 30m))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} gets snapshots faster than it reads them."

      - alert: SnapcdcSnapshotRefused
        expr: >-
          sum by (job, namespace, stream, status)
          (increase(snapcdc_snapshots_total{status=~"rejected|incomplete"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A snapshot of {{ $labels.stream }} was {{ $labels.status }}. Run: snapcdc status"

      - alert: SnapcdcStreamFailed
        expr: max by (job, namespace, stream) (snapcdc_failed) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An error has stopped {{ $labels.stream }}. The worker's log has the cause."

      # A source that fails now and then never keeps snapcdc_failed at 1 for long.
      - alert: SnapcdcPollsFailing
        expr: sum by (job, namespace, stream) (increase(snapcdc_snapshots_total{status="failed"}[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Several polls of {{ $labels.stream }} have failed in the last hour. Run: snapcdc status"

      # With no worker there are no series, and no other rule here can fire.
      - alert: SnapcdcDown
        expr: absent(up{job="snapcdc"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No snapcdc worker answers.

  - name: snapcdc-apply
    rules:
      - alert: SnapcdcApplyFailed
        expr: max by (job, namespace, stream) (snapcdc_apply_failed) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An error has stopped apply for {{ $labels.stream }}. Its log has the cause."

      - alert: SnapcdcApplyWaiting
        expr: max by (job, namespace, stream) (snapcdc_apply_waiting) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "apply cannot reach the destination of {{ $labels.stream }}."

      - alert: SnapcdcApplyRowsRefused
        expr: max by (job, namespace, stream) (snapcdc_apply_refused_rows) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The destination of {{ $labels.stream }} refuses {{ $value }} rows. Run: snapcdc apply --failed"

      - alert: SnapcdcApplyLagGrowing
        expr: >-
          max by (job, namespace, stream) (min_over_time(snapcdc_apply_lag_records[30m]))
          > max by (job, namespace, stream) (min_over_time(snapcdc_apply_lag_records[30m] offset 30m))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} gets changes faster than apply writes them."

      # It stays quiet where apply is not scraped at all.
      - alert: SnapcdcApplyDown
        expr: max by (job, namespace) (up{job="snapcdc-apply"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: snapcdc apply does not answer.
