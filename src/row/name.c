#include "row/name.h"

static bool is_escape(struct bytes text, size_t at)
{
    return text.data[at] == '\\' && at + 1 < text.size && strchr(".,=[\\", text.data[at + 1]);
}

/* Whether `[]` stands here and ends its part, unlike in a column named `a[]b`. */
static bool is_each_item(struct bytes text, size_t at)
{
    size_t end = at;
    while (end + 1 < text.size && text.data[end] == '[' && text.data[end + 1] == ']')
        end += 2;
    return at && end > at && (end == text.size || text.data[end] == '.');
}

struct name name_parse(struct bytes text, struct arena *arena)
{
    char *whole = arena_alloc(arena, text.size + 1);
    struct name name = {.parts = arena_alloc(arena, (text.size + 1) * sizeof *name.parts),
                        .is_each_item = memset(arena_alloc(arena, text.size + 1), 0, text.size + 1)};
    size_t size = 0, last = 0;
    name.parts[0] = (struct bytes){whole, 0};
    for (size_t i = 0; i < text.size; i++) {
        bool escaped = is_escape(text, i);
        if (is_each_item(text, i)) {
            name.parts[++last] = (struct bytes){whole + size, 0};
            name.is_each_item[last] = name.is_repeated = true;
        }
        i += escaped;
        whole[size++] = text.data[i];
        if (text.data[i] == '.' && !escaped)
            name.parts[++last] = (struct bytes){whole + size, 0};
        else
            name.parts[last].size++;
    }
    whole[size] = '\0';
    name.whole = (struct bytes){whole, size};
    name.depth = last + 1;
    return name;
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

bool name_contains(struct bytes outer, struct bytes inner)
{
    return inner.size >= outer.size && text_equal_caseless(outer, (struct bytes){inner.data, outer.size}) &&
           (inner.size == outer.size || inner.data[outer.size] == '.' || is_each_item(inner, outer.size));
}

struct value *value_own_items(struct value *array, struct arena *arena)
{
    struct value *items = arena_alloc(arena, array->size * sizeof *items);
    for (uint32_t i = 0; i < array->size; i++)
        items[i] = array->items[i];
    array->items = items;
    return items;
}

/* The copy has room for one more member. */
struct member *value_own_members(struct value *object, struct arena *arena)
{
    struct member *members = arena_alloc(arena, (object->size + 1) * sizeof *members);
    for (uint32_t i = 0; i < object->size; i++)
        members[i] = object->members[i];
    object->members = members;
    return members;
}

/* Counts the values that the parts from `at` on lead to, and copies them to `out` unless it is NULL. */
static uint32_t find_all(const struct name *name, size_t at, const struct value *value, struct value *out)
{
    for (; value && at < name->depth && !name->is_each_item[at]; at++)
        value = value_member(value, name->parts[at]);
    if (!value)
        return 0;
    if (at == name->depth) {
        if (out)
            *out = *value;
        return 1;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; value->kind == VALUE_ARRAY && i < value->size; i++)
        count += find_all(name, at + 1, &value->items[i], out ? out + count : NULL);
    return count;
}

const struct value *name_get(const struct name *name, const struct value *column, struct arena *arena)
{
    if (!name->is_repeated) {
        for (size_t i = 1; i < name->depth; i++)
            column = value_member(column, name->parts[i]);
        return column;
    }
    uint32_t count = find_all(name, 1, column, NULL);
    if (!count)
        return NULL;
    struct value *array = arena_alloc(arena, (count + 1) * sizeof *array);
    find_all(name, 1, column, array + 1);
    *array = (struct value){.items = array + 1, .size = count, .kind = VALUE_ARRAY};
    return array;
}

/* Makes *object a private copy that has the member, and returns the member. */
static struct member *own_member(struct value *object, struct bytes name, struct arena *arena)
{
    if (object->kind != VALUE_OBJECT)
        *object = (struct value){.kind = VALUE_OBJECT};
    struct member *members = value_own_members(object, arena);
    for (uint32_t i = 0; i < object->size; i++)
        if (bytes_equal(members[i].name, name))
            return &members[i];
    members[object->size] = (struct member){.name = name};
    return &members[object->size++];
}

/* Takes each replacement from *next, or removes the values if that is NULL. */
static void set_all(const struct name *name, size_t at, struct value *value, const struct value **next,
                    struct arena *arena)
{
    bool removes = !*next && at + 1 == name->depth;
    if (at == name->depth) {
        *value = *next ? *(*next)++ : (struct value){0};
    } else if (name->is_each_item[at] && value->kind == VALUE_ARRAY) {
        value->size = removes ? 0 : value->size;
        struct value *items = value_own_items(value, arena);
        for (uint32_t i = 0; i < value->size; i++)
            set_all(name, at + 1, &items[i], next, arena);
    } else if (!name->is_each_item[at] && value_member(value, name->parts[at])) {
        struct member *member = own_member(value, name->parts[at], arena);
        if (removes)
            memmove(member, member + 1, (size_t)(value->members + --value->size - member) * sizeof *member);
        else
            set_all(name, at + 1, &member->value, next, arena);
    }
}

void name_set(const struct name *name, struct value *column, const struct value *value, struct arena *arena)
{
    const struct value *next = value && name->is_repeated ? value->items : value;
    set_all(name, 1, column, &next, arena);
}

/* Whether the parts from `at` on lead to a value that is not null, or to an array that `[]` goes into. */
static bool leads_somewhere(const struct name *name, size_t at, const struct value *value)
{
    for (; value && at < name->depth && !name->is_each_item[at]; at++)
        value = value_member(value, name->parts[at]);
    return value && (at == name->depth ? value->kind != VALUE_NULL : value->kind == VALUE_ARRAY);
}

static void copy_all(const struct name *name, size_t at, const struct value *from, struct value *to,
                     struct arena *arena)
{
    if (!leads_somewhere(name, at, from))
        return;
    if (at == name->depth) {
        *to = *from;
    } else if (!name->is_each_item[at]) {
        copy_all(name, at + 1, value_member(from, name->parts[at]),
                 &own_member(to, name->parts[at], arena)->value, arena);
    } else {
        /* Items keep their places, even those of which nothing is copied. */
        bool is_new = to->kind != VALUE_ARRAY;
        *to = is_new ? *from : *to;
        struct value *items = value_own_items(to, arena);
        for (uint32_t i = 0; i < from->size; i++) {
            if (is_new)
                items[i] = (struct value){.kind = items[i].kind == VALUE_OBJECT ? VALUE_OBJECT : VALUE_NULL};
            copy_all(name, at + 1, &from->items[i], &items[i], arena);
        }
    }
}

void name_copy(const struct name *name, const struct value *from, struct value *to, struct arena *arena)
{
    copy_all(name, 1, from, to, arena);
}
