#include "row/editor.h"

#include "row/encode.h"

void editor_free(struct editor *editor)
{
    json_parser_free(editor->parser);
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
    const struct value *found = name_get(&step->rule->name, &slots[step->head]);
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

static bool feeds_key(const struct layout *layout, const struct step *step)
{
    const struct steps *key = &layout->steps[RULE_KEY];
    for (const struct step *part = key->items; part < key->items + key->count; part++)
        if (bytes_equal(part->rule->name.whole, step->rule->name.whole) ||
            (part->head != NO_SLOT && part->head == step->exact))
            return true;
    return false;
}

bool editor_read(struct editor *editor, const struct layout *layout, const struct value *cells, size_t count,
                 const struct value **out, struct error *err)
{
    struct value *slots = copy_slots(editor, layout, cells, count);
    const struct steps *moves = &layout->steps[RULE_RENAME], *types = &layout->steps[RULE_TYPE];
    struct error later;
    bool ok = true;
    *out = NULL;
    for (size_t i = 0; i < moves->count; i++)
        if (!move(editor, layout, &moves->items[i], slots, err))
            return false;
    for (size_t i = 0; i < types->count; i++) {
        const struct step *step = &types->items[i];
        struct value value = *editor_pick(editor, step, slots);
        if (value.kind == VALUE_NULL)
            continue;
        struct convert_options options = layout->convert;
        if (step->rule->date_format)
            options.date_format = step->rule->date_format;
        if (convert_value(&value, step->rule->type, &options, editor_parser(editor), &editor->arena,
                          ok ? err : &later)) {
            replace(editor, step, slots, &value);
            continue;
        }
        ok = ok && error_wrap(err, "column %s", step->rule->name.whole.data);
        if (feeds_key(layout, step))
            return false;
    }
    *out = slots;
    return ok;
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
        if (editor_pick(editor, step, from)->kind != VALUE_NULL && is_nested(step, from))
            name_graft(&step->rule->name, &from[step->head], &slots[step->head], &editor->arena);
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

const struct value *editor_compare(struct editor *editor, const struct layout *layout,
                                   const struct value *slots)
{
    const struct steps *steps = &layout->steps[RULE_NORMALIZE];
    if (!steps->count && !layout->steps[RULE_COMPARE].count && !layout->steps[RULE_IGNORE].count)
        return slots;
    struct value *view = choose(editor, layout, slots, RULE_COMPARE, RULE_IGNORE);
    for (size_t i = 0; i < steps->count; i++) {
        struct value value = *editor_pick(editor, &steps->items[i], view);
        normalize_value(steps->items[i].rule->normalizer, &value, &editor->arena, &editor->scratch);
        replace(editor, &steps->items[i], view, &value);
    }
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
