#include "json/doc.h"

#include <inttypes.h>
#include <stdlib.h>

bool json_doc_parse(struct bytes text, enum error_kind kind, json_t **out, struct error *err)
{
    json_error_t fault;
    *out = json_loadb(text.data ? text.data : "", text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    return *out || error_set(err, kind, "invalid JSON at line %d: %s", fault.line, fault.text);
}

static int append(const char *data, size_t size, void *out)
{
    buffer_add(out, data, size);
    return 0;
}

void json_doc_write(struct buffer *out, json_t *json)
{
    json_dump_callback(json, append, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(json);
}

json_t *json_doc_string(const char *text)
{
    json_t *json = text ? json_string(text) : json_null();
    if (!json) {
        struct buffer safe = {0};
        text_add_printable(&safe, bytes_of(text));
        json = json_string(buffer_string(&safe));
        buffer_free(&safe);
    }
    return json;
}

json_t *json_doc_strings(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_doc_string(list->items[i]));
    return array;
}

json_t *json_doc_hex64(uint64_t number)
{
    return json_sprintf("%016" PRIx64, number);
}

const char *json_doc_get_string(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

int64_t json_doc_get_int64(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

uint64_t json_doc_get_hex64(const json_t *object, const char *name)
{
    const char *hex = json_doc_get_string(object, name);
    return hex ? strtoull(hex, NULL, 16) : 0;
}

void json_doc_get_strings(const json_t *object, const char *name, struct strings *out)
{
    const json_t *array = json_object_get(object, name);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings_add(out, bytes_of(json_string_value(json_array_get(array, i))));
}
