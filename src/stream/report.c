#include "stream/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

const char *const status_names[] = {"applied", "held", "rejected", "incomplete", "skipped", "failed", NULL};

enum { BRIEF_SCOPES = 10, DESCRIBED_SCOPES = 3 };

static struct strings copy_strings(const struct strings *from)
{
    struct strings copy = {0};
    for (size_t i = 0; i < from->count; i++)
        strings_add(&copy, bytes_of(from->items[i]));
    return copy;
}

void report_init(struct report *report, const struct report_facts *facts)
{
    const struct plan_summary unplanned = {
        .counts.rows = facts->rows, .scopes = facts->scopes, .scope_count = facts->scope_count};
    const struct plan_summary *summary = facts->summary ? facts->summary : &unplanned;
    *report = (struct report){
        .stream = memory_string(facts->stream),
        .shard = facts->shard,
        .snapshot = memory_string(facts->snapshot),
        .status = facts->status,
        .reason = facts->cause ? memory_string(facts->cause->message) : NULL,
        .hint = facts->cause ? memory_string(facts->cause->hint) : NULL,
        .older_than = memory_string(facts->older_than),
        .seq = facts->meta->seq,
        .checksum = facts->meta->state.checksum,
        .counts = summary->counts,
        .withheld = summary->withheld,
        .absent = summary->absent,
        .absent_digest = summary->absent_digest,
        .columns_added = copy_strings(&summary->columns_added),
        .columns_removed = copy_strings(&summary->columns_removed),
        .columns_retyped = copy_strings(&summary->columns_retyped),
        .columns_changed = json_deep_copy(summary->columns_changed),
        .started_ms = facts->started_ms,
        .finished_ms = facts->finished_ms,
        .scopes = json_incref(summary->scopes),
        .scope_count = summary->scope_count,
    };
    columns_copy(&report->schema, &summary->columns);
}

void report_free(struct report *report)
{
    free(report->stream);
    free(report->snapshot);
    free(report->reason);
    free(report->hint);
    free(report->older_than);
    json_decref(report->scopes);
    strings_free(&report->columns_added);
    strings_free(&report->columns_removed);
    strings_free(&report->columns_retyped);
    json_decref(report->columns_changed);
    columns_free(&report->schema);
    end_offsets_free(&report->end_offsets);
    *report = (struct report){0};
}

void report_keep_scopes(struct report *report, const json_t *scopes, size_t most)
{
    json_t *kept = scopes ? json_array() : NULL;
    for (size_t i = 0; i < MIN_OF(json_array_size(scopes), most); i++)
        json_array_append(kept, json_array_get(scopes, i));
    json_decref(report->scopes);
    report->scopes = kept;
}

void report_copy_brief(struct report *to, const struct report *from)
{
    *to = *from;
    to->stream = memory_string(from->stream);
    to->snapshot = memory_string(from->snapshot);
    to->reason = memory_string(from->reason);
    to->hint = memory_string(from->hint);
    to->older_than = memory_string(from->older_than);
    to->columns_added = copy_strings(&from->columns_added);
    to->columns_removed = copy_strings(&from->columns_removed);
    to->columns_retyped = copy_strings(&from->columns_retyped);
    to->columns_changed = NULL;
    to->scopes = NULL;
    report_keep_scopes(to, from->scopes, BRIEF_SCOPES);
    to->schema = (struct columns){0};
    to->end_offsets = (struct end_offsets){0};
}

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
    json_t *json = json_pack("{s:o,s:i,s:o,s:I,s:s,s:o}", "stream", json_doc_string(report->stream), "shard",
                             report->shard, "snapshot", json_doc_string(report->snapshot), "seq",
                             (json_int_t)report->seq, "status", status_names[report->status], "reason",
                             json_doc_string(report->reason));
    set_count(json, "rows", report->counts.rows);
    for (size_t op = 0; op < OP_COUNT; op++)
        set_count(json, op_names[op], report->counts.ops[op]);
    set_count(json, "duplicates", report->counts.duplicates);
    set_count(json, "bad_rows", report->counts.bad_rows);
    set_count(json, "deletes_withheld", report->counts.deletes_withheld);
    set_count(json, "filtered_out", report->counts.filtered_out);
    set_count(json, "rows_fetched", report->counts.rows - report->counts.not_fetched);
    if (report->scopes) {
        json_object_set(json, "scopes", report->scopes);
        set_count(json, "scope_count", report->scope_count);
    }
    if (report->older_than)
        json_object_set_new(json, "older_than", json_doc_string(report->older_than));
    if (report->status == STATUS_HELD) {
        set_count(json, "absent", report->absent);
        json_object_set_new(json, "absent_digest", json_doc_hex64(report->absent_digest));
        if (report->withheld)
            json_object_set_new(json, "rows_withheld", json_true());
    }
    json_object_set_new(json, "schema", schema_to_json(&report->schema));
    json_object_set_new(json, "columns_added", json_doc_strings(&report->columns_added));
    json_object_set_new(json, "columns_removed", json_doc_strings(&report->columns_removed));
    json_object_set_new(json, "columns_retyped", json_doc_strings(&report->columns_retyped));
    if (report->columns_changed)
        json_object_set(json, "columns_changed", report->columns_changed);
    json_object_set_new(json, "checksum", json_doc_hex64(report->checksum));
    json_object_set_new(json, "end_offsets", end_offsets_to_json(&report->end_offsets));
    json_object_set_new(json, "started_ms", json_integer(report->started_ms));
    json_object_set_new(json, "finished_ms", json_integer(report->finished_ms));
    return json;
}

