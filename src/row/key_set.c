#include "row/key_set.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/parse.h"
#include "json/write.h"

void key_set_free(struct key_set *set)
{
    strings_free(&set->keys);
    json_parser_free(set->parser);
    arena_free(&set->arena);
    buffer_free(&set->scratch);
}

static int compare_members(const void *left, const void *right)
{
    return bytes_compare(((const struct member *)left)->name, ((const struct member *)right)->name);
}

/* Borrowed until the set is next used. */
static char *normalize(struct key_set *set, const struct value *key)
{
    struct member *members = arena_alloc(&set->arena, key->size * sizeof *members);
    for (uint32_t i = 0; i < key->size; i++) {
        struct value *value = &members[i].value;
        members[i] = key->members[i];
        if (value->kind == VALUE_NUMBER)
            value->kind = VALUE_TEXT;
    }
    qsort(members, key->size, sizeof *members, compare_members);
    set->scratch.size = 0;
    json_write(&set->scratch, &(struct value){.members = members, .size = key->size, .kind = VALUE_OBJECT});
    return buffer_string(&set->scratch);
}

static bool parse(struct key_set *set, struct bytes json, struct value *out, struct error *err)
{
    set->parser = set->parser ? set->parser : json_parser_new();
    arena_reset(&set->arena);
    bool is_json = json_parse(set->parser, arena_copy(&set->arena, json), &set->arena, out, err);
    if (is_json && out->kind == VALUE_OBJECT && out->size)
        return true;
    if (is_json)
        error_put(err, ERROR_USAGE, "this is no key object");
    err->kind = ERROR_USAGE;
    return error_hint(err, "write a key as events have it, such as {\"id\":42}");
}

static bool check_names(const struct value *key, const struct strings *names, struct error *err)
{
    bool fits = key->size == names->count;
    for (size_t i = 0; fits && i < names->count; i++)
        fits = value_member(key, bytes_of(names->items[i])) != NULL;
    if (fits)
        return true;
    struct buffer list = {0};
    for (size_t i = 0; i < names->count; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", names->items[i]);
    error_put(err, ERROR_USAGE, "a key of this stream has exactly these members: %s", buffer_string(&list));
    buffer_free(&list);
    return false;
}

static bool add(struct key_set *set, struct bytes json, const struct strings *names, struct error *err)
{
    struct value key;
    if (!parse(set, json, &key, err) || (names && !check_names(&key, names, err)))
        return false;
    strings_add(&set->keys, bytes_of(normalize(set, &key)));
    return true;
}

bool key_set_add(struct key_set *set, struct bytes json, struct error *err)
{
    bool ok = add(set, json, NULL, err);
    strings_sort_unique(&set->keys);
    return ok;
}

bool key_set_read(struct key_set *set, struct bytes lines, const struct strings *names, struct error *err)
{
    const struct bytes byte_order_mark = BYTES("\xEF\xBB\xBF");
    if (text_starts_with(lines, byte_order_mark))
        lines = bytes_from(lines, byte_order_mark.size);
    for (size_t number = 1; lines.size; number++) {
        const char *end = memchr(lines.data, '\n', lines.size);
        struct bytes line = {0};
        bytes_take(&lines, end ? (size_t)(end - lines.data) + 1 : lines.size, &line);
        if (text_trim(line).size && !add(set, line, names, err))
            return error_wrap(err, "line %zu", number);
    }
    strings_sort_unique(&set->keys);
    return true;
}

void key_set_write(const struct key_set *set, struct buffer *out)
{
    for (size_t i = 0; i < set->keys.count; i++)
        buffer_format(out, "%s\n", set->keys.items[i]);
}

static int compare_key(const void *text, const void *item)
{
    return strcmp(text, *(char *const *)item);
}

static bool find(struct key_set *set, const struct value *key)
{
    return key->kind == VALUE_OBJECT && key->size && set->keys.count &&
           bsearch(normalize(set, key), set->keys.items, set->keys.count, sizeof *set->keys.items,
                   compare_key);
}

bool key_set_has(struct key_set *set, const struct value *key)
{
    arena_reset(&set->arena);
    return find(set, key);
}

bool key_set_has_json(struct key_set *set, struct bytes key)
{
    struct value value;
    struct error ignored;
    return parse(set, key, &value, &ignored) && find(set, &value);
}
