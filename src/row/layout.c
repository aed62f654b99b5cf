#include "row/layout.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/flatten.h"
#include "row/mask_header.h"
#include "json/write.h"

struct builder {
    const struct compiled_rules *compiled;
    const struct shape *shape;
    struct schema_inference *inference;
    struct layout *layout;
    struct mask_header sent; /* what `send` has masked already */
};

int layout_find(const struct layout *layout, struct bytes name)
{
    const size_t *found = hash_map_find(&layout->index, name);
    return found ? (int)*found : NO_SLOT;
}

static void index_slot(struct layout *layout, int slot)
{
    *hash_map_add(&layout->index, layout->slots[slot].name, 0) = (size_t)slot;
}

static void add_step(struct layout *layout, enum rule_kind rule_kind, struct step step)
{
    struct steps *steps = &layout->steps[rule_kind];
    steps->items = memory_grow(steps->items, &steps->capacity, steps->count + 1, sizeof step);
    steps->items[steps->count++] = step;
}

static void mark_seen(const struct builder *builder, const struct rule *rule)
{
    if (builder->inference)
        builder->inference->rule_seen[rule - builder->compiled->rules] = true;
}

int layout_find_cell(const struct shape *shape, struct bytes name)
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
        add_step(layout, RULE_RENAME, (struct step){NULL, holder, NO_SLOT, extra});
    }
    return extra;
}

