#include "row/flatten.h"

#include <stdlib.h>

#include "base/hash_map.h"
#include "base/memory.h"

enum { VIEWS_KEPT = 8, NO_CELL = -1 };

/* One --flatten, with the other rules that name its column. */
struct target {
    const struct rule *rule;
    const struct rule *rename; /* that gives the column its name, or NULL */
    const struct rule *type;   /* --type COL=json, or NULL */
};

/* What becomes of one input shape. */
struct view {
    uint64_t input_id;
    struct shape shape;
    struct hash_map index; /* a name, to its cell */
    int *cell_of;          /* by input cell: its new place, or NO_CELL if it is flattened */
    int *input_of;         /* by target: the input cell that it flattens, or NO_CELL */
};

struct flattener {
    const struct compiled_rules *compiled;
    struct schema_inference *inference;
    struct target *targets;
    size_t target_count;
    struct view views[VIEWS_KEPT];
    size_t views_made;

    /* The row at hand. */
    struct row row;
    struct value *cells;
    uint32_t *order;
    bool *is_in_order; /* by cell */
    size_t cell_capacity, order_capacity, flag_capacity;
    struct buffer name;
};

static bool starts_with(struct bytes name, struct bytes prefix)
{
    return name.size >= prefix.size && text_equal_caseless((struct bytes){name.data, prefix.size}, prefix);
}

bool flatten_may_make(const struct compiled_rules *compiled, struct bytes name)
{
    FOR_EACH_RULE (flatten, compiled, RULE_FLATTEN) {
        if (starts_with(name, flatten->new_name))
            return true;
        FOR_EACH_RULE (rename, compiled, RULE_RENAME)
            if (name_contains(rename->new_name, name) && starts_with(rename->name.whole, flatten->new_name))
                return true;
    }
    return false;
}

struct flattener *flattener_new(const struct compiled_rules *compiled, struct schema_inference *inference)
{
    struct flattener *self = memory_new(1, sizeof *self);
    self->compiled = compiled;
    self->inference = inference;
    self->targets = memory_new(compiled_rules_count(compiled, RULE_FLATTEN), sizeof *self->targets);
    if (inference)
        inference_track_rules(inference, compiled->start[RULE_COUNT]);
    FOR_EACH_RULE (rule, compiled, RULE_FLATTEN) {
        struct target *target = &self->targets[self->target_count++];
        target->rule = rule;
        FOR_EACH_RULE (rename, compiled, RULE_RENAME)
            if (bytes_equal(rename->new_name, rule->name.whole))
                target->rename = rename;
        FOR_EACH_RULE (type, compiled, RULE_TYPE)
            if (type->type == TYPE_JSON && text_equal_caseless(type->name.whole, rule->name.whole))
                target->type = type;
    }
    return self;
}

static void view_free(struct view *view)
{
    columns_free(&view->shape.columns);
    hash_map_free(&view->index);
    free((char *)view->shape.masked.data);
    free(view->cell_of);
    free(view->input_of);
}

void flattener_free(struct flattener *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < VIEWS_KEPT; i++)
        view_free(&self->views[i]);
    buffer_free(&self->name);
    free(self->targets);
    free(self->cells);
    free(self->order);
    free(self->is_in_order);
    free(self);
}

static void mark_seen(const struct flattener *self, const struct target *target)
{
    const struct rule *rules[] = {target->rule, target->rename, target->type};
    for (size_t i = 0; self->inference && i < COUNT_OF(rules); i++)
        if (rules[i])
            self->inference->rule_seen[rules[i] - self->compiled->rules] = true;
}

static int find_cell(const struct view *view, struct bytes name)
{
    const size_t *found = hash_map_find(&view->index, name);
    for (size_t i = 0; !found && view->shape.caseless && i < view->shape.columns.count; i++)
        if (view->shape.columns.items[i].declared &&
            text_equal_caseless(view->shape.columns.items[i].name, name))
            return (int)i;
    return found ? (int)*found : NO_CELL;
}

