#include "engine/sight.h"

#include "boundary/marks.h"

static struct bytes *slot_for(const char *name, struct sight *sight, struct bytes *attempt)
{
    if (strcmp(name, MARK_SNAPSHOT) == 0)
        return &sight->sighting.id;
    if (strcmp(name, MARK_ATTEMPT) == 0)
        return attempt;
    if (strcmp(name, MARK_CASELESS) == 0) {
        sight->record.caseless = true;
        return NULL;
    }
    if (strcmp(name, "__value_schema_id") == 0)
        return &sight->record.value_schema_id;
    if (strcmp(name, "__key_schema_id") == 0)
        return &sight->record.key_schema_id;
    if (strcmp(name, MARK_AS_OF) == 0)
        return &sight->as_of;
    if (strcmp(name, MARK_READ_AT) == 0)
        return &sight->read_at;
    if (sight->record.value.size)
        return NULL;
    if (strcmp(name, MARK_ROWS) == 0)
        return &sight->sighting.rows;
    if (strcmp(name, MARK_PARTITION_ROWS) == 0)
        return &sight->sighting.partition_rows;
    if (strcmp(name, MARK_COLUMNS) == 0)
        return &sight->columns;
    return strcmp(name, MARK_OLDER) == 0 ? &sight->older : NULL;
}

static void read_time(const struct boundary_options *options, struct sight *sight)
{
    struct snapshot_time *time = &sight->sighting.time;
    time->apply_older = sight->older.data ? bytes_equal(sight->older, BYTES("apply")) : options->apply_older;
    if (sight->as_of.data && text_to_int64(sight->as_of, &time->ms))
        time->source = TIME_AS_OF;
    else if (!sight->as_of.data && sight->read_at.data && text_to_int64(sight->read_at, &time->ms))
        time->source = TIME_READ;
}

static bool is_scalar(const struct value *value)
{
    return value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER;
}

/* A record that cannot be read still counts, if a header says whose it is. */
static bool read_fields(const struct boundary_options *options, const struct strings *fields,
                        struct records *records, struct sight *sight, struct error *err)
{
    struct value values[2] = {0};
    bool readable = records_peek(records, &sight->record, fields, values, err);
    const struct value *id = &values[0], *rows = &values[fields->count - 1];

    if (!readable && err->kind != ERROR_INPUT)
        return false;
    if (options->id_field)
        sight->sighting.id = readable && is_scalar(id) ? value_bytes(id) : (struct bytes){0};
    if (options->rows_field && readable)
        sight->sighting.rows = is_scalar(rows) ? value_bytes(rows) : BYTES("");
    return true;
}

bool sight_record(const struct boundary_options *options, const struct strings *fields,
                  struct records *records, const struct log_item *item, struct sight *out, struct error *err)
{
    struct bytes attempt = {0};

    *out = (struct sight){.sighting.origin = item->origin,
                          .record = {.origin = item->origin, .key = item->key, .value = item->value}};
    for (size_t i = 0; i < item->header_count; i++) {
        struct bytes *slot = slot_for(item->headers[i].name, out, &attempt);
        if (slot)
            *slot = item->headers[i].value;
    }
    out->sighting.marker = out->sighting.rows.data != NULL;
    if (options->kind != BOUNDARY_COUNT) {
        out->ignored = out->sighting.marker || !item->value.data;
        return true;
    }
    if (fields->count && !out->sighting.marker && !read_fields(options, fields, records, out, err))
        return false;
    read_time(options, out);
    if (out->sighting.id.data)
        out->sighting.name = snapshot_name(out->sighting.id, attempt);
    return true;
}
