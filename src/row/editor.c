#include "row/editor.h"

#include "base/memory.h"
#include "row/encode.h"

void editor_free(struct editor *editor)
{
    json_parser_free(editor->parser);
    masker_free(editor->masker);
    arena_free(&editor->arena);
    buffer_free(&editor->scratch);
}

struct json_parser *editor_parser(struct editor *editor)
{
    if (!editor->parser)
        editor->parser = json_parser_new();
    return editor->parser;
}

static bool is_nested(const struct step *step, const struct value *slots)
{
    return step->head != NO_SLOT && (step->exact == NO_SLOT || slots[step->exact].kind == VALUE_NULL);
}

const struct value *editor_pick_path(struct editor *editor, const struct step *step,
                                     const struct value *slots)
{
    static const struct value null;
    if (!is_nested(step, slots))
        return step->exact == NO_SLOT ? &null : &slots[step->exact];
    const struct value *found = name_get(&step->rule->name, &slots[step->head], &editor->arena);
    if (found && editor->inference)
        editor->inference->rule_seen[step->rule - editor->compiled->rules] = true;
    return found ? found : &null;
}

static void replace(struct editor *editor, const struct step *step, struct value *slots,
                    const struct value *value)
{
    if (is_nested(step, slots))
        name_set(&step->rule->name, &slots[step->head], value, &editor->arena);
    else
        slots[step->exact] = *value;
}

static struct value *copy_slots(struct editor *editor, const struct layout *layout, const struct value *from,
                                size_t count)
{
    struct value *slots = arena_alloc(&editor->arena, layout->slot_count * sizeof *slots);
    if (count)
        memcpy(slots, from, count * sizeof *slots);
    memset(slots + count, 0, (layout->slot_count - count) * sizeof *slots);
    return slots;
}

static bool move(struct editor *editor, const struct layout *layout, const struct step *step,
                 struct value *slots, struct error *err)
{
    struct value value = *editor_pick(editor, step, slots);
    if (is_nested(step, slots) && !editor->compiled->as_input)
        replace(editor, step, slots, NULL);
    if (value.kind == VALUE_NULL)
        return true;
    if (slots[step->to].kind != VALUE_NULL) {
        error_set(err, ERROR_INPUT, "two columns are both named %s", layout->slots[step->to].name.data);
        return error_hint(err, "give one of them another name with --rename");
    }
    slots[step->to] = value;
    return true;
}

/* Whether a rule of this kind reads the value that the step changes. */
static bool is_read_by(const struct layout *layout, const struct step *step, enum rule_kind rule_kind)
{
    const struct steps *readers = &layout->steps[rule_kind];
    for (size_t i = 0; i < readers->count; i++)
        if (name_overlaps(readers->items[i].rule->name.whole, step->rule->name.whole))
            return true;
    return false;
}

/* The values that a step changes one by one: *picked itself, or all that a repeated path leads to. */
static struct value *own_values(struct editor *editor, const struct step *step, const struct value *slots,
                                struct value *picked, size_t *count)
{
    bool is_many = picked->kind == VALUE_ARRAY && step->rule->name.is_repeated && is_nested(step, slots);
    *count = is_many ? picked->size : 1;
    return is_many ? value_own_items(picked, &editor->arena) : picked;
}

static bool convert(struct editor *editor, const struct layout *layout, const struct step *step,
                    struct value *slots, struct error *err)
{
    struct value picked = *editor_pick(editor, step, slots);
    if (picked.kind == VALUE_NULL)
        return true;
    struct convert_options options = layout->convert;
    if (step->rule->date_format)
        options.date_format = step->rule->date_format;
    size_t count;
    struct value *values = own_values(editor, step, slots, &picked, &count);
    for (size_t i = 0; i < count; i++) {
        if (convert_value(&values[i], step->rule->type, &options, editor_parser(editor), &editor->arena, err))
            continue;
        if (rules_have_masks(editor->compiled->given))
            mask_quoted_text(err);
        return error_wrap(err, "column %s", step->rule->name.whole.data);
    }
    replace(editor, step, slots, &picked);
    return true;
}

bool editor_read(struct editor *editor, const struct layout *layout, const struct value *cells, size_t count,
                 struct typed_row *out, struct error *err)
{
    struct value *slots = copy_slots(editor, layout, cells, count);
    const struct steps *moves = &layout->steps[RULE_RENAME], *types = &layout->steps[RULE_TYPE];
    struct error later;
    bool ok = true;
    *out = (struct typed_row){0};
    for (size_t i = 0; i < moves->count; i++)
        if (!move(editor, layout, &moves->items[i], slots, err))
            return false;
    for (size_t i = 0; i < types->count; i++) {
        if (convert(editor, layout, &types->items[i], slots, ok ? err : &later))
            continue;
        ok = false;
        out->key_is_bad |= is_read_by(layout, &types->items[i], RULE_KEY);
        out->filter_is_bad |= is_read_by(layout, &types->items[i], RULE_WHERE);
    }
    out->slots = slots;
    return ok;
}

/* `send` writes each value where the input had it, so a masked one goes back to the place it was moved from.
 */