static int add_cell(struct view *view, const struct column *column)
{
    int cell = (int)view->shape.columns.count;
    columns_add(&view->shape.columns, column);
    *hash_map_add(&view->index, column->name, 0) = (size_t)cell;
    view->shape.id = shape_new_id();
    return cell;
}

static bool is_named(const struct shape *shape, struct bytes name, const struct rule *rule)
{
    return rule && (shape->caseless ? text_equal_caseless : bytes_equal)(name, rule->name.whole);
}

static void view_make(struct flattener *self, struct view *view, const struct shape *input)
{
    *view = (struct view){
        .input_id = input->id,
        .shape = {.id = shape_new_id(),
                  .caseless = input->caseless,
                  .point_may_group = input->point_may_group,
                  .masked = {memory_copy(input->masked.data, input->masked.size), input->masked.size}},
        .cell_of = memory_new(input->columns.count + 1, sizeof(int)),
        .input_of = memory_new(self->target_count, sizeof(int))};
    for (size_t t = 0; t < self->target_count; t++) {
        const struct target *target = &self->targets[t];
        view->input_of[t] = NO_CELL;
        for (size_t i = 0; i < input->columns.count; i++) {
            struct bytes name = input->columns.items[i].name;
            bool is_target = is_named(input, name, target->rule) || is_named(input, name, target->rename);
            /* Rows from `send` may be flat already. */
            if (is_target || starts_with(name, target->rule->new_name))
                mark_seen(self, target);
            if (is_target && view->input_of[t] == NO_CELL) {
                view->input_of[t] = (int)i;
                view->cell_of[i] = NO_CELL;
            }
        }
    }
    for (size_t i = 0; i < input->columns.count; i++)
        if (view->cell_of[i] != NO_CELL)
            view->cell_of[i] = add_cell(view, &input->columns.items[i]);
}

static struct view *find_view(struct flattener *self, const struct shape *input)
{
    for (size_t i = 0; i < VIEWS_KEPT; i++)
        if (self->views[i].input_id == input->id)
            return &self->views[i];
    struct view *view = &self->views[self->views_made++ % VIEWS_KEPT];
    view_free(view);
    view_make(self, view, input);
    return view;
}

const struct shape *flattener_shape(struct flattener *self, const struct shape *shape)
{
    return &find_view(self, shape)->shape;
}

static void reserve_cells(struct flattener *self, size_t count)
{
    self->cells = memory_grow(self->cells, &self->cell_capacity, count + 1, sizeof *self->cells);
    self->order = memory_grow(self->order, &self->order_capacity, count + 1, sizeof *self->order);
    self->is_in_order = memory_grow(self->is_in_order, &self->flag_capacity, count + 1, sizeof(bool));
}

/* A null does not replace a value. */
static void set_cell(struct flattener *self, int cell, const struct value *value)
{
    if (!self->is_in_order[cell])
        self->order[self->row.order_count++] = (uint32_t)cell;
    self->is_in_order[cell] = true;
    if (value->kind != VALUE_NULL)
        self->cells[cell] = *value;
}

/* Starts the new row with `count` of the input's cells, leaving out the flattened ones. */
static void copy_cells(struct flattener *self, const struct view *view, const struct value *cells,
                       const uint32_t *order, size_t count)
{
    reserve_cells(self, view->shape.columns.count);
    memset(self->cells, 0, view->shape.columns.count * sizeof *self->cells);
    memset(self->is_in_order, 0, view->shape.columns.count * sizeof(bool));
    self->row = (struct row){.shape = &view->shape};
    for (size_t i = 0; i < count; i++) {
        size_t from = order ? order[i] : i;
        if (view->cell_of[from] != NO_CELL)
            set_cell(self, view->cell_of[from], &cells[from]);
    }
}

/* Takes out of the new row an object that is no input column: one that a path leads to, or that an earlier
 * --flatten made. Null if there is none. */
