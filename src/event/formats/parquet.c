/* The parquet format: flat's columns, typed, in one file for a snapshot. */
#include <stdlib.h>

#include "base/memory.h"
#include "codec/arrow/parquet.h"
#include "event/formats/added_columns.h"
#include "event/formats/arrow_builder.h"
#include "event/formats/typed.h"

/* A row group is built in memory. A null takes as much room there as a value. */
enum { GROUP_ROWS = 128 * 1024, GROUP_BYTES = 32 * 1024 * 1024, CELL_BYTES = 16 };

/* Holds a deleted row as JSON if its columns cannot. It is last, and left out of a file that does not need
 * it. */
#define UNFIT_COLUMN "_unfit"

struct parquet_events {
    const struct parquet_calls *calls;
    struct parquet_writer *file; /* NULL before the first row group */
    struct buffer *out;          /* of the current call */
    struct arena types;
    struct arrow_builder table; /* the row's columns, the added ones, and UNFIT_COLUMN */
    size_t group_bytes;
    bool has_unfit;
};

static const struct value null;

static bool parquet_open(struct writer *writer, struct error *err)
{
    /* Deleted rows may have the last snapshot's columns, and a key may be a path. */
    struct column_map *row = &writer->typed.row;
    column_map_add_all(row, &writer->typed.earlier.columns);
    column_map_add_all(row, &writer->typed.key.columns);
    if (!added_columns_open(writer, row, err))
        return false;
    column_map_add_all(&writer->map, &row->columns);
    for (size_t i = 0; i < writer->added_count; i++)
        column_map_add(&writer->map, &writer->added[i].column);
    struct buffer name = {0};
    for (add_literal(&name, UNFIT_COLUMN); column_map_find(&writer->map, buffer_bytes(&name));)
        buffer_add_char(&name, '_');
    column_map_add(&writer->map, &(struct column){.name = buffer_bytes(&name), .type.kind = TYPE_JSON});
    buffer_free(&name);
    return true;
}

static void parquet_start(struct renderer *renderer)
{
    struct parquet_events *events = renderer->own = memory_new(1, sizeof *events);
    arrow_builder_init(&events->table, &renderer->writer->map.columns, &events->types);
}

static void parquet_stop(struct renderer *renderer)
{
    struct parquet_events *events = renderer->own;
    if (events->file)
        events->calls->close_writer(events->file);
    arrow_builder_free(&events->table);
    arena_free(&events->types);
    free(events);
}

/* The key fills the columns that the row lacks, and keeps text that --output-schema would respell. */
static bool read_cells(struct renderer *renderer, const struct event *event, struct value **cells,
                       const struct member **unknown, struct error *err)
{
    const struct typed_columns *typed = &renderer->writer->typed;
    struct value *key;
    const struct member *unknown_key;
    if (!typed_cells(renderer, &typed->row, event_row(event), cells, unknown, err) ||
        !typed_cells(renderer, &typed->key, event->key, &key, &unknown_key, err))
        return false;
    for (size_t i = 0; i < typed->key.columns.count; i++) {
        const struct column *column = column_map_find(&typed->row, typed->key.columns.items[i].name);
        struct value *cell = &(*cells)[column - typed->row.columns.items];
        if (cell->kind == VALUE_NULL || (cell->kind == VALUE_NUMBER && key[i].kind == VALUE_TEXT))
            *cell = key[i];
    }
    return true;
}

/* Appends a null for each cell that does not fit. *fits is then false, and *err says why. */
static bool add_cells(struct renderer *renderer, const struct event *event, bool *fits, struct error *err)
{
    struct parquet_events *events = renderer->own;
    const struct columns *columns = &renderer->writer->typed.row.columns;
    struct value *cells;
    const struct member *unknown;
    if (!read_cells(renderer, event, &cells, &unknown, err))
        return false;
    *fits = !unknown || typed_refuse_value(unknown->name, NULL, err);
    for (size_t i = 0; i < columns->count; i++) {
        struct arrow_builder *column = &events->table.children[i];
        if (arrow_builder_append(column, &cells[i], &renderer->arena))
            continue;
        arrow_builder_append(column, &null, &renderer->arena);
        *fits = *fits && typed_refuse_value(column->name, &columns->items[i].type, err);
    }
    return true;
}

