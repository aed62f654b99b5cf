#include "codec/record/framing.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/datum.h"
#include "codec/connect/envelope.h"
#include "codec/protobuf/file.h"
#include "codec/protobuf/message.h"
#include "codec/registry/client.h"

/* The ids met last, which spare each row the registry's lock. */
enum { RECENT_IDS = 16 };

struct recent {
    char id[REGISTRY_GUID_BYTES];
    size_t id_size;
    struct registry_schema schema;
};

struct framed {
    struct framed_options options;
    struct recent recent[RECENT_IDS];
    struct json_parser *parser;
    struct connect *connect;
    struct arena arena;
};

struct framed *framed_new(const struct framed_options *options)
{
    struct framed *framed = memory_new(1, sizeof *framed);
    framed->options = *options;
    framed->parser = json_parser_new();
    json_parser_allow_wrapping(framed->parser, EVENT_WRAPPING);
    framed->connect = connect_new();
    return framed;
}

void framed_free(struct framed *framed)
{
    if (!framed)
        return;
    json_parser_free(framed->parser);
    connect_free(framed->connect);
    arena_free(&framed->arena);
    free(framed);
}

static bool find_schema(struct framed *framed, struct bytes id, struct registry_schema *schema,
                        struct error *err)
{
    struct recent *recent = &framed->recent[(unsigned char)id.data[id.size - 1] % RECENT_IDS];
    if (bytes_equal(id, (struct bytes){recent->id, recent->id_size})) {
        *schema = recent->schema;
        return true;
    }
    if (!framed->options.registry) {
        error_put(err, ERROR_USAGE, "the record has a schema id, and there is no registry to ask");
        return error_hint(err, "pass --registry URL; for bare Avro, --input-schema FILE; "
                               "if the topic should hold only JSON, --input-format json");
    }
    if (!registry_find(framed->options.registry, id, framed->options.side, schema, err))
        return false;
    memcpy(recent->id, id.data, id.size);
    recent->id_size = id.size;
    recent->schema = *schema;
    return true;
}

/* *framing starts with an id, and for Protobuf goes on with message indexes. Takes both off. */
static bool take_framing(struct framed *framed, struct bytes *framing, const struct schema **schema,
                         struct error *err)
{
    struct registry_schema found;
    struct bytes id = {framing->data, registry_id_size(*framing)};
    *framing = bytes_from(*framing, id.size);
    if (!find_schema(framed, id, &found, err))
        return false;
    *schema = found.avro;
    return !found.protobuf || proto_file_select(found.protobuf, framing, schema, err);
}

/* Bare Avro can start with any byte, so only a whole parse tells JSON from it. */
static bool is_json_object(struct framed *framed, struct bytes data)
{
    struct value value;
    struct error unread;
    if (data.size < 2 || data.data[0] != '{')
        return false;
    arena_reset(&framed->arena);
    return json_parse(framed->parser, data, &framed->arena, &value, &unread);
}

bool framed_unwrap(struct framed *framed, struct bytes *data, struct bytes schema_id,
                   const struct schema **schema, struct error *err)
{
    enum input_format format = framed->options.format;
    *schema = NULL;
    if (format != INPUT_AUTO && format != INPUT_AVRO)
        return true;
    if (schema_id.size && (framed->options.registry || !framed->options.bare)) {
        bool has_id = registry_id_size(schema_id);
        if (has_id && !take_framing(framed, &schema_id, schema, err))
            return false;
        return (has_id && !schema_id.size) ||
               error_set(err, ERROR_INPUT, "the schema id in the record's header is malformed");
    }
    if (framed->options.bare) {
        if (format == INPUT_AVRO || !is_json_object(framed, *data))
            *schema = framed->options.bare;
        return true;
    }
    if (registry_id_size(*data))
        return take_framing(framed, data, schema, err);
    if (format == INPUT_AUTO)
        return true;
    error_put(err, ERROR_INPUT, "the record has no schema id");
    return error_hint(err, "for bare Avro, pass --input-schema FILE");
}

bool framed_decode(struct framed *framed, struct bytes data, struct bytes schema_id, struct value *out,
                   const struct schema **schema, struct error *err)
{
    if (!framed_unwrap(framed, &data, schema_id, schema, err))
        return false;
    arena_reset(&framed->arena);
    if (*schema && (*schema)->protobuf)
        return proto_decode(*schema, data, &framed->arena, out, err);
    if (*schema)
        return datum_decode(*schema, data, framed->parser, &framed->arena, out, err);
    if (connect_may_be_envelope(data)) {
        enum connect_result result = connect_read_value(framed->connect, &data, out, schema, err);
        if (result != CONNECT_PLAIN)
            return result == CONNECT_READ;
    }
    return json_parse(framed->parser, data, &framed->arena, out, err);
}
