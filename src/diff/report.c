#include "diff/report.h"

#include <inttypes.h>

#include "base/memory.h"

const char *const status_names[] = {"applied", "held", "rejected", "incomplete", "skipped", NULL};

static void set_count(json_t *json, const char *name, uint64_t count)
{
    json_object_set_new(json, name, json_integer((json_int_t)count));
}

static json_t *schema_to_json(const struct columns *columns)
{
    json_t *schema = json_array();
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        json_array_append_new(schema, json_pack("{s:s%,s:s}", "name", column->name.data, column->name.size,
                                                "type", type_names[column->type.kind]));
    }
    return schema;
}

json_t *report_to_json(const struct report *report)
{
    const struct plan_summary unplanned = {.counts.rows = report->rows};
    const struct plan_summary *summary = report->summary ? report->summary : &unplanned;
    json_t *json = json_pack("{s:o,s:i,s:o,s:I,s:s,s:o}", "stream", json_doc_string(report->stream), "shard",
                             report->shard, "snapshot", json_doc_string(report->snapshot), "seq",
                             (json_int_t)report->meta->seq, "status", status_names[report->status], "reason",
                             json_doc_string(report->cause ? report->cause->message : NULL));
    set_count(json, "rows", summary->counts.rows);
    for (size_t op = 0; op < OP_COUNT; op++)
        set_count(json, op_names[op], summary->counts.ops[op]);
    set_count(json, "filtered_out", summary->counts.filtered_out);
    set_count(json, "duplicates", summary->counts.duplicates);
    set_count(json, "bad_rows", summary->counts.bad_rows);
    set_count(json, "deletes_withheld", summary->counts.deletes_withheld);
    if (report->older_than)
        json_object_set_new(json, "older_than", json_doc_string(report->older_than));
    if (report->status == STATUS_HELD) {
        set_count(json, "absent", summary->absent);
        json_object_set_new(json, "absent_digest", json_doc_hex64(summary->absent_digest));
    }
    json_object_set_new(json, "schema", schema_to_json(&summary->columns));
    json_object_set_new(json, "columns_added", json_doc_strings(&summary->columns_added));
    json_object_set_new(json, "columns_removed", json_doc_strings(&summary->columns_removed));
    json_object_set_new(json, "columns_retyped", json_doc_strings(&summary->columns_retyped));
    json_object_set_new(json, "checksum", json_doc_hex64(report->meta->state.checksum));
    json_object_set_new(json, "end_offsets",
                        report->end_offsets ? json_deep_copy(report->end_offsets) : json_object());
    json_object_set_new(json, "started_ms", json_integer(report->started_ms));
    json_object_set_new(json, "finished_ms", json_integer(report->finished_ms));
    return json;
}

void report_describe_counts(const json_t *report, struct buffer *out)
{
    static const char *const counts[][2] = {{"filtered_out", "filtered out"},
                                            {"duplicates", "duplicate"},
                                            {"bad_rows", "bad"},
                                            {"deletes_withheld", "not deleted"}};
    static const char *const lists[][2] = {
        {"columns_added", "added"}, {"columns_removed", "removed"}, {"columns_retyped", "retyped"}};
    int64_t rows = json_doc_get_int64(report, "rows");
    buffer_format(out, "%" PRId64 " row%s", rows, rows == 1 ? "" : "s");
    for (size_t op = 0; op < OP_IDENTICAL; op++)
        buffer_format(out, ", %" PRId64 " %s", json_doc_get_int64(report, op_names[op]), op_names[op]);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_doc_get_int64(report, counts[i][0]))
            buffer_format(out, ", %" PRId64 " %s", json_doc_get_int64(report, counts[i][0]), counts[i][1]);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *names = json_object_get(report, lists[i][0]);
        if (json_array_size(names))
            buffer_format(out, "; columns %s:", lists[i][1]);
        for (size_t n = 0; n < json_array_size(names); n++) {
            buffer_add_string(out, n ? ", " : " ");
            text_add_printable(out, bytes_of(json_string_value(json_array_get(names, n))));
        }
    }
}

void report_describe(const json_t *report, struct buffer *out)
{
    struct buffer line = {0};
    const char *reason = json_doc_get_string(report, "reason");
    buffer_format(&line, "%.*s %.*s: ", BYTES_ARGS(bytes_of(json_doc_get_string(report, "snapshot"))),
                  BYTES_ARGS(bytes_of(json_doc_get_string(report, "status"))));
    if (reason)
        buffer_add_string(&line, reason);
    else
        report_describe_counts(report, &line);
    text_add_printable(out, buffer_bytes(&line));
    buffer_free(&line);
}
