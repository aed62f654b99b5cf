#include "json/required.h"

void required_note(struct required *required, const char *name)
{
    if (!required->missing)
        required->missing = name;
}

static json_t *member_of(struct required *required, const json_t *object, const char *name, json_type type)
{
    json_t *member = json_object_get(object, name);
    if (member && json_typeof(member) == type)
        return member;
    required_note(required, name);
    return NULL;
}

int64_t required_int64(struct required *required, const json_t *object, const char *name)
{
    return json_integer_value(member_of(required, object, name, JSON_INTEGER));
}

uint64_t required_count(struct required *required, const json_t *object, const char *name)
{
    int64_t count = required_int64(required, object, name);
    if (count >= 0)
        return (uint64_t)count;
    required_note(required, name);
    return 0;
}

uint64_t required_hex64(struct required *required, const json_t *object, const char *name)
{
    const char *hex = required_string(required, object, name);
    if (strlen(hex) != 16 || strspn(hex, "0123456789abcdef") != 16)
        required_note(required, name);
    return json_doc_get_hex64(object, name);
}

const char *required_string(struct required *required, const json_t *object, const char *name)
{
    const json_t *member = member_of(required, object, name, JSON_STRING);
    return member ? json_string_value(member) : "";
}

json_t *required_object(struct required *required, const json_t *object, const char *name)
{
    return member_of(required, object, name, JSON_OBJECT);
}

int required_choice(struct required *required, const json_t *object, const char *name,
                    const char *const *choices)
{
    int index = text_find(choices, bytes_of(required_string(required, object, name)));
    if (index >= 0)
        return index;
    required_note(required, name);
    return 0;
}

bool required_check(const struct required *required, enum error_kind kind, struct error *err)
{
    return !required->missing ||
           error_set(err, kind, "its member \"%s\" is missing or invalid", required->missing);
}
