#include "codec/column_names.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/memory.h"
#include "json/parse.h"

static int compare_names(const void *a, const void *b, void *lowered)
{
    const struct bytes *names = lowered;
    size_t i = *(const size_t *)a, k = *(const size_t *)b;
    int order = bytes_compare(names[i], names[k]);
    return order ? order : (i > k) - (i < k);
}

static const char *find_repeated(const struct columns *columns)
{
    struct bytes *lowered = memory_new(columns->count, sizeof *lowered);
    size_t *order = memory_new(columns->count, sizeof *order);
    struct arena arena = {0};
    struct buffer name = {0};
    for (size_t i = 0; i < columns->count; i++) {
        name.size = 0;
        text_add_lower(&name, columns->items[i].name);
        lowered[i] = arena_copy(&arena, buffer_bytes(&name));
        order[i] = i;
    }
    qsort_r(order, columns->count, sizeof *order, compare_names, lowered);
    const char *repeated = NULL;
    for (size_t i = 1; i < columns->count && !repeated; i++)
        if (bytes_equal(lowered[order[i - 1]], lowered[order[i]]))
            repeated = columns->items[order[i]].name.data;
    buffer_free(&name);
    arena_free(&arena);
    free(order);
    free(lowered);
    return repeated;
}

void column_names_add(struct columns *columns, struct bytes name, enum type_kind kind)
{
    name = text_trim(name);
    char *made_up = name.size ? NULL : memory_format("column_%zu", columns->count + 1);
    columns_add(columns, &(struct column){made_up ? bytes_of(made_up) : name, {.kind = kind}, true});
    free(made_up);
}

bool column_names_check_header(const struct columns *columns, struct error *err)
{
    const char *repeated = find_repeated(columns);
    if (!repeated)
        return true;
    error_put(err, ERROR_INPUT, "the header has the name \"%s\" twice", repeated);
    return error_hint(err, "rename one, or name the columns yourself with --columns and --skip-lines 1");
}

bool column_names_take(const char *option, const struct strings *names, enum type_kind kind,
                       struct columns *out, struct error *err)
{
    if (names->count > LIMIT_COLUMNS)
        return error_set(err, ERROR_USAGE, "%s is over the limit of 16,384 columns", option);
    for (size_t i = 0; i < names->count; i++) {
        if (!json_valid_utf8(bytes_of(names->items[i])))
            return error_set(err, ERROR_USAGE, "%s: name %zu is not UTF-8", option, i + 1);
        column_names_add(out, bytes_of(names->items[i]), kind);
    }
    const char *repeated = find_repeated(out);
    return !repeated || error_set(err, ERROR_USAGE, "%s: the name \"%s\" is repeated", option, repeated);
}