static void name_slots(const struct builder *builder)
{
    const struct compiled_rules *compiled = builder->compiled;
    const struct shape *shape = builder->shape;
    struct layout *layout = builder->layout;
    for (size_t i = 0; i < layout->cell_count; i++) {
        const struct column *column = &shape->columns.items[i];
        struct bytes name = shape->caseless ? compiled_rules_spelling(compiled, column->name) : column->name;
        layout->slots[i] = (struct slot){.name = arena_copy(&layout->arena, name), .type = column->type};
    }
    for (size_t i = compiled->start[RULE_RENAME]; i < compiled->start[RULE_RENAME + 1]; i++) {
        const struct rule *rule = &compiled->rules[i];
        int exact = layout_find_cell(shape, rule->name.whole);
        int head = rule->name.depth > 1 ? layout_find_cell(shape, rule->name.parts[0]) : NO_SLOT;
        if (exact != NO_SLOT) {
            mark_seen(builder, rule);
            layout->slots[exact].name = rule->new_name;
            layout->slots[exact].moved = head != NO_SLOT && !layout->declared;
        }
        if (head != NO_SLOT && (exact == NO_SLOT || !layout->declared)) {
            layout->slots[head].type.avro = NULL;
            add_step(layout, RULE_RENAME,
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
        add_step(layout, RULE_RENAME,
                 (struct step){NULL, i, NO_SLOT, extra_slot(layout, layout->slots[i].name)});
    }
}

static int find_in_any_case(const struct layout *layout, struct bytes name)
{
    int exact = layout_find(layout, name);
    for (int i = 0; exact == NO_SLOT && i < (int)layout->slot_count; i++)
        if (!layout->slots[i].moved && text_equal_caseless(layout->slots[i].name, name))
            return i;
    return exact;
}

/* A nested schema may declare a member that no row fills. */
static bool declares_member(const struct layout *layout, int head, const struct name *name)
{
    const char *schema = head == NO_SLOT ? NULL : layout->slots[head].type.avro;
    if (!schema)
        return false;
    char *quoted = memory_format("\"%s\"", name->parts[name->depth - 1].data);
    bool declares = strstr(schema, quoted);
    free(quoted);
    return declares;
}

static struct step bind(const struct builder *builder, const struct rule *rule)
{
    const struct layout *layout = builder->layout;
    int (*find)(const struct layout *, struct bytes) =
        rule_takes_any_case(rule->rule_kind) ? find_in_any_case : layout_find;
    struct step step = {rule, find(layout, rule->name.whole), NO_SLOT, NO_SLOT};
    if (step.exact == NO_SLOT && rule->rule_kind == RULE_HOP && builder->shape->caseless)
        step.exact = layout_find_cell(builder->shape, rule->name.whole);
    if (rule->name.depth > 1 && (step.exact == NO_SLOT || !layout->declared))
        step.head = find(layout, rule->name.parts[0]);
    if (step.exact != NO_SLOT || declares_member(layout, step.head, &rule->name))
        mark_seen(builder, rule);
    return step;
}

static bool is_whole(const struct builder *builder, enum rule_kind rule_kind, int slot)
{
    struct bytes name = builder->layout->slots[slot].name;
    return !compiled_rules_count(builder->compiled, rule_kind) ||
           compiled_rules_names(builder->compiled, rule_kind, name) ||
           (rule_kind == RULE_SELECT && compiled_rules_names(builder->compiled, RULE_KEY, name));
}

static bool only_reads(enum rule_kind rule_kind)
{
    return rule_kind == RULE_KEY || rule_kind == RULE_SCOPE || rule_kind == RULE_WINDOW ||
           rule_kind == RULE_WATERMARK || rule_kind == RULE_HOP || rule_kind == RULE_WHERE ||
           rule_kind == RULE_DUPLICATES;
}

static void add_rule(const struct builder *builder, struct step step)
{
    struct layout *layout = builder->layout;
    enum rule_kind rule_kind = step.rule->rule_kind;
    bool changes_value = rule_kind == RULE_TYPE || rule_kind == RULE_NORMALIZE;
    if (only_reads(rule_kind) || step.head != NO_SLOT || (changes_value && step.exact != NO_SLOT))
        add_step(layout, rule_kind, step);
    if (rule_kind == RULE_TYPE && step.exact != NO_SLOT)
        layout->slots[step.exact].type = (struct type){.kind = step.rule->type};
    if (step.head == NO_SLOT)
        return;
    struct slot *head = &layout->slots[step.head];
    if (rule_kind == RULE_KEY) {
        add_step(layout, RULE_IGNORE, step);
        if (!is_whole(builder, RULE_SELECT, step.head))
            add_step(layout, RULE_SELECT, step);
    }
    head->published_in_part |=
        (rule_kind == RULE_SELECT || rule_kind == RULE_KEY) && !is_whole(builder, RULE_SELECT, step.head);
    head->compared_in_part |= rule_kind == RULE_COMPARE && !is_whole(builder, RULE_COMPARE, step.head);
}

static void refuse(struct layout *layout, const struct error *err)
{
    if (!layout->refusal)
        layout->refusal = memcpy(arena_alloc(&layout->arena, sizeof *err), err, sizeof *err);
}

/* Notes that a header or schema lacks the column of a --mask or --where. */
static void mark_missed(const struct builder *builder, const struct rule *rule)
{
    if (!builder->layout->declared || flatten_may_make(builder->compiled, rule->name.whole))
        return;
    if (builder->inference)
        builder->inference->rule_missed[rule - builder->compiled->rules] = true;
}

/* A mask takes every column of its name, in any letter case, so that no spelling goes out in the clear. */
static void add_mask(const struct builder *builder, const struct rule *rule)
{
    struct layout *layout = builder->layout;
    const struct masked_column *sent = mask_header_find(&builder->sent, rule->name.whole);
    bool is_done = sent && (sent->method == rule->mask || sent->name.size < rule->name.whole.size),
         is_found = sent;
    if (sent)
        mark_seen(builder, rule);
    for (int i = 0; i < (int)layout->slot_count; i++) {
        struct slot *slot = &layout->slots[i];
        bool is_exact = text_equal_caseless(slot->name, rule->name.whole);
        if (slot->moved || !(is_exact || text_equal_caseless(slot->name, rule->name.parts[0])))
            continue;
        if (is_exact || declares_member(layout, i, &rule->name))
            mark_seen(builder, rule);
        if (is_exact && rule->mask != MASK_NULL)
            slot->type = (struct type){.kind = TYPE_TEXT};
        is_found = slot->masked = true;
        if (!is_done)
            add_step(layout, RULE_MASK,
                     (struct step){rule, is_exact ? i : NO_SLOT, is_exact ? NO_SLOT : i, NO_SLOT});
    }
    if (!is_found)
        mark_missed(builder, rule);
}

static void add_rules(struct builder *builder)
{
    const struct compiled_rules *compiled = builder->compiled;
    struct error err;
    if (builder->shape->masked.size &&
        !mask_header_read(builder->shape->masked, compiled, &builder->sent, &err))
        refuse(builder->layout, &err);
    for (size_t i = compiled->start[RULE_RENAME + 1]; i < compiled->start[RULE_COUNT]; i++) {
        const struct rule *rule = &compiled->rules[i];
        if (rule->rule_kind == RULE_MASK) {
            add_mask(builder, rule);
            continue;
        }
        struct step step = bind(builder, rule);
        if (rule->rule_kind == RULE_WHERE && step.exact == NO_SLOT && step.head == NO_SLOT)
            mark_missed(builder, rule);
        /* What `send` has masked no longer reads as its type. */
        if (rule->rule_kind == RULE_TYPE && mask_header_find(&builder->sent, rule->name.whole))
            mark_seen(builder, rule);
        else
            add_rule(builder, step);
    }
    mask_header_free(&builder->sent);
}

static int compare_slots(const void *a, const void *b, void *slots)
{
    return bytes_compare(((struct slot *)slots)[*(const uint32_t *)a].name,
                         ((struct slot *)slots)[*(const uint32_t *)b].name);
}

static bool is_edited(const struct layout *layout, int slot)
{
    static const enum rule_kind kinds[] = {RULE_TYPE, RULE_MASK, RULE_SELECT, RULE_DROP};
    for (size_t v = 0; v < COUNT_OF(kinds); v++)
        for (size_t i = 0; i < layout->steps[kinds[v]].count; i++)
            if (layout->steps[kinds[v]].items[i].head == slot)
                return true;
    return false;
}

static void publish_slot(const struct builder *builder, int index, uint64_t address)
{
    struct layout *layout = builder->layout;
    struct slot *slot = &layout->slots[index];
    struct bytes name = builder->compiled->as_input ? builder->shape->columns.items[index].name : slot->name;
    if (builder->compiled->as_input && builder->shape->caseless)
        name = compiled_rules_spelling(builder->compiled, name);
    struct buffer label = {0};
    buffer_add_char(&label, ',');
    json_write_text(&label, name);
    buffer_add_char(&label, ':');
    slot->label = arena_copy(&layout->arena, buffer_bytes(&label));
    buffer_free(&label);
    if (!builder->inference)
        return;
    /* A schema does not declare the columns that --flatten makes. */
    bool is_flattened = index < (int)layout->cell_count && !builder->shape->columns.items[index].declared &&
                        flatten_may_make(builder->compiled, builder->shape->columns.items[index].name);
    struct column column = {name, slot->type, layout->declared && !is_flattened};
    if (is_edited(layout, index))
        column.type.avro = NULL;
    slot->inferred = inference_note(builder->inference, &column, address, (size_t)index);
    if (inference_is_open(slot->type))
        layout->probes[layout->probe_count++] =
            (struct type_probe){.slot = (uint32_t)index,
                                .is_timestamp = slot->type.kind == TYPE_TIMESTAMP,
                                .value_stats = &slot->inferred->value_stats};
}

static void choose_slots(const struct builder *builder, uint64_t address)
{
    const struct compiled_rules *compiled = builder->compiled;
    struct layout *layout = builder->layout;
    layout->compared = arena_alloc(&layout->arena, layout->slot_count * sizeof *layout->compared);
    layout->probes = arena_alloc(&layout->arena, layout->slot_count * sizeof *layout->probes);
    for (int i = 0; i < (int)layout->slot_count; i++) {
        struct slot *slot = &layout->slots[i];
        slot->published = !slot->moved && compiled_rules_publishes(compiled, slot->name) &&
                          (slot->published_in_part || is_whole(builder, RULE_SELECT, i));
        slot->compared = slot->published && compiled_rules_compares(compiled, slot->name) &&
                         (slot->compared_in_part || is_whole(builder, RULE_COMPARE, i));
        if (compiled->as_input)
            slot->published = i < (int)layout->cell_count;
        if (slot->published)
            publish_slot(builder, i, address);
        if (slot->compared)
            layout->compared[layout->compared_count++] = (uint32_t)i;
        slot->type.avro = NULL; /* borrowed from the shape, which may be freed before the layout */
    }
    qsort_r(layout->compared, layout->compared_count, sizeof *layout->compared, compare_slots, layout->slots);
}

struct layout *layout_new(const struct compiled_rules *compiled, const struct shape *shape,
                          struct schema_inference *inference, uint64_t address)
{
    struct layout *layout = memory_new(1, sizeof *layout);
    struct builder builder = {.compiled = compiled, .shape = shape, .inference = inference, .layout = layout};
    layout->shape_id = shape->id;
    layout->cell_count = layout->slot_count = shape->columns.count;
    layout->slots = memory_new(shape->columns.count * 3 / 2 + compiled_rules_count(compiled, RULE_RENAME),
                               sizeof *layout->slots);
    layout->convert = compiled->given->convert;
    layout->convert.point_may_group = shape->point_may_group;
    layout->convert.from_csv = shape->caseless;
    layout->declared = shape->columns.count && shape->columns.items[0].declared;
    if (inference)
        inference_track_rules(inference, compiled->start[RULE_COUNT]);

    name_slots(&builder);
    add_rules(&builder);
    choose_slots(&builder, address);

    for (enum rule_kind rule_kind = 0; rule_kind < RULE_COUNT; rule_kind++)
        if (!only_reads(rule_kind))
            layout->edits_values |= layout->steps[rule_kind].count > 0;
    layout->padded = shape->padded && !layout->edits_values;
    return layout;
}

void layout_free(struct layout *layout, struct schema_inference *inference)
{
    if (!layout)
        return;
    if (inference && layout->declared) {
        inference->declared_rows += layout->rows;
        for (size_t i = 0; i < layout->slot_count; i++)
            if (layout->slots[i].inferred)
                layout->slots[i].inferred->declared_rows += layout->rows;
    }
    for (enum rule_kind rule_kind = 0; rule_kind < RULE_COUNT; rule_kind++)
        free(layout->steps[rule_kind].items);
    hash_map_free(&layout->index);
    arena_free(&layout->arena);
    free(layout->slots);
    free(layout);
}
