/* Every metric, once. /metrics and the reference page are made from this list.
 *
 * METRIC(id, name, kind, split, help)
 *
 * Each is labelled by stream and shard, and then by `split`. */
// clang-format off

METRIC(LAST_APPLIED_MS, "snapcdc_last_applied_timestamp_seconds", SECONDS, NONE,
       "When the last snapshot was applied. Absent until one has been.")
METRIC(HELD, "snapcdc_held", GAUGE, NONE,
       "1 while a guard holds a snapshot, and nothing is published.")
METRIC(FAILED, "snapcdc_failed", GAUGE, NONE,
       "1 while an error has stopped the shard, or its last poll has failed or was rejected. The log has the cause.")
METRIC(SNAPSHOTS, "snapcdc_snapshots_total", COUNTER, STATUS,
       "Snapshots decided, by the status of their report.")
METRIC(EVENTS, "snapcdc_events_total", COUNTER, OP,
       "Events published, by op.")
METRIC(ROWS, "snapcdc_rows_total", COUNTER, NONE,
       "Rows in applied snapshots.")
METRIC(BAD_ROWS, "snapcdc_bad_rows_total", COUNTER, NONE,
       "Bad rows that were skipped in applied snapshots.")
METRIC(RETRIES, "snapcdc_retries_total", COUNTER, NONE,
       "Times that the shard started over, after an outage or after being fenced.")
METRIC(INPUT_LAG, "snapcdc_input_lag_records", GAUGE, NONE,
       "Records of the snapshot topic that are not read yet.")
METRIC(KEYS, "snapcdc_state_keys", GAUGE, NONE,
       "Keys in the state.")
METRIC(DURATION_MS, "snapcdc_last_snapshot_duration_seconds", SECONDS, NONE,
       "How long the last applied snapshot took, from reading to its report.")

/* Those of `apply` come last, and are labelled by stream alone. */
METRIC(APPLY_LAG, "snapcdc_apply_lag_records", GAUGE, NONE,
       "Offsets of the change topic that apply has not committed yet.")
METRIC(APPLY_WRITTEN, "snapcdc_apply_rows_written_total", COUNTER, NONE,
       "Rows that apply inserted or updated.")
METRIC(APPLY_DELETED, "snapcdc_apply_rows_deleted_total", COUNTER, NONE,
       "Rows that apply deleted.")
METRIC(APPLY_REFUSED, "snapcdc_apply_rows_refused_total", COUNTER, NONE,
       "Events that the destination refused when they were first tried.")
METRIC(APPLY_KEPT, "snapcdc_apply_refused_rows", GAUGE, NONE,
       "Refused rows that are kept and tried again; apply --failed shows them.")
METRIC(APPLY_WAITING, "snapcdc_apply_waiting", GAUGE, NONE,
       "1 while apply waits for a destination that is down.")
METRIC(APPLY_FAILED, "snapcdc_apply_failed", GAUGE, NONE,
       "1 if an error has stopped apply for this stream's tables. The log has the cause.")
