#include "row/delta.h"

#include "row/encode.h"
#include "json/write.h"

static bool same_value(struct editor *editor, const struct value *a, const struct value *b)
{
    if (a->kind != b->kind || a->kind < VALUE_NUMBER)
        return a->kind == b->kind;
    if (a->kind < VALUE_ARRAY)
        return bytes_equal(value_bytes(a), value_bytes(b));
    struct buffer *both = &editor->scratch;
    both->size = 0;
    encode_value(both, a, &editor->arena);
    size_t first = both->size;
    encode_value(both, b, &editor->arena);
    return bytes_equal((struct bytes){both->data, first}, bytes_from(buffer_bytes(both), first));
}

static void add_change(struct buffer *out, struct bytes name, const struct value *from,
                       const struct value *to)
{
    if (out->data[out->size - 1] != '{')
        buffer_add_char(out, ',');
    json_write_text(out, name);
    buffer_add_string(out, ":{\"from\":");
    json_write(out, from);
    buffer_add_string(out, ",\"to\":");
    json_write(out, to);
    buffer_add_char(out, '}');
}

bool delta_write(struct editor *editor, const struct layout *layout, struct bytes before,
                 const struct value *published, const struct value *compared, struct buffer *out,
                 struct error *err)
{
    struct value old;
    if (!json_parse(editor_parser(editor), before, &editor->arena, &old, err))
        return error_wrap(err, "the stored row");
    uint32_t count = old.kind == VALUE_OBJECT ? old.size : 0;
    struct value *slots = arena_alloc(&editor->arena, layout->slot_count * sizeof *slots);
    int *slot_of = arena_alloc(&editor->arena, count * sizeof *slot_of);
    memset(slots, 0, layout->slot_count * sizeof *slots);
    for (uint32_t i = 0; i < count; i++) {
        struct bytes name = old.members[i].name;
        bool in_place =
            i < layout->slot_count && !layout->slots[i].moved && bytes_equal(layout->slots[i].name, name);
        slot_of[i] = in_place ? (int)i : layout_find(layout, name);
        if (slot_of[i] != NO_SLOT)
            slots[slot_of[i]] = old.members[i].value;
    }
    const struct value *view = editor_compare(editor, layout, slots);

    /* The old row's columns in its order, then the new ones by name: a layout's own order may depend on other
     * rows. */
    buffer_add_char(out, '{');
    for (uint32_t i = 0; i < count; i++) {
        const struct member *member = &old.members[i];
        int slot = slot_of[i];
        if (member->value.kind == VALUE_NULL)
            continue;
        if (slot == NO_SLOT && compiled_rules_compares(editor->compiled, member->name))
            add_change(out, member->name, &member->value, &(struct value){0});
        else if (slot != NO_SLOT && layout->slots[slot].compared &&
                 !same_value(editor, &view[slot], &compared[slot]))
            add_change(out, member->name, &member->value, &published[slot]);
    }
    for (size_t i = 0; i < layout->compared_count; i++) {
        uint32_t slot = layout->compared[i];
        if (slots[slot].kind == VALUE_NULL && compared[slot].kind != VALUE_NULL)
            add_change(out, layout->slots[slot].name, &slots[slot], &published[slot]);
    }
    buffer_add_char(out, '}');
    return true;
}