/* A deleted row may be older than any schema at hand, and to refuse it would stop the stream for good. */
static bool add_event(struct renderer *renderer, const struct event *event, struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct parquet_events *events = renderer->own;
    struct arrow_builder *added = &events->table.children[writer->typed.row.columns.count];
    struct value unfit = null;
    bool fits;
    if (!add_cells(renderer, event, &fits, err) ||
        (!fits && (event->after.size || !renderer_parse(renderer, event_row(event), &unfit, err))))
        return false;
    if (!fits && events->file && !events->has_unfit)
        return error_hint(err, "it is in an old row; deliver this snapshot with --output-format flat");
    events->has_unfit |= !fits;
    for (size_t i = 0; i < writer->added_count; i++) {
        struct value value = added_column_value(renderer, event, i);
        if (writer->added[i].kind == ADDED_DIFF && !renderer_parse(renderer, event->diff, &value, err))
            return false;
        if (!arrow_builder_append(&added[i], &value, &renderer->arena))
            return typed_refuse_value(added[i].name, &added[i].type, err);
    }
    arrow_builder_append(&added[writer->added_count], &unfit, &renderer->arena);
    events->table.length++;
    events->group_bytes +=
        event_row(event).size + event->diff.size + CELL_BYTES * (size_t)events->table.child_count;
    return true;
}

static bool parquet_check(struct renderer *renderer, const struct event *event, struct error *err)
{
    struct parquet_events *events = renderer->own;
    bool ok = add_event(renderer, event, err);
    arrow_builder_truncate(&events->table, 0);
    return ok;
}

static void receive_bytes(void *context, const void *data, size_t size)
{
    buffer_add(((struct parquet_events *)context)->out, data, size);
}

static bool write_group(struct renderer *renderer, struct buffer *out, struct error *err)
{
    struct parquet_events *events = renderer->own;
    struct arrow_builder written = events->table;
    struct ArrowSchema schema;
    struct ArrowArray rows;
    written.child_count -= !events->has_unfit;
    events->out = out;
    arrow_builder_schema(&written, &renderer->arena, &schema);
    arrow_builder_array(&written, &renderer->arena, &rows);
    bool ok =
        (events->file || (parquet_load(&events->calls, err) &&
                          events->calls->open_writer(&schema, receive_bytes, events, &events->file, err))) &&
        (!written.length || events->calls->write_row_group(events->file, &rows, err));
    arrow_builder_truncate(&events->table, 0);
    events->group_bytes = 0;
    return ok || error_wrap(err, "cannot write Parquet");
}

static bool has_retyped_column(const struct typed_columns *typed)
{
    for (size_t i = 0; i < typed->earlier.columns.count; i++) {
        const struct column *earlier = &typed->earlier.columns.items[i];
        struct type was = earlier->type, now = column_map_find(&typed->row, earlier->name)->type;
        if (was.kind != TYPE_UNKNOWN &&
            (was.kind != now.kind || was.scale != now.scale || was.precision > now.precision ||
             !bytes_equal(bytes_of(was.avro), bytes_of(now.avro))))
            return true;
    }
    return false;
}

static bool parquet_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                           struct error *err)
{
    struct parquet_events *events = renderer->own;
    if (!add_event(renderer, event, err)) {
        arrow_builder_truncate(&events->table, events->table.length);
        return false;
    }
    if (events->table.length < GROUP_ROWS && events->group_bytes < GROUP_BYTES)
        return true;
    /* The first row group fixes the file's columns, and later deletes may not fit. */
    if (!events->file)
        events->has_unfit |= has_retyped_column(&renderer->writer->typed);
    return write_group(renderer, out, err);
}

static bool parquet_finish(struct renderer *renderer, struct buffer *out, struct error *err)
{
    struct parquet_events *events = renderer->own;
    return write_group(renderer, out, err) &&
           (events->calls->write_footer(events->file, err) || error_wrap(err, "cannot write Parquet"));
}

const struct event_format format_parquet = {.extension = "parquet",
                                            .typed = true,
                                            .open = parquet_open,
                                            .start = parquet_start,
                                            .stop = parquet_stop,
                                            .check = parquet_check,
                                            .append = parquet_append,
                                            .finish = parquet_finish};
