#include "event/formats/added_columns.h"

#include "row/calendar.h"
#include "json/number.h"

static const struct type text_type = {.kind = TYPE_TEXT}, time_type = {.kind = TYPE_TIMESTAMP, .scale = 3};

/* Names from the command line need not be valid UTF-8. */
static struct bytes valid_text(const char *text, struct arena *arena)
{
    json_t *valid = json_doc_string(text ? text : "");
    struct bytes copy = arena_copy(arena, bytes_of(json_string_value(valid)));
    json_decref(valid);
    return copy;
}

static bool is_taken(const struct writer *writer, const struct column_map *row, struct bytes name)
{
    for (size_t i = 0; i < writer->added_count; i++)
        if (bytes_equal(writer->added[i].column.name, name))
            return true;
    return column_map_find(row, name);
}

bool added_columns_open(struct writer *writer, const struct column_map *row, struct error *err)
{
    const struct output_options *options = &writer->options;
    const struct envelope *envelope = &writer->envelope;
    struct arena *arena = &writer->arena;
    const char *rename = "give yours another name with --rename";
    bool meta = options->meta_fields;
    const struct {
        const char *name, *remedy;
        struct added_column added;
    } all[ADDED_COLUMNS_LIMIT] = {
        {options->op_field,
         "give the op another column with --op-field",
         {ADDED_OP, .column.type = text_type}},
        {options->diff_field,
         "give the diff another column with --diff-field",
         {ADDED_DIFF, .column.type.kind = TYPE_JSON}},
        {envelope->hop_hash ? "hop_hash" : NULL, rename, {ADDED_HOP_HASH, .column.type = text_type}},
        {meta ? META_FIELD_SNAPSHOT : NULL,
         rename,
         {ADDED_CONSTANT, .column.type = text_type,
          .constant = value_of(VALUE_TEXT, valid_text(envelope->snapshot, arena))}},
        {meta ? META_FIELD_SEQ : NULL,
         rename,
         {ADDED_CONSTANT, .column.type.kind = TYPE_INT64,
          .constant = number_from_int64((int64_t)envelope->seq, arena)}},
        {meta ? META_FIELD_TIME : NULL,
         rename,
         {ADDED_CONSTANT, .column.type = time_type,
          .constant = calendar_text(time_type, envelope->ts_ms, arena)}},
    };
    for (size_t i = 0; i < ADDED_COLUMNS_LIMIT; i++) {
        if (!all[i].name)
            continue;
        struct bytes name = valid_text(all[i].name, arena);
        if (is_taken(writer, row, name)) {
            error_put(err, ERROR_USAGE, "the column '%s' clashes with one that this output format adds",
                      all[i].name);
            return error_hint(err, "%s", all[i].remedy);
        }
        writer->added[writer->added_count] = all[i].added;
        writer->added[writer->added_count++].column.name = name;
    }
    for (enum op op = 0; op < OP_COUNT; op++)
        writer->op_values[op] = value_of(VALUE_TEXT, valid_text(writer->op_names[op].data, arena));
    return true;
}

static struct value text_or_null(struct bytes text)
{
    return value_of(text.size ? VALUE_TEXT : VALUE_NULL, text);
}

struct value added_column_value(struct renderer *renderer, const struct event *event, size_t index)
{
    const struct added_column *added = &renderer->writer->added[index];
    switch (added->kind) {
    case ADDED_OP:
        return renderer->writer->op_values[event->op];
    case ADDED_DIFF:
        return text_or_null(event->diff);
    case ADDED_HOP_HASH:
        renderer->scratch.size = 0;
        text_add_hex(&renderer->scratch, event->hop_hash);
        return text_or_null(arena_copy(&renderer->arena, buffer_bytes(&renderer->scratch)));
    default:
        return added->constant;
    }
}
