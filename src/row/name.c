#include "row/name.h"

static bool is_escape(struct bytes text, size_t at)
{
    return text.data[at] == '\\' && at + 1 < text.size && strchr(".,=\\", text.data[at + 1]);
}

struct name name_parse(struct bytes text, struct arena *arena)
{
    char *whole = arena_alloc(arena, text.size + 1);
    struct bytes *parts = arena_alloc(arena, (text.size + 1) * sizeof *parts);
    size_t size = 0, last = 0;
    parts[0] = (struct bytes){whole, 0};
    for (size_t i = 0; i < text.size; i++) {
        bool escaped = is_escape(text, i);
        i += escaped;
        whole[size++] = text.data[i];
        if (text.data[i] == '.' && !escaped)
            parts[++last] = (struct bytes){whole + size, 0};
        else
            parts[last].size++;
    }
    whole[size] = '\0';
    return (struct name){{whole, size}, parts, last + 1};
}

void name_split_list(struct bytes text, struct strings *out)
{
    for (size_t i = 0, start = 0; i <= text.size; i++) {
        if (i < text.size && text.data[i] != ',') {
            i += is_escape(text, i);
            continue;
        }
        struct bytes item = text_trim((struct bytes){text.data + start, i - start});
        if (item.size)
            strings_add(out, item);
        start = i + 1;
    }
}

bool name_split_pair(struct bytes text, struct bytes *name, struct bytes *argument)
{
    *name = text;
    *argument = (struct bytes){0};
    for (size_t i = 0; i < text.size; i += 1U + is_escape(text, i)) {
        if (text.data[i] == '=') {
            *name = text_trim((struct bytes){text.data, i});
            *argument = text_trim(bytes_from(text, i + 1));
        }
    }
    return argument->size > 0;
}

void name_unescape_all(const struct strings *names, struct strings *out)
{
    struct arena arena = {0};
    for (size_t i = 0; i < names->count; i++)
        strings_add(out, name_parse(bytes_of(names->items[i]), &arena).whole);
    arena_free(&arena);
}

const struct value *name_get(const struct name *name, const struct value *column)
{
    for (size_t i = 1; i < name->depth; i++)
        column = value_member(column, name->parts[i]);
    return column;
}

/* Makes *object a private copy that has the member, and returns the member. */
static struct member *own_member(struct value *object, struct bytes name, struct arena *arena)
{
    uint32_t count = object->kind == VALUE_OBJECT ? object->size : 0, at = count;
    struct member *members = arena_alloc(arena, (count + 1) * sizeof *members);
    members[count] = (struct member){.name = name};
    for (uint32_t i = 0; i < count; i++) {
        members[i] = object->members[i];
        if (bytes_equal(members[i].name, name))
            at = i;
    }
    *object = (struct value){.members = members, .size = count + (at == count), .kind = VALUE_OBJECT};
    return &members[at];
}

static void put(const struct name *name, struct value *object, const struct value *value, struct arena *arena)
{
    for (size_t i = 1; i + 1 < name->depth; i++)
        object = &own_member(object, name->parts[i], arena)->value;
    struct member *member = own_member(object, name->parts[name->depth - 1], arena);
    if (value)
        member->value = *value;
    else
        memmove(member, member + 1, (size_t)(object->members + --object->size - member) * sizeof *member);
}

void name_set(const struct name *name, struct value *column, const struct value *value, struct arena *arena)
{
    if (name_get(name, column))
        put(name, column, value, arena);
}

void name_graft(const struct name *name, const struct value *from, struct value *to, struct arena *arena)
{
    const struct value *value = name_get(name, from);
    if (value && value->kind != VALUE_NULL)
        put(name, to, value, arena);
}
