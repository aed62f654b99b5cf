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

      # With no worker there are no series, and no other rule here can fire.
      - alert: SnapcdcDown
        expr: absent(up{job="snapcdc"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No snapcdc worker answers.