static void move_masked_back(struct editor *editor, const struct layout *layout, struct value *slots)
{
    const struct steps *moves = &layout->steps[RULE_RENAME];
    for (size_t i = moves->count; i-- > 0;) {
        const struct step *step = &moves->items[i];
        if (!layout->slots[step->to].masked || editor_pick(editor, step, slots)->kind == VALUE_NULL)
            continue;
        bool is_many = is_nested(step, slots) && step->rule->name.is_repeated;
        replace(editor, step, slots,
                is_many && slots[step->to].kind != VALUE_ARRAY ? NULL : &slots[step->to]);
    }
}

const struct value *editor_mask(struct editor *editor, const struct layout *layout, const struct value *slots)
{
    const struct steps *masks = &layout->steps[RULE_MASK];
    if (!masks->count)
        return slots;
    if (!editor->masker)
        editor->masker = masker_new(editor->compiled->given->mask_key);
    struct value *masked = copy_slots(editor, layout, slots, layout->slot_count);
    for (const struct step *step = masks->items; step < masks->items + masks->count; step++) {
        const struct rule *rule = step->rule;
        if (step->exact != NO_SLOT)
            mask_value(editor->masker, rule->mask, &masked[step->exact], &editor->arena);
        else if (mask_path(editor->masker, rule->mask, &rule->name, &masked[step->head], &editor->arena) &&
                 editor->inference)
            editor->inference->rule_seen[rule - editor->compiled->rules] = true;
    }
    if (editor->compiled->as_input)
        move_masked_back(editor, layout, masked);
    return masked;
}

/* Empties the columns that are kept in part and copies those parts back, then takes out what is not wanted.
 */
static struct value *choose(struct editor *editor, const struct layout *layout, const struct value *from,
                            enum rule_kind keep, enum rule_kind remove)
{
    struct value *slots = copy_slots(editor, layout, from, layout->slot_count);
    for (size_t i = 0; i < layout->slot_count; i++)
        if (keep == RULE_SELECT ? layout->slots[i].published_in_part : layout->slots[i].compared_in_part)
            slots[i] = (struct value){0};
    for (size_t i = 0; i < layout->steps[keep].count; i++) {
        const struct step *step = &layout->steps[keep].items[i];
        editor_pick(editor, step, from); /* notes that the member exists */
        if (is_nested(step, from))
            name_copy(&step->rule->name, &from[step->head], &slots[step->head], &editor->arena);
    }
    for (size_t i = 0; i < layout->steps[remove].count; i++) {
        const struct step *step = &layout->steps[remove].items[i];
        editor_pick(editor, step, from);
        if (is_nested(step, from))
            name_set(&step->rule->name, &slots[step->head], NULL, &editor->arena);
    }
    return slots;
}

const struct value *editor_publish(struct editor *editor, const struct layout *layout,
                                   const struct value *slots)
{
    bool key_in_row = editor->compiled->given->key_in_row && layout->steps[RULE_NORMALIZE].count;
    if (!layout->steps[RULE_SELECT].count && !layout->steps[RULE_DROP].count && !key_in_row)
        return slots;
    struct value *published = choose(editor, layout, slots, RULE_SELECT, RULE_DROP);
    for (size_t i = 0; key_in_row && i < layout->steps[RULE_KEY].count; i++) {
        const struct step *step = &layout->steps[RULE_KEY].items[i];
        struct value part = editor_key_part(editor, step, editor_pick(editor, step, published));
        if (part.kind != VALUE_NULL)
            replace(editor, step, published, &part);
    }
    return published;
}

static void normalize(struct editor *editor, const struct step *step, struct value *slots)
{
    struct value picked = *editor_pick(editor, step, slots);
    if (picked.kind == VALUE_NULL)
        return;
    size_t count;
    struct value *values = own_values(editor, step, slots, &picked, &count);
    for (size_t i = 0; i < count; i++)
        normalize_value(step->rule->normalizer, &values[i], &editor->arena, &editor->scratch);
    replace(editor, step, slots, &picked);
}

const struct value *editor_compare(struct editor *editor, const struct layout *layout,
                                   const struct value *slots)
{
    const struct steps *steps = &layout->steps[RULE_NORMALIZE];
    if (!steps->count && !layout->steps[RULE_COMPARE].count && !layout->steps[RULE_IGNORE].count)
        return slots;
    struct value *view = choose(editor, layout, slots, RULE_COMPARE, RULE_IGNORE);
    size_t deepest_sort = 0;
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->rule->normalizer.kind == NORMALIZE_SORT)
            deepest_sort = MAX_OF(deepest_sort, step->rule->name.depth);
        else
            normalize(editor, step, view);
    }
    /* An array is sorted once its items are in their final form. */
    for (size_t depth = deepest_sort; depth > 0; depth--)
        for (const struct step *step = steps->items; step < steps->items + steps->count; step++)
            if (step->rule->normalizer.kind == NORMALIZE_SORT && step->rule->name.depth == depth)
                normalize(editor, step, view);
    return view;
}

struct value editor_key_part(struct editor *editor, const struct step *step, const struct value *value)
{
    const struct compiled_rules *compiled = editor->compiled;
    struct value part = encode_sorted(value, &editor->arena);
    for (size_t i = compiled->start[RULE_NORMALIZE]; i < compiled->start[RULE_NORMALIZE + 1]; i++) {
        if (!bytes_equal(compiled->rules[i].name.whole, step->rule->name.whole))
            continue;
        normalize_value(compiled->rules[i].normalizer, &part, &editor->arena, &editor->scratch);
        if (editor->inference && value->kind != VALUE_NULL)
            editor->inference->rule_seen[i] = true;
    }
    return part;
}
