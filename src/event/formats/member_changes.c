#include "event/formats/member_changes.h"

#include "row/encode.h"
#include "row/name.h"

struct search {
    struct arena *arena;
    struct buffer path, encoded;
    struct member_changes *found;
};

static struct value compared_part(const struct output_options *options, struct bytes column,
                                  const struct value *whole, struct arena *arena)
{
    struct value chosen = {.kind = VALUE_OBJECT};
    bool has_paths = false, has_column = false;
    for (size_t i = 0; i < options->compared.count; i++) {
        struct name name = name_parse(bytes_of(options->compared.items[i]), arena);
        has_column |= bytes_equal(name.whole, column);
        if (name.depth > 1 && text_equal_caseless(name.parts[0], column)) {
            has_paths = true;
            name_copy(&name, whole, &chosen, arena);
        }
    }
    struct value part = has_paths && !has_column ? chosen : *whole;
    for (size_t i = 0; i < options->ignored.count; i++) {
        struct name name = name_parse(bytes_of(options->ignored.items[i]), arena);
        if (name.depth > 1 && text_equal_caseless(name.parts[0], column))
            name_set(&name, &part, NULL, arena);
    }
    return encode_sorted(&part, arena);
}

static bool are_equal(struct search *search, const struct value *a, const struct value *b)
{
    struct buffer *both = &search->encoded;
    both->size = 0;
    encode_value(both, a, search->arena);
    size_t first = both->size;
    encode_value(both, b, search->arena);
    return bytes_equal((struct bytes){both->data, first}, bytes_from(buffer_bytes(both), first));
}

static void compare_objects(struct search *search, const struct value *from, const struct value *to);

static void compare_member(struct search *search, struct bytes name, const struct value *from,
                           const struct value *to)
{
    size_t outer_size = search->path.size;
    buffer_add_string(&search->path, outer_size ? "." : "");
    buffer_add_bytes(&search->path, name);
    if (from && to && from->kind == VALUE_OBJECT && to->kind == VALUE_OBJECT) {
        compare_objects(search, from, to);
    } else if (!from || !to || !are_equal(search, from, to)) {
        size_t at = search->found->count++;
        if (at < MEMBER_CHANGES_KEPT)
            search->found->items[at] =
                (struct member_change){arena_copy(search->arena, buffer_bytes(&search->path)), from, to};
    }
    search->path.size = outer_size;
}

/* Both have their members in order of name. */
static void compare_objects(struct search *search, const struct value *from, const struct value *to)
{
    for (uint32_t i = 0, j = 0; i < from->size || j < to->size;) {
        int order = i == from->size ? 1
                    : j == to->size ? -1
                                    : bytes_compare(from->members[i].name, to->members[j].name);
        struct bytes name = order <= 0 ? from->members[i].name : to->members[j].name;
        const struct value *older = order <= 0 ? &from->members[i++].value : NULL;
        const struct value *newer = order >= 0 ? &to->members[j++].value : NULL;
        compare_member(search, name, older, newer);
    }
}

void member_changes_find(const struct output_options *options, struct bytes column, const struct value *from,
                         const struct value *to, struct arena *arena, struct member_changes *out)
{
    out->count = 0;
    if (!from || !to || from->kind != VALUE_OBJECT || to->kind != VALUE_OBJECT)
        return;
    struct search search = {.arena = arena, .found = out};
    struct value older = compared_part(options, column, from, arena);
    struct value newer = compared_part(options, column, to, arena);
    compare_objects(&search, &older, &newer);
    buffer_free(&search.path);
    buffer_free(&search.encoded);
}
