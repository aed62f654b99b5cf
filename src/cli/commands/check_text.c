#include "cli/commands/check_text.h"

#include "base/memory.h"

static void add_joined(struct buffer *out, const json_t *list, const char *before, const char *between)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        buffer_add_string(out, i ? between : before);
        text_add_printable(out, bytes_of(json_string_value(json_array_get(list, i))));
    }
}

static int widest_name(const json_t *list)
{
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        width = MAX_OF(width, strlen(json_doc_get_string(json_array_get(list, i), "name")));
    return (int)width;
}

static void add_name(struct buffer *out, const json_t *item, int width)
{
    const char *name = json_doc_get_string(item, "name");
    buffer_add_string(out, "  ");
    text_add_printable(out, bytes_of(name));
    buffer_format(out, "%*s  ", width - (int)strlen(name), "");
}

static void describe_topic(const json_t *topic, struct buffer *out)
{
    const json_t *exists = json_object_get(topic, "exists"),
                 *partitions = json_object_get(topic, "partitions");
    buffer_add_string(out, json_doc_get_string(topic, "use"));
    if (json_is_true(exists))
        buffer_add_string(out, ", exists");
    else if (json_is_false(exists))
        buffer_add_string(out, json_is_true(json_object_get(topic, "created_by_run")) ? ", run will create it"
                                                                                      : ", missing");
    if (json_is_integer(partitions))
        buffer_format(out, "; partitions: %lld", json_integer_value(partitions));
    else if (json_is_string(partitions))
        buffer_format(out, "; partitions: %s", json_string_value(partitions));
    add_joined(out, json_object_get(topic, "configs"), "; ", " ");
}

void check_describe(const json_t *result, struct buffer *out)
{
    const json_t *topics = json_object_get(result, "topics"), *acls = json_object_get(result, "acls");
    const json_t *item;
    size_t i;
    json_array_foreach(json_object_get(result, "streams"), i, item)
    {
        buffer_format(out, "Settings of stream %s", json_doc_get_string(item, "stream"));
        add_joined(out, json_object_get(item, "settings"), "\n  ", "\n  ");
        buffer_add_string(out, "\n\n");
    }
    buffer_add_string(out, "Topics\n");
    json_array_foreach(topics, i, item)
    {
        add_name(out, item, widest_name(topics));
        describe_topic(item, out);
        buffer_add_char(out, '\n');
    }
    add_joined(out, json_object_get(result, "groups"), "\nGroups\n  ", "\n  ");
    buffer_add_string(out, "\n\nACLs\n");
    json_array_foreach(acls, i, item)
    {
        add_name(out, item, widest_name(acls));
        buffer_format(out, "%-8s  %-16s", json_doc_get_string(item, "pattern"),
                      json_doc_get_string(item, "resource"));
        add_joined(out, json_object_get(item, "operations"), "  ", ", ");
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}
