#include "event/formats/format.h"

#include "json/write.h"

bool renderer_parse(struct renderer *renderer, struct bytes json, struct value *out, struct error *err)
{
    *out = (struct value){0};
    if (!json.size)
        return true;

    return json_parse(renderer->parser, json, &renderer->arena, out, err);
}

struct value *renderer_cells(struct renderer *renderer, const struct column_map *map)
{
    size_t size = map->columns.count * sizeof(struct value);
    return memset(arena_alloc(&renderer->arena, size), 0, size);
}

void add_json_hex(struct buffer *out, struct bytes data)
{
    if (!data.size) {
        add_literal(out, "null");
        return;
    }
    buffer_add_char(out, '"');
    text_add_hex(out, data);
    buffer_add_char(out, '"');
}

void add_json_name(struct buffer *out, const char *name)
{
    json_t *valid = json_doc_string(name ? name : "");
    json_write_text(out, bytes_of(json_string_value(valid)));
    json_decref(valid);
}
