#include "row/covers.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/layout.h"

enum { VIEWS_KEPT = 8 };

bool covers_from_pairs(const struct strings *pairs, char **out, struct strings *names, struct error *err)
{
    json_t *object = json_object();
    struct arena arena = {0};
    struct buffer text = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < pairs->count; i++) {
        const char *pair = pairs->items[i], *sign = strchr(pair, '=');
        if (!sign || sign == pair || !sign[1] || !json_valid_utf8(bytes_of(pair))) {
            ok = error_set(err, ERROR_USAGE, "--covers takes COL=VALUE, not '%s'", pair);
            break;
        }
        struct bytes column = text_trim((struct bytes){pair, (size_t)(sign - pair)});
        const char *name = name_parse(column, &arena).whole.data;
        if (json_object_get(object, name)) {
            error_put(err, ERROR_USAGE, "--covers names %s twice", name);
            ok = error_hint(err, "a snapshot can declare only one scope");
        }
        strings_add(names, column);
        json_object_set_new(object, name,
                            json_string(name_parse(text_trim(bytes_of(sign + 1)), &arena).whole.data));
    }
    json_doc_write(&text, object);
    *out = ok && pairs->count ? memory_string(buffer_string(&text)) : NULL;
    buffer_free(&text);
    arena_free(&arena);
    return ok;
}

/* Jansson would round a fraction, so that must be given as text. */
static bool read_value(const json_t *json, struct arena *arena, struct value *out)
{
    struct buffer digits = {0};
    *out = (struct value){.kind = json_is_true(json)    ? VALUE_TRUE
                                  : json_is_false(json) ? VALUE_FALSE
                                                        : VALUE_NULL};
    if (json_is_string(json))
        *out = value_of(VALUE_TEXT,
                        arena_copy(arena, (struct bytes){json_string_value(json), json_string_length(json)}));
    if (json_is_integer(json)) {
        text_add_int64(&digits, json_integer_value(json));
        *out = value_of(VALUE_NUMBER, arena_copy(arena, buffer_bytes(&digits)));
    }
    buffer_free(&digits);
    return out->kind != VALUE_NULL || json_is_null(json);
}

static const json_t *find_member(json_t *object, struct bytes name)
{
    const json_t *found = json_object_getn(object, name.data, name.size);
    for (void *at = json_object_iter(object); at && !found; at = json_object_iter_next(object, at))
        if (text_equal_caseless(bytes_of(json_object_iter_key(at)), name))
            found = json_object_iter_value(at);
    return found;
}

static bool refuse_columns(const struct compiled_rules *compiled, json_t *object, struct error *err)
{
    struct buffer text = {0};
    const char *separator = " ";
    buffer_add_string(&text, "it covers a scope of");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at), separator = ",") {
        buffer_add_string(&text, separator);
        text_add_printable(&text, text_clip(bytes_of(json_object_iter_key(at)), 100));
    }
    buffer_format(&text, ", but the stream has %s--scope",
                  compiled_rules_count(compiled, RULE_SCOPE) ? "" : "no ");
    separator = " ";
    FOR_EACH_RULE (rule, compiled, RULE_SCOPE) {
        buffer_format(&text, "%s%s", separator, rule->name.whole.data);
        separator = ",";
    }
    error_put(err, ERROR_INPUT, "%s", buffer_string(&text));
    buffer_free(&text);
    return error_hint(
        err, "nothing was published; --covers must give a value for each column of --scope, and no other");
}

static bool read_values(struct compiled_rules *compiled, json_t *object, struct value *values,
                        struct error *err)
{
    if (json_object_size(object) != compiled_rules_count(compiled, RULE_SCOPE))
        return refuse_columns(compiled, object, err);
    FOR_EACH_RULE (rule, compiled, RULE_SCOPE) {
        const char *name = rule->name.whole.data;
        const json_t *member = find_member(object, rule->name.whole);
        if (!member)
            return refuse_columns(compiled, object, err);
        if (!read_value(member, &compiled->arena, values++))
            return error_set(
                err, ERROR_INPUT,
                "the value that it covers for %s must be text, a whole number, a boolean or null", name);
        FOR_EACH_RULE (mask, compiled, RULE_MASK)
            if (name_overlaps(mask->name.whole, rule->name.whole)) {
                error_put(err, ERROR_INPUT, "it covers a value of %s, which --mask hides", name);
                return error_hint(err, "markers and checkpoints would hold that value; leave out --covers, "
                                       "and have the column in the rows");
            }
    }
    return true;
}

bool covers_compile(struct compiled_rules *compiled, const char *covers, struct error *err)
{
    json_t *object = json_loads(covers, JSON_REJECT_DUPLICATES, NULL);
    struct value *values =
        arena_alloc(&compiled->arena, (compiled_rules_count(compiled, RULE_SCOPE) + 1) * sizeof *values);
    bool ok = json_object_size(object)
                  ? read_values(compiled, object, values, err)
                  : error_set(err, ERROR_INPUT,
                              "the scope that it covers is not a JSON object such as {\"store\":\"7\"}");
    compiled->covered_values = ok ? values : NULL;
    json_decref(object);
    return ok;
}

json_t *covers_to_json(const char *covers)
{
    json_t *object = covers && strlen(covers) <= LIMIT_SCOPE_BYTES ? json_loads(covers, 0, NULL) : NULL;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_string(value) || json_is_null(value))
            continue;
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
        json_object_iter_set_new(object, at, json_string(text));
        free(text);
    }
    if (json_object_size(object))
        return object;
    json_decref(object);
    return NULL;
}

