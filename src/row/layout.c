#include "row/layout.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/write.h"

struct builder {
    const struct scheme *scheme;
    const struct shape *shape;
    struct census *census;
    struct layout *layout;
};

int layout_find(const struct layout *layout, struct bytes name)
{
    const json_t *found = json_object_getn(layout->index, name.data, name.size);
    return found ? (int)json_integer_value(found) : NO_SLOT;
}

static void index_slot(struct layout *layout, int slot)
{
    struct bytes name = layout->slots[slot].name;
    json_object_setn_new_nocheck(layout->index, name.data, name.size, json_integer(slot));
}

static void add_step(struct layout *layout, enum verb verb, struct step step)
{
    struct steps *steps = &layout->steps[verb];
    steps->items = memory_grow(steps->items, &steps->capacity, steps->count + 1, sizeof step);
    steps->items[steps->count++] = step;
}

static void mark_seen(const struct builder *builder, const struct rule *rule)
{
    if (builder->census)
        builder->census->rule_seen[rule - builder->scheme->rules] = true;
}

static int find_cell(const struct shape *shape, struct bytes name)
{
    for (size_t i = 0; i < shape->columns.count; i++) {
        struct bytes own = shape->columns.items[i].name;
        if (shape->caseless ? text_equal_caseless(own, name) : bytes_equal(own, name))
            return (int)i;
    }
    return NO_SLOT;
}

/* The extra slot of that name. A cell that has the name is moved into it. */
static int extra_slot(struct layout *layout, struct bytes name)
{
    int holder = layout_find(layout, name);
    if (holder >= (int)layout->cell_count)
        return holder;
    int extra = (int)layout->slot_count++;
    layout->slots[extra].name = arena_copy(&layout->arena, name);
    index_slot(layout, extra);
    if (holder != NO_SLOT) {
        layout->slots[holder].moved = true;
        add_step(layout, VERB_RENAME, (struct step){NULL, holder, NO_SLOT, extra});
    }
    return extra;
}

static void name_slots(const struct builder *builder)
{
    const struct scheme *scheme = builder->scheme;
    const struct shape *shape = builder->shape;
    struct layout *layout = builder->layout;
    for (size_t i = 0; i < layout->cell_count; i++) {
        const struct column *column = &shape->columns.items[i];
        struct bytes name = shape->caseless ? scheme_spelling(scheme, column->name) : column->name;
        layout->slots[i] = (struct slot){.name = arena_copy(&layout->arena, name), .type = column->type};
    }
    for (size_t i = scheme->start[VERB_RENAME]; i < scheme->start[VERB_RENAME + 1]; i++) {
        const struct rule *rule = &scheme->rules[i];
        int exact = find_cell(shape, rule->name.whole);
        int head = rule->name.depth > 1 ? find_cell(shape, rule->name.parts[0]) : NO_SLOT;
        if (exact != NO_SLOT) {
            mark_seen(builder, rule);
            layout->slots[exact].name = rule->new_name;
            layout->slots[exact].moved = head != NO_SLOT && !layout->declared;
        }
        if (head != NO_SLOT && (exact == NO_SLOT || !layout->declared)) {
            layout->slots[head].type.avro = NULL;
            add_step(layout, VERB_RENAME,
                     (struct step){rule, exact, head, extra_slot(layout, rule->new_name)});
        }
    }
    for (int i = 0; i < (int)layout->cell_count; i++) {
        if (layout->slots[i].moved)
            continue;
        if (layout_find(layout, layout->slots[i].name) == NO_SLOT) {
            index_slot(layout, i);
            continue;
        }
        layout->slots[i].moved = true;
        add_step(layout, VERB_RENAME,
                 (struct step){NULL, i, NO_SLOT, extra_slot(layout, layout->slots[i].name)});
    }
}

static struct step bind(const struct builder *builder, const struct rule *rule)
{
    const struct layout *layout = builder->layout;
    struct step step = {rule, layout_find(layout, rule->name.whole), NO_SLOT, NO_SLOT};
    if (step.exact == NO_SLOT && rule->verb == VERB_HOP && builder->shape->caseless)
        step.exact = find_cell(builder->shape, rule->name.whole);
    if (rule->name.depth > 1 && (step.exact == NO_SLOT || !layout->declared))
        step.head = layout_find(layout, rule->name.parts[0]);
    /* A nested schema may declare a member that no row fills. */
    const char *schema = step.head == NO_SLOT ? NULL : layout->slots[step.head].type.avro;
    if (step.exact != NO_SLOT || (schema && strstr(schema, rule->name.parts[rule->name.depth - 1].data)))
        mark_seen(builder, rule);
    return step;
}

static bool is_whole(const struct builder *builder, enum verb verb, int slot)
{
    struct bytes name = builder->layout->slots[slot].name;
    return !scheme_count(builder->scheme, verb) || scheme_names(builder->scheme, verb, name) ||
           (verb == VERB_SELECT && scheme_names(builder->scheme, VERB_KEY, name));
}

