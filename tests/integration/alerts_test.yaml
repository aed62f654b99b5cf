# Cases for `promtool test rules`. In each, stream "fine" must stay quiet.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a hold or a failure that lasts
    interval: 1m
    input_series:
      - {series: 'snapcdc_held{stream="cut",shard="0"}', values: 0 1x20}
      - {series: 'snapcdc_held{stream="fine",shard="0"}', values: 0x7 1 1 0x10}
      - {series: 'snapcdc_failed{stream="broken",shard="0"}', values: 1x20}
      - {series: 'snapcdc_failed{stream="fine",shard="0"}', values: 0x20}
    alert_rule_test:
      - alertname: SnapcdcSnapshotHeld
        eval_time: 9m
        exp_alerts:
          - exp_labels: {stream: cut, severity: warning}
            exp_annotations: {summary: "cut publishes nothing while a snapshot is held. Run: snapcdc held"}
      - alertname: SnapcdcStreamFailed
        eval_time: 9m
        exp_alerts:
          - exp_labels: {stream: broken, severity: critical}
            exp_annotations: {summary: An error has stopped broken. The worker's log has the cause.}

  - name: a day goes by without a snapshot
    interval: 5m
    input_series:
      - {series: 'snapcdc_last_applied_timestamp_seconds{stream="old",shard="0"}', values: 0x330}
      - {series: 'snapcdc_last_applied_timestamp_seconds{stream="fine",shard="0"}', values: 0x287 86400x42}
    alert_rule_test:
      - {alertname: SnapcdcStreamStale, eval_time: 25h, exp_alerts: []}
      - alertname: SnapcdcStreamStale
        eval_time: 27h
        exp_alerts:
          - exp_labels: {stream: old, shard: "0", severity: warning}
            exp_annotations: {summary: old has applied no snapshot for 1d 3h 0m 0s.}

  - name: lag that grows, beside lag that comes in bursts
    interval: 5m
    input_series:
      - {series: 'snapcdc_input_lag_records{stream="slow",shard="0"}', values: 0+1000x20}
      - {series: 'snapcdc_input_lag_records{stream="fine",shard="0"}', values: 0x9 9000 5000 0 0 0 9000 8000 0 0 0 0}
    alert_rule_test:
      - alertname: SnapcdcLagGrowing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {stream: slow, shard: "0", severity: warning}
            exp_annotations: {summary: slow gets snapshots faster than it reads them.}

  - name: a rejected snapshot
    interval: 1m
    input_series:
      - {series: 'snapcdc_snapshots_total{stream="bad",shard="0",status="rejected"}', values: 0 0 1x90}
      - {series: 'snapcdc_snapshots_total{stream="fine",shard="0",status="applied"}', values: 0+1x90}
    alert_rule_test:
      - alertname: SnapcdcSnapshotRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {stream: bad, status: rejected, severity: warning}
            exp_annotations: {summary: "A snapshot of bad was rejected. Run: snapcdc status"}
      - {alertname: SnapcdcSnapshotRefused, eval_time: 80m, exp_alerts: []}

  - name: the last worker goes
    interval: 1m
    input_series:
      - {series: 'up{job="snapcdc",instance="a"}', values: 0x30}
      - {series: 'up{job="snapcdc",instance="b"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: SnapcdcDown, eval_time: 10m, exp_alerts: []}
      - alertname: SnapcdcDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No snapcdc worker answers.}

  - name: polls that keep failing, beside one that failed once
    interval: 5m
    input_series:
      - {series: 'snapcdc_snapshots_total{stream="shaky",shard="0",status="failed"}', values: 0 1 1 2 2 3 3 4x9}
      - {series: 'snapcdc_snapshots_total{stream="fine",shard="0",status="failed"}', values: 0 0 1x14}
    alert_rule_test:
      - alertname: SnapcdcPollsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {stream: shaky, severity: warning}
            exp_annotations: {summary: "Several polls of shaky have failed in the last hour. Run: snapcdc status"}

  - name: apply fails, waits, is refused and goes
    interval: 1m
    input_series:
      - {series: 'snapcdc_apply_failed{stream="broken"}', values: 1x30}
      - {series: 'snapcdc_apply_failed{stream="fine"}', values: 0x30}
      - {series: 'snapcdc_apply_waiting{stream="cut"}', values: 1x30}
      - {series: 'snapcdc_apply_waiting{stream="fine"}', values: 0x18 1 1 1 0x9}
      - {series: 'snapcdc_apply_refused_rows{stream="strict"}', values: 2x30}
      - {series: 'snapcdc_apply_refused_rows{stream="fine"}', values: 0x15 5x6 0x8}
      - {series: 'up{job="snapcdc-apply",instance="a"}', values: 1x10 0x20}
    alert_rule_test:
      - alertname: SnapcdcApplyFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {stream: broken, severity: critical}
            exp_annotations: {summary: An error has stopped apply for broken. Its log has the cause.}
      - alertname: SnapcdcApplyWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {stream: cut, severity: warning}
            exp_annotations: {summary: apply cannot reach the destination of cut.}
      - alertname: SnapcdcApplyRowsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {stream: strict, severity: warning}
            exp_annotations: {summary: "The destination of strict refuses 2 rows. Run: snapcdc apply --failed"}
      - {alertname: SnapcdcApplyDown, eval_time: 10m, exp_alerts: []}
      - alertname: SnapcdcApplyDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: snapcdc-apply, severity: critical}
            exp_annotations: {summary: snapcdc apply does not answer.}

  - name: apply falls behind, beside lag that comes in bursts
    interval: 5m
    input_series:
      - {series: 'snapcdc_apply_lag_records{stream="slow"}', values: 0+1000x20}
      - {series: 'snapcdc_apply_lag_records{stream="fine"}', values: 0x9 9000 5000 0 0 0 9000 8000 0 0 0 0}
    alert_rule_test:
      - alertname: SnapcdcApplyLagGrowing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {stream: slow, severity: warning}
            exp_annotations: {summary: slow gets changes faster than apply writes them.}