/* What becomes of one input shape. */
struct view {
    uint64_t input_id;
    struct shape shape;
    size_t added; /* columns at its start */
    int *
        cell_of; /* by covered value: the cell of the new shape that takes it if a row lacks it, or NO_SLOT */
    bool fills;
};

struct filler {
    const struct compiled_rules *compiled;
    const struct rule *rules;
    size_t count;
    struct view views[VIEWS_KEPT];
    size_t views_made;

    /* The row at hand. */
    struct row row;
    struct value *cells;
    uint32_t *order;
    size_t cell_capacity, order_capacity;
};

struct filler *filler_new(const struct compiled_rules *compiled)
{
    struct filler *self = memory_new(1, sizeof *self);
    self->compiled = compiled;
    self->rules = compiled->rules + compiled->start[RULE_SCOPE];
    self->count = compiled_rules_count(compiled, RULE_SCOPE);
    return self;
}

static void view_free(struct view *view)
{
    columns_free(&view->shape.columns);
    free(view->cell_of);
}

void filler_free(struct filler *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < VIEWS_KEPT; i++)
        view_free(&self->views[i]);
    free(self->cells);
    free(self->order);
    free(self);
}

/* Whether the shape has the column, or the object that it would be in. *cell is set only for the first. */
static bool has_column(const struct shape *shape, const struct name *name, int *cell)
{
    *cell = layout_find_cell(shape, name->whole);
    return *cell != NO_SLOT || (name->depth > 1 && layout_find_cell(shape, name->parts[0]) != NO_SLOT);
}

/* The same for a column of --scope, which the input may have under another name. */
static bool has_source(const struct filler *self, const struct shape *shape, const struct rule *rule,
                       int *cell)
{
    FOR_EACH_RULE (rename, self->compiled, RULE_RENAME)
        if (name_contains(rename->new_name, rule->name.whole) && has_column(shape, &rename->name, cell)) {
            *cell = rename->new_name.size == rule->name.whole.size ? *cell : NO_SLOT;
            return true;
        }
    return has_column(shape, &rule->name, cell);
}

static void make_view(const struct filler *self, const struct shape *input, struct view *view)
{
    bool is_declared = input->columns.count && input->columns.items[0].declared;
    int cell, next_added = 0;

    view_free(view);
    *view = (struct view){
        .input_id = input->id, .shape = *input, .cell_of = memory_new(self->count, sizeof(int))};
    view->shape.id = shape_new_id();
    view->shape.columns = (struct columns){0};
    view->shape.padded = false;
    for (size_t i = 0; i < self->count; i++) {
        bool is_text = is_declared && self->compiled->covered_values[i].kind == VALUE_TEXT;
        if (!has_source(self, input, &self->rules[i], &cell))
            columns_add(&view->shape.columns, &(struct column){self->rules[i].name.whole,
                                                               {.kind = is_text ? TYPE_TEXT : TYPE_UNKNOWN},
                                                               is_declared});
    }
    view->added = view->shape.columns.count;
    columns_copy(&view->shape.columns, &input->columns);
    /* Rows with no schema share a shape, so one of them can lack a column that the shape has. */
    for (size_t i = 0; i < self->count; i++) {
        view->cell_of[i] = !has_source(self, input, &self->rules[i], &cell) ? next_added++
                           : cell == NO_SLOT || is_declared                 ? NO_SLOT
                                                                            : cell + (int)view->added;
        view->fills |= view->cell_of[i] != NO_SLOT;
    }
}

static const struct view *find_view(struct filler *self, const struct shape *input)
{
    struct view *view = self->views;
    while (view < self->views + VIEWS_KEPT && view->input_id != input->id)
        view++;
    if (view == self->views + VIEWS_KEPT) {
        view = &self->views[self->views_made++ % VIEWS_KEPT];
        make_view(self, input, view);
    }
    view->shape.masked = input->masked;
    return view;
}

const struct shape *filler_shape(struct filler *self, const struct shape *shape)
{
    const struct view *view = find_view(self, shape);
    return view->fills ? &view->shape : shape;
}

static bool is_in_order(const struct row *row, size_t cell)
{
    for (size_t i = 0; i < row->order_count; i++)
        if (row->order[i] == cell)
            return true;
    return false;
}

const struct row *filler_apply(struct filler *self, const struct row *row, size_t cell_count)
{
    const struct view *view = find_view(self, row->shape);
    size_t width = view->shape.columns.count, ordered = 0;
    if (!view->fills)
        return row;

    self->cells = memory_grow(self->cells, &self->cell_capacity, width, sizeof *self->cells);
    self->order = memory_grow(self->order, &self->order_capacity, width, sizeof *self->order);
    memset(self->cells, 0, width * sizeof *self->cells);
    if (cell_count)
        memcpy(self->cells + view->added, row->cells, cell_count * sizeof *self->cells);
    for (size_t i = 0; i < self->count; i++) {
        size_t cell = (size_t)view->cell_of[i];
        bool is_added = cell < view->added;
        if (view->cell_of[i] == NO_SLOT ||
            (!is_added && (!row->order || is_in_order(row, cell - view->added))))
            continue;
        self->cells[cell] = self->compiled->covered_values[i];
        self->order[ordered++] = (uint32_t)cell;
    }
    for (size_t i = 0; row->order && i < row->order_count; i++)
        self->order[ordered++] = row->order[i] + (uint32_t)view->added;
    self->row = *row;
    self->row.shape = &view->shape;
    self->row.cells = self->cells;
    self->row.order = row->order ? self->order : NULL;
    self->row.order_count = ordered;
    self->row.trusted += view->added;
    return &self->row;
}