void report_from_json(struct required *required, const json_t *json, struct report *out)
{
    *out = (struct report){
        .stream = memory_string(required_string(required, json, "stream")),
        .shard = (int32_t)required_int64(required, json, "shard"),
        .snapshot = memory_string(required_string(required, json, "snapshot")),
        .status = (enum status)required_choice(required, json, "status", status_names),
        .reason = memory_string(json_doc_get_string(json, "reason")),
        .older_than = memory_string(json_doc_get_string(json, "older_than")),
        .seq = required_count(required, json, "seq"),
        .checksum = required_hex64(required, json, "checksum"),
        .counts = {.rows = required_count(required, json, "rows"),
                   .duplicates = required_count(required, json, "duplicates"),
                   .bad_rows = required_count(required, json, "bad_rows")},
        .started_ms = required_int64(required, json, "started_ms"),
        .finished_ms = required_int64(required, json, "finished_ms"),
    };
    for (size_t op = 0; op < OP_COUNT; op++)
        out->counts.ops[op] = required_count(required, json, op_names[op]);
    /* The first release does not write these. */
    out->counts.filtered_out = (uint64_t)json_doc_get_int64(json, "filtered_out");
    if (json_object_get(json, "rows_fetched"))
        out->counts.not_fetched = out->counts.rows - (uint64_t)json_doc_get_int64(json, "rows_fetched");
    out->counts.deletes_withheld = (uint64_t)json_doc_get_int64(json, "deletes_withheld");
    out->scopes = json_incref(json_object_get(json, "scopes"));
    out->scope_count = (uint64_t)json_doc_get_int64(json, "scope_count");
    if (out->status == STATUS_HELD) {
        out->absent = required_count(required, json, "absent");
        out->absent_digest = required_hex64(required, json, "absent_digest");
        out->withheld = json_is_true(json_object_get(json, "rows_withheld"));
    }
    json_doc_get_strings(json, "columns_added", &out->columns_added);
    json_doc_get_strings(json, "columns_removed", &out->columns_removed);
    json_doc_get_strings(json, "columns_retyped", &out->columns_retyped);
}

bool report_append_to_file(const char *file, const struct report *report, struct error *err)
{
    if (!file)
        return true;
    struct buffer line = {0};
    json_doc_write(&line, report_to_json(report));
    buffer_add_char(&line, '\n');
    bool ok = file_append(file, buffer_bytes(&line), err);
    buffer_free(&line);
    return ok;
}

static void describe_count(uint64_t count, const char *name, struct buffer *out)
{
    if (count)
        buffer_format(out, ", %" PRIu64 " %s", count, name);
}

static void describe_columns(const struct strings *names, const char *change, struct buffer *out)
{
    if (names->count)
        buffer_format(out, "; columns %s:", change);
    for (size_t i = 0; i < names->count; i++) {
        buffer_add_string(out, i ? ", " : " ");
        text_add_printable(out, bytes_of(names->items[i]));
    }
}

void report_describe_counts(const struct report *report, struct buffer *out)
{
    const struct plan_counts *counts = &report->counts;
    buffer_format(out, "%" PRIu64 " row%s", counts->rows, counts->rows == 1 ? "" : "s");
    for (size_t op = 0; op < OP_IDENTICAL; op++)
        buffer_format(out, ", %" PRIu64 " %s", counts->ops[op], op_names[op]);
    if (counts->not_fetched)
        buffer_format(out, ", %" PRIu64 " fetched", counts->rows - counts->not_fetched);
    describe_count(counts->filtered_out, "filtered out", out);
    describe_count(counts->duplicates, "duplicate", out);
    describe_count(counts->bad_rows, "bad", out);
    describe_count(counts->deletes_withheld, "not deleted", out);
    describe_columns(&report->columns_added, "added", out);
    describe_columns(&report->columns_removed, "removed", out);
    describe_columns(&report->columns_retyped, "retyped", out);
}

/* Appends " (store=1, store=2 and 5 more)". */
static void describe_scopes(const struct report *report, struct buffer *out)
{
    size_t count = MIN_OF(json_array_size(report->scopes), DESCRIBED_SCOPES);
    for (size_t i = 0; i < count; i++) {
        json_t *scope = json_array_get(report->scopes, i);
        const char *separator = i ? ", " : " (";
        for (void *at = json_object_iter(scope); at; at = json_object_iter_next(scope, at), separator = " ") {
            const char *value = json_string_value(json_object_iter_value(at));
            buffer_format(out, "%s%s=%s", separator, json_object_iter_key(at), value ? value : "null");
        }
    }
    if (count && report->scope_count > count)
        buffer_format(out, " and %" PRIu64 " more", report->scope_count - count);
    buffer_add_string(out, count ? ")" : "");
}

void report_describe(const struct report *report, enum report_wording wording, struct buffer *out)
{
    struct buffer line = {0};
    buffer_add_string(&line, report->snapshot);
    describe_scopes(report, &line);
    buffer_format(&line, " %s%s: ", wording == REPORT_DRY_RUN ? "would be " : "",
                  status_names[report->status]);
    if (report->reason)
        buffer_add_string(&line, report->reason);
    else
        report_describe_counts(report, &line);
    text_add_printable(out, buffer_bytes(&line));
    buffer_free(&line);
}

void report_list_push(struct report_list *list, struct report *report, size_t limit)
{
    if (list->count && list->count >= limit) {
        report_free(&list->items[0]);
        memmove(list->items, list->items + 1, --list->count * sizeof *list->items);
    }
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = *report;
    *report = (struct report){0};
}

void report_list_free(struct report_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        report_free(&list->items[i]);
    free(list->items);
    *list = (struct report_list){0};
}

json_t *report_list_to_json(const struct report_list *list)
{
    json_t *json = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(json, report_to_json(&list->items[i]));
    return json;
}