static struct value take_nested(struct flattener *self, const struct view *view, const struct name *name,
                                struct arena *arena)
{
    struct value object = {0};
    int exact = find_cell(view, name->whole), head = find_cell(view, name->parts[0]);
    const struct value *found = head == NO_CELL ? NULL : name_get(name, &self->cells[head], arena);
    if (name->depth > 1 && found) {
        object = *found;
        name_set(name, &self->cells[head], NULL, arena);
    } else if (exact != NO_CELL) {
        object = self->cells[exact];
        self->cells[exact] = (struct value){0};
    }
    return object;
}

static bool is_target_name(const struct flattener *self, struct bytes name, size_t *index)
{
    for (; *index < self->target_count; ++*index)
        if (bytes_equal(self->targets[*index].rule->name.whole, name))
            return true;
    return false;
}

static bool add_member(struct flattener *self, struct view *view, const struct value *value,
                       struct error *err)
{
    struct bytes name = buffer_bytes(&self->name);
    int cell = find_cell(view, name);
    if (cell == NO_CELL) {
        if (view->shape.columns.count >= LIMIT_COLUMNS)
            return error_set(err, ERROR_INPUT, "--flatten makes more than %d columns, which is the limit",
                             LIMIT_COLUMNS);
        cell = add_cell(view, &(struct column){.name = name});
        reserve_cells(self, view->shape.columns.count);
        self->cells[cell] = (struct value){0};
        self->is_in_order[cell] = false;
    }
    if (self->cells[cell].kind != VALUE_NULL && value->kind != VALUE_NULL) {
        error_set(err, ERROR_INPUT, "--flatten makes a column named %s, which the row already has",
                  buffer_string(&self->name));
        return error_hint(err, "give the object another name with --rename, and flatten it under that name");
    }
    set_cell(self, cell, value);
    return true;
}

static bool lift(struct flattener *self, struct view *view, const struct target *target, struct value object,
                 struct json_parser *parser, struct arena *arena, struct error *err)
{
    const char *column = target->rule->name.whole.data;
    struct convert_options options = self->compiled->given->convert;
    options.from_csv = view->shape.caseless;
    if (target->type && !convert_value(&object, TYPE_JSON, &options, parser, arena, err))
        return error_wrap(err, "column %s", column);
    if (object.kind == VALUE_NULL)
        return true;
    mark_seen(self, target);
    if (object.kind != VALUE_OBJECT) {
        error_set(err, ERROR_INPUT, "column %s: not an object, which --flatten needs", column);
        return error_hint(err, "if it is JSON in a text cell, add --type %s=json", column);
    }
    for (const struct member *member = object.members; member < object.members + object.size; member++) {
        size_t inner = 0;
        buffer_set(&self->name, target->rule->new_name);
        buffer_add_bytes(&self->name, member->name);
        /* A member that is flattened in turn never becomes a column. */
        if (!(is_target_name(self, buffer_bytes(&self->name), &inner)
                  ? lift(self, view, &self->targets[inner], member->value, parser, arena, err)
                  : add_member(self, view, &member->value, err)))
            return false;
    }
    return true;
}

bool flattener_apply(struct flattener *self, const struct row **row, struct json_parser *parser,
                     struct arena *arena, struct error *err)
{
    const struct row *input = *row;
    struct view *view = find_view(self, input->shape);
    copy_cells(self, view, input->cells, input->order,
               input->order ? input->order_count : input->shape->columns.count);
    for (size_t t = 0; t < self->target_count; t++) {
        const struct target *target = &self->targets[t];
        const struct name *name = target->rename ? &target->rename->name : &target->rule->name;
        struct value object = view->input_of[t] != NO_CELL ? input->cells[view->input_of[t]]
                                                           : take_nested(self, view, name, arena);
        if (!lift(self, view, target, object, parser, arena, err))
            return false;
    }
    self->row.cells = self->cells;
    self->row.order = self->order;
    *row = &self->row;
    return true;
}

const struct row *flattener_trusted_cells(struct flattener *self, const struct row *row)
{
    copy_cells(self, find_view(self, row->shape), row->cells, NULL,
               MIN_OF(row->trusted, row->shape->columns.count));
    self->row =
        (struct row){.shape = self->row.shape, .cells = self->cells, .trusted = self->row.order_count};
    return &self->row;
}
