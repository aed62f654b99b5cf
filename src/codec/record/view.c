#include "codec/record/view.h"

#include <stdlib.h>

#include "base/memory.h"

enum { VIEWS = 8 };

#define LEFT_OUT UINT32_MAX

struct view {
    /* What it was made for. */
    uint64_t row_shape_id, key_shape_id;
    struct columns key_members;
    bool caseless;

    struct shape shape;        /* the key's columns, then the row's */
    uint32_t *of_key, *of_row; /* where each member and each cell goes */
    uint32_t key_count;        /* of columns from the key */
    bool same_cells;
};

struct record_views {
    const struct input_options *options;
    struct view views[VIEWS];
    size_t made;
    struct value *cells;
    uint32_t *order;
    size_t cell_capacity, order_capacity;
};

struct record_views *record_views_new(const struct input_options *options)
{
    struct record_views *views = memory_new(1, sizeof *views);
    views->options = options;
    return views;
}

static void view_clear(struct view *view)
{
    columns_free(&view->key_members);
    columns_free(&view->shape.columns);
    free((char *)view->shape.masked.data);
    free(view->of_key);
    free(view->of_row);
}

void record_views_free(struct record_views *views)
{
    for (size_t i = 0; i < VIEWS; i++)
        view_clear(&views->views[i]);
    free(views->cells);
    free(views->order);
    free(views);
}

static bool is_listed(const struct strings *names, struct bytes name, bool caseless)
{
    for (size_t i = 0; i < names->count; i++)
        if (record_name_matches(bytes_of(names->items[i]), name, caseless))
            return true;
    return false;
}

static bool is_among(const struct column *columns, size_t count, struct bytes name, bool caseless)
{
    for (size_t i = 0; i < count; i++)
        if (record_name_matches(columns[i].name, name, caseless))
            return true;
    return false;
}

static uint32_t add_column(struct view *view, const struct column *column)
{
    columns_add(&view->shape.columns, column);
    return (uint32_t)view->shape.columns.count - 1;
}

static void list_key_members(const struct record_key *key, struct columns *out)
{
    if (key->schema && key->schema->row) {
        columns_copy(out, &key->schema->shape.columns);
        return;
    }
    for (uint32_t i = 0; i < key->object.size; i++) {
        struct column column = {.name = key->object.members[i].name};
        if (key->schema && !schema_not_null(key->schema->root)->items) {
            column.type = schema_column_type(schema_not_null(key->schema->root));
            column.declared = true;
        }
        columns_add(out, &column);
    }
}

/* A key name that no member has may be a path or a new name, so then every member is taken. */
static void add_key_columns(struct view *view, const struct strings *key_names)
{
    const struct columns *members = &view->key_members;
    bool take_all = false;
    for (size_t i = 0; i < key_names->count; i++)
        take_all |= !is_among(members->items, members->count, bytes_of(key_names->items[i]), view->caseless);
    view->of_key = memory_new(members->count + 1, sizeof *view->of_key);
    for (size_t i = 0; i < members->count; i++) {
        bool taken = take_all || is_listed(key_names, members->items[i].name, view->caseless);
        view->of_key[i] = taken ? add_column(view, &members->items[i]) : LEFT_OUT;
    }
    view->key_count = (uint32_t)view->shape.columns.count;
}

static void view_make(struct view *view, const struct input_options *options, const struct shape *shape,
                      const struct record_key *key)
{
    view->shape = (struct shape){.id = shape_new_id(), .caseless = view->caseless, .padded = shape->padded};
    list_key_members(key, &view->key_members);
    add_key_columns(view, &options->key);
    view->of_row = memory_new(shape->columns.count + 1, sizeof *view->of_row);
    for (size_t i = 0; i < shape->columns.count; i++) {
        struct bytes name = shape->columns.items[i].name;
        bool left_out = is_listed(&options->hidden, name, view->caseless) ||
                        (options->key_from_record && is_listed(&options->key, name, view->caseless)) ||
                        is_among(view->shape.columns.items, view->key_count, name, view->caseless);
        view->of_row[i] = left_out ? LEFT_OUT : add_column(view, &shape->columns.items[i]);
    }
    view->same_cells = !view->key_count && view->shape.columns.count == shape->columns.count;
}

static bool has_members(const struct view *view, const struct value *key)
{
    if (view->key_members.count != key->size)
        return false;
    for (uint32_t i = 0; i < key->size; i++)
        if (!bytes_equal(view->key_members.items[i].name, key->members[i].name))
            return false;
    return true;
}

static const struct view *find_view(struct record_views *views, const struct shape *shape,
                                    const struct record_key *key, bool caseless, struct bytes masked)
{
    uint64_t key_shape_id = key->schema ? key->schema->shape.id : 0;
    for (size_t age = 1; age <= MIN_OF(views->made, (size_t)VIEWS); age++) {
        const struct view *view = &views->views[(views->made - age) % VIEWS];
        if (view->row_shape_id == shape->id && view->key_shape_id == key_shape_id &&
            view->caseless == caseless && bytes_equal(view->shape.masked, masked) &&
            has_members(view, &key->object))
            return view;
    }
    struct view *view = &views->views[views->made++ % VIEWS];
    view_clear(view);
    *view = (struct view){.row_shape_id = shape->id, .key_shape_id = key_shape_id, .caseless = caseless};
    view_make(view, views->options, shape, key);
    view->shape.masked = (struct bytes){memory_copy(masked.data, masked.size), masked.size};
    return view;
}

void record_views_apply(struct record_views *views, const struct record_key *key, bool caseless,
                        struct bytes masked, enum decoded decoded, struct row *row)
{
    static const struct shape no_columns = {0};
    const struct shape *shape = row->shape ? row->shape : &no_columns;
    const struct view *view = find_view(views, shape, key, caseless, masked);
    row->shape = &view->shape;
    if (view->same_cells)
        return;

    size_t width = view->shape.columns.count;
    views->cells = memory_grow(views->cells, &views->cell_capacity, width + 1, sizeof *views->cells);
    views->order = memory_grow(views->order, &views->order_capacity, width + 1, sizeof *views->order);
    memset(views->cells, 0, width * sizeof *views->cells);
    size_t filled = 0;
    for (uint32_t i = 0; i < key->object.size; i++)
        if (view->of_key[i] != LEFT_OUT)
            views->cells[views->order[filled++] = view->of_key[i]] = key->object.members[i].value;

    const uint32_t *order = decoded == DECODED_ROW ? row->order : NULL;
    size_t count = decoded != DECODED_ROW ? row->trusted : order ? row->order_count : shape->columns.count;
    for (size_t i = 0; i < count; i++) {
        size_t cell = order ? order[i] : i;
        if (view->of_row[cell] != LEFT_OUT)
            views->cells[views->order[filled++] = view->of_row[cell]] = row->cells[cell];
    }
    *row = (struct row){.shape = &view->shape,
                        .cells = views->cells,
                        .order = order ? views->order : NULL,
                        .order_count = order ? filled : 0,
                        .trusted = decoded == DECODED_ROW ? 0 : filled};
}
