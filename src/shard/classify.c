#include "shard/classify.h"

#include "boundary/marks.h"
#include "codec/record/pack.h"

static struct bytes *slot_for(const char *name, struct record_info *info)
{
    if (strcmp(name, MARK_SNAPSHOT) == 0)
        return &info->observation.id;
    if (strcmp(name, MARK_ATTEMPT) == 0)
        return &info->attempt;
    if (strcmp(name, MARK_CASELESS) == 0) {
        info->record.caseless = true;
        return NULL;
    }
    if (strcmp(name, MARK_PACKED) == 0)
        return &info->packed;
    if (strcmp(name, MARK_MASKED) == 0)
        return &info->record.masked;
    if (strcmp(name, "__value_schema_id") == 0)
        return &info->record.value_schema_id;
    if (strcmp(name, "__key_schema_id") == 0)
        return &info->record.key_schema_id;
    if (strcmp(name, MARK_AS_OF) == 0)
        return &info->as_of;
    if (strcmp(name, MARK_READ_AT) == 0)
        return &info->read_at;
    if (strcmp(name, MARK_AS_OF_DATE) == 0) {
        info->observation.time.is_date = true;
        return NULL;
    }
    if (strcmp(name, MARK_COVERS) == 0)
        return &info->observation.covers;
    if (strcmp(name, MARK_SINCE) == 0)
        return &info->observation.since;
    if (info->record.value.size)
        return NULL;
    if (strcmp(name, MARK_ROWS) == 0)
        return &info->observation.rows;
    if (strcmp(name, MARK_PARTITION_ROWS) == 0)
        return &info->observation.partition_rows;
    if (strcmp(name, MARK_COLUMNS) == 0)
        return &info->columns;
    return strcmp(name, MARK_OLDER) == 0 ? &info->older : NULL;
}

static void read_time(const struct boundary_options *options, struct record_info *info)
{
    struct snapshot_time *time = &info->observation.time;
    time->apply_older = info->older.data ? bytes_equal(info->older, BYTES("apply")) : options->apply_older;
    if (info->as_of.data && text_to_int64(info->as_of, &time->ms))
        time->source = TIME_AS_OF;
    else if (!info->as_of.data && info->read_at.data && text_to_int64(info->read_at, &time->ms))
        time->source = TIME_READ;
}

static bool is_scalar(const struct value *value)
{
    return value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER;
}

/* A record that cannot be read still counts, if a header says whose it is. */
static bool read_fields(const struct boundary_options *options, const struct strings *fields,
                        struct records *records, struct record_info *info, struct error *err)
{
    struct value values[2] = {0};
    bool readable = records_peek(records, &info->record, fields, values, err);
    const struct value *id = &values[0], *rows = &values[fields->count - 1];

    if (!readable && err->kind != ERROR_INPUT)
        return false;
    if (options->id_field)
        info->observation.id = readable && is_scalar(id) ? value_bytes(id) : (struct bytes){0};
    if (options->rows_field && readable)
        info->observation.rows = is_scalar(rows) ? value_bytes(rows) : BYTES("");
    return true;
}

static void name_snapshot(struct record_info *info)
{
    struct observation *observation = &info->observation;
    observation->name =
        observation->id.data ? snapshot_name(observation->id, info->attempt) : SNAPSHOT_UNNAMED;
}

/* A count that cannot be right is left at 0, and the pack is refused when it is opened. */
static void count_packed_rows(struct record_info *info)
{
    int64_t rows;
    if (text_to_int64(info->packed, &rows) && rows > 0 && (uint64_t)rows <= info->record.value.size)
        info->observation.packed_rows = (uint32_t)rows;
}

bool classify_next_row(const struct boundary_options *options, const struct strings *fields,
                       struct records *records, struct record_info *info, struct error *err)
{
    pack_take(&info->unread, &info->record.key, &info->record.value);
    info->record.origin.index++;
    info->packed = info->observation.rows = (struct bytes){0};
    info->observation.packed_rows = 0;
    if (!read_fields(options, fields, records, info, err))
        return false;
    name_snapshot(info);
    return true;
}

bool classify_record(const struct boundary_options *options, const struct strings *fields,
                     struct records *records, const struct topic_item *item, struct record_info *out,
                     struct error *err)
{
    *out = (struct record_info){.observation.origin = item->origin,
                                .record = {.origin = item->origin, .key = item->key, .value = item->value}};
    for (size_t i = 0; i < item->header_count; i++) {
        struct bytes *slot = slot_for(item->headers[i].name, out);
        if (slot)
            *slot = item->headers[i].value;
    }
    out->observation.marker = out->observation.rows.data != NULL;
    if (out->packed.data && options->kind != BOUNDARY_MESSAGE)
        count_packed_rows(out);
    if (options->kind != BOUNDARY_COUNT) {
        out->ignored = out->observation.marker || !item->value.data;
        return true;
    }
    read_time(options, out);
    if (fields->count && !out->observation.marker) {
        struct bytes rows;
        if (out->packed.data && pack_open(item->value, out->observation.packed_rows, &rows, err)) {
            out->unread = rows;
            return classify_next_row(options, fields, records, out, err);
        }
        if (!read_fields(options, fields, records, out, err))
            return false;
    }
    name_snapshot(out);
    return true;
}
