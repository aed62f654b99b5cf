#include "codec/xml/row.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/lines.h"
#include "json/write.h"

#define SCHEMA_INSTANCE "http://www.w3.org/2001/XMLSchema-instance"

enum { MOST_SCHEMA_PREFIXES = 16 };

struct xml_field {
    struct member member;
    const char *attribute; /* its name with any prefix; NULL for a child element */
    size_t position;
};

static bool is_schema_prefix(const struct xml_row *row, struct bytes prefix)
{
    for (size_t i = 0; i < row->schema_prefixes.count; i++)
        if (bytes_equal(prefix, bytes_of(row->schema_prefixes.items[i])))
            return true;
    return false;
}

void xml_row_note_namespaces(struct xml_row *row, const char **attributes)
{
    for (; *attributes; attributes += 2) {
        if (strncmp(*attributes, "xmlns:", 6) != 0 || strcmp(attributes[1], SCHEMA_INSTANCE) != 0)
            continue;
        struct bytes prefix = bytes_of(xml_local_name(*attributes));
        if (!is_schema_prefix(row, prefix) && row->schema_prefixes.count < MOST_SCHEMA_PREFIXES)
            strings_add(&row->schema_prefixes, prefix);
    }
}

static bool count_bytes(struct xml_row *row, size_t size, struct error *err)
{
    row->size_bytes += size;
    return row->size_bytes <= LIMIT_ROW_BYTES || lines_refuse_long_row(err) ||
           error_hint(err, "check that --rows-at names the repeated element, and not the one around it");
}

static struct value text_value(struct xml_row *row, struct bytes text)
{
    if (text.size ? input_spells_null(row->options, text) : !row->options->quoted_empty_is_text)
        return (struct value){0};
    return value_of(VALUE_TEXT, arena_copy(&row->arena, text));
}

static struct xml_field *add_field(struct xml_row *row, const char *name, struct value value)
{
    row->fields = memory_grow(row->fields, &row->field_capacity, row->field_count + 1, sizeof *row->fields);
    struct xml_field *field = &row->fields[row->field_count];
    *field = (struct xml_field){{arena_copy(&row->arena, bytes_of(xml_local_name(name))), value},
                                .position = row->field_count++};
    return field;
}

bool xml_row_start(struct xml_row *row, const char **attributes, struct error *err)
{
    struct xml_level *level = &row->levels[row->depth++];
    *level = (struct xml_level){row->field_count, row->text.size, false, false};
    for (; *attributes; attributes += 2) {
        const char *name = *attributes, *local = xml_local_name(name);
        struct bytes prefix = {name, local > name ? (size_t)(local - name - 1) : 0};
        if (strcmp(name, "xmlns") == 0 || bytes_equal(prefix, BYTES("xmlns")) ||
            strcmp(name, "xml:space") == 0)
            continue;
        if (is_schema_prefix(row, prefix)) {
            level->is_nil |= strcmp(local, "nil") == 0 && xml_is_true(attributes[1]);
            if (strcmp(local, "type") != 0)
                continue;
            level->has_schema_type = true;
        }
        if (!count_bytes(row, sizeof(struct xml_field) + strlen(name) + strlen(attributes[1]), err))
            return false;
        add_field(row, name, text_value(row, bytes_of(attributes[1])))->attribute =
            arena_copy(&row->arena, bytes_of(name)).data;
    }
    return true;
}

bool xml_row_text(struct xml_row *row, struct bytes text, struct error *err)
{
    buffer_add_bytes(&row->text, text);
    return count_bytes(row, text.size, err);
}

static int compare_positions(const void *a, const void *b)
{
    size_t i = ((const struct xml_field *)a)->position, k = ((const struct xml_field *)b)->position;
    return (i > k) - (i < k);
}

static int compare_names(const void *a, const void *b)
{
    int order =
        bytes_compare(((const struct xml_field *)a)->member.name, ((const struct xml_field *)b)->member.name);
    return order ? order : compare_positions(a, b);
}

static struct bytes marked_name(struct xml_row *row, const char *attribute)
{
    size_t size = strlen(attribute);
    char *name = arena_alloc(&row->arena, size + 2);
    name[0] = '@';
    memcpy(name + 1, attribute, size + 1);
    return (struct bytes){name, size + 1};
}

/* Of fields with one name, each attribute is renamed, and several children become one array. Writes the
 * result at `to`, which is not past `same`, and returns its end. */
static struct xml_field *merge_fields(struct xml_row *row, struct xml_field *same, size_t count,
                                      struct xml_field *to)
{
    for (bool is_shared = count > 1; is_shared && count && same->attribute; count--, same++) {
        same->member.name = marked_name(row, same->attribute);
        *to++ = *same;
    }
    if (count > 1) {
        struct value *items = arena_alloc(&row->arena, count * sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = same[i].member.value;
        same->member.value = (struct value){.items = items, .size = (uint32_t)count, .kind = VALUE_ARRAY};
    }
    if (count)
        *to++ = *same;
    return to;
}

static struct value object_of(struct xml_row *row, struct xml_field *fields, size_t count)
{
    qsort(fields, count, sizeof *fields, compare_names);
    struct xml_field *end = fields;
    for (size_t at = 0, next; at < count; at = next) {
        for (next = at + 1; next < count && bytes_equal(fields[at].member.name, fields[next].member.name);)
            next++;
        end = merge_fields(row, fields + at, next - at, end);
    }
    count = (size_t)(end - fields);
    qsort(fields, count, sizeof *fields, compare_positions);
    struct member *members = arena_alloc(&row->arena, count * sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = fields[i].member;
    return (struct value){.members = members, .size = (uint32_t)count, .kind = VALUE_OBJECT};
}

static struct value value_of_level(struct xml_row *row, const struct xml_level *level)
{
    struct bytes text = {buffer_string(&row->text) + level->text_at, row->text.size - level->text_at};
    size_t count = row->field_count - level->first_field;
    bool has_children = count && !row->fields[row->field_count - 1].attribute;
    /* Such white space is indentation. */
    if (has_children || (!text_trim(text).size && memchr(text.data, '\n', text.size)))
        text = text_trim(text);
    /* SOAP marks every plain value with its xsi:type. */
    if (row->depth && count == level->has_schema_type)
        return level->is_nil ? (struct value){0} : text_value(row, text);
    if (text.size)
        add_field(row, "#text", text_value(row, text));
    count = row->field_count - level->first_field;
    return count ? object_of(row, row->fields + level->first_field, count)
                 : (struct value){.kind = VALUE_OBJECT};
}

bool xml_row_end(struct xml_row *row, const char *name, struct buffer *out, struct error *err)
{
    const struct xml_level *level = &row->levels[--row->depth];
    struct value value = value_of_level(row, level);
    row->field_count = level->first_field;
    row->text.size = level->text_at;
    if (row->depth) {
        add_field(row, name, value);
        return count_bytes(row, sizeof(struct xml_field) + strlen(name), err);
    }
    size_t start = out->size;
    json_write(out, &value);
    buffer_add_char(out, '\n');
    arena_reset(&row->arena);
    row->size_bytes = 0;
    return out->size - start <= LIMIT_ROW_BYTES || lines_refuse_long_row(err);
}

void xml_row_free(struct xml_row *row)
{
    free(row->fields);
    buffer_free(&row->text);
    strings_free(&row->schema_prefixes);
    arena_free(&row->arena);
}