static void add_rule(const struct builder *builder, struct step step)
{
    struct layout *layout = builder->layout;
    enum verb verb = step.rule->verb;
    bool always = verb == VERB_KEY || verb == VERB_WATERMARK || verb == VERB_HOP;
    bool changes_value = verb == VERB_TYPE || verb == VERB_NORMALIZE;
    if (always || step.head != NO_SLOT || (changes_value && step.exact != NO_SLOT))
        add_step(layout, verb, step);
    if (verb == VERB_TYPE && step.exact != NO_SLOT)
        layout->slots[step.exact].type = (struct type){.kind = step.rule->type};
    if (step.head == NO_SLOT)
        return;
    struct slot *head = &layout->slots[step.head];
    if (verb == VERB_KEY) {
        add_step(layout, VERB_IGNORE, step);
        if (!is_whole(builder, VERB_SELECT, step.head))
            add_step(layout, VERB_SELECT, step);
    }
    head->published_in_part |=
        (verb == VERB_SELECT || verb == VERB_KEY) && !is_whole(builder, VERB_SELECT, step.head);
    head->compared_in_part |= verb == VERB_COMPARE && !is_whole(builder, VERB_COMPARE, step.head);
}

static int compare_slots(const void *a, const void *b, void *slots)
{
    return bytes_compare(((struct slot *)slots)[*(const uint32_t *)a].name,
                         ((struct slot *)slots)[*(const uint32_t *)b].name);
}

static bool is_edited(const struct layout *layout, int slot)
{
    static const enum verb verbs[] = {VERB_TYPE, VERB_SELECT, VERB_DROP};
    for (size_t v = 0; v < COUNT_OF(verbs); v++)
        for (size_t i = 0; i < layout->steps[verbs[v]].count; i++)
            if (layout->steps[verbs[v]].items[i].head == slot)
                return true;
    return false;
}

static void publish_slot(const struct builder *builder, int index, uint64_t address)
{
    struct layout *layout = builder->layout;
    struct slot *slot = &layout->slots[index];
    struct bytes name = builder->scheme->as_input ? builder->shape->columns.items[index].name : slot->name;
    if (builder->scheme->as_input && builder->shape->caseless)
        name = scheme_spelling(builder->scheme, name);
    struct buffer label = {0};
    buffer_add_char(&label, ',');
    json_write_text(&label, name);
    buffer_add_char(&label, ':');
    slot->label = arena_copy(&layout->arena, buffer_bytes(&label));
    buffer_free(&label);
    if (!builder->census)
        return;
    struct column column = {name, slot->type, layout->declared};
    if (is_edited(layout, index))
        column.type.avro = NULL;
    slot->counted = census_note(builder->census, &column, address, (size_t)index);
    if (census_is_open(slot->type))
        layout->watched[layout->watched_count++] =
            (struct watch){.slot = (uint32_t)index,
                           .is_timestamp = slot->type.kind == TYPE_TIMESTAMP,
                           .sightings = &slot->counted->sightings};
}

static void choose_slots(const struct builder *builder, uint64_t address)
{
    const struct scheme *scheme = builder->scheme;
    struct layout *layout = builder->layout;
    layout->compared = arena_alloc(&layout->arena, layout->slot_count * sizeof *layout->compared);
    layout->watched = arena_alloc(&layout->arena, layout->slot_count * sizeof *layout->watched);
    for (int i = 0; i < (int)layout->slot_count; i++) {
        struct slot *slot = &layout->slots[i];
        slot->published = !slot->moved && scheme_publishes(scheme, slot->name) &&
                          (slot->published_in_part || is_whole(builder, VERB_SELECT, i));
        slot->compared = slot->published && scheme_compares(scheme, slot->name) &&
                         (slot->compared_in_part || is_whole(builder, VERB_COMPARE, i));
        if (scheme->as_input)
            slot->published = i < (int)layout->cell_count;
        if (slot->published)
            publish_slot(builder, i, address);
        if (slot->compared)
            layout->compared[layout->compared_count++] = (uint32_t)i;
        slot->type.avro = NULL; /* it is the shape's, which may end first */
    }
    qsort_r(layout->compared, layout->compared_count, sizeof *layout->compared, compare_slots, layout->slots);
}

struct layout *layout_new(const struct scheme *scheme, const struct shape *shape, struct census *census,
                          uint64_t address)
{
    struct layout *layout = memory_new(1, sizeof *layout);
    struct builder builder = {scheme, shape, census, layout};
    layout->shape_id = shape->id;
    layout->cell_count = layout->slot_count = shape->columns.count;
    layout->slots =
        memory_new(shape->columns.count * 3 / 2 + scheme_count(scheme, VERB_RENAME), sizeof *layout->slots);
    layout->index = json_object();
    layout->convert = scheme->given->convert;
    layout->convert.point_may_group = shape->point_may_group;
    layout->convert.from_csv = shape->caseless;
    layout->declared = shape->columns.count && shape->columns.items[0].declared;
    if (census && !census->rule_seen)
        census->rule_seen = memory_new(scheme->start[VERB_COUNT], sizeof *census->rule_seen);

    name_slots(&builder);
    for (size_t i = scheme->start[VERB_RENAME + 1]; i < scheme->start[VERB_COUNT]; i++)
        add_rule(&builder, bind(&builder, &scheme->rules[i]));
    choose_slots(&builder, address);

    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        if (verb != VERB_KEY && verb != VERB_WATERMARK && verb != VERB_HOP)
            layout->edits_values |= layout->steps[verb].count > 0;
    layout->padded = shape->padded && !layout->edits_values;
    return layout;
}

void layout_free(struct layout *layout, struct census *census)
{
    if (!layout)
        return;
    if (census && layout->declared) {
        census->declared_rows += layout->rows;
        for (size_t i = 0; i < layout->slot_count; i++)
            if (layout->slots[i].counted)
                layout->slots[i].counted->declared_rows += layout->rows;
    }
    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        free(layout->steps[verb].items);
    json_decref(layout->index);
    arena_free(&layout->arena);
    free(layout->slots);
    free(layout);
}
