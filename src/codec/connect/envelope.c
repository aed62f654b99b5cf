/* Every record repeats its schema, which is most of its bytes. So a record that starts with the
 * very text of a known schema has only its payload parsed. */
#include "codec/connect/envelope.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/connect/payload.h"
#include "codec/connect/schema.h"
#include "json/write.h"

enum { KNOWN_SCHEMAS = 8 };

struct known {
    struct buffer prefix; /* {"schema":...,"payload": with no white space */
    struct schema *schema;
};

struct connect {
    struct known known[KNOWN_SCHEMAS];
    size_t compiled;
    struct buffer text;
    struct connect_scratch scratch;
};

struct connect *connect_new(void)
{
    struct connect *connect = memory_new(1, sizeof *connect);
    connect->scratch.parser = json_parser_new();
    /* A schema takes two levels for each of the payload's. */
    json_parser_allow_wrapping(connect->scratch.parser, LIMIT_NESTING + 2 * EVENT_WRAPPING + 4);
    return connect;
}

void connect_free(struct connect *connect)
{
    if (!connect)
        return;
    for (size_t i = 0; i < KNOWN_SCHEMAS; i++) {
        buffer_free(&connect->known[i].prefix);
        schema_free(connect->known[i].schema);
    }
    buffer_free(&connect->text);
    json_parser_free(connect->scratch.parser);
    arena_free(&connect->scratch.arena);
    buffer_free(&connect->scratch.decoded);
    free(connect);
}

static inline bool take_token(struct bytes *rest, struct bytes token)
{
    while (rest->size && (unsigned char)rest->data[0] <= ' ')
        *rest = bytes_from(*rest, 1);
    if (rest->size < token.size || memcmp(rest->data, token.data, token.size) != 0)
        return false;
    *rest = bytes_from(*rest, token.size);
    return true;
}

bool connect_may_be_envelope(struct bytes text)
{
    if (!take_token(&text, BYTES("{")))
        return false;
    if (take_token(&text, BYTES("\"schema\"")))
        return take_token(&text, BYTES(":")) &&
               (take_token(&text, BYTES("{")) || take_token(&text, BYTES("n")));
    return take_token(&text, BYTES("\"payload\""));
}

/* The schema whose prefix `text` starts with, or NULL. */
static const struct known *find_by_prefix(const struct connect *connect, struct bytes text)
{
    for (size_t age = 1; age <= MIN_OF(connect->compiled, (size_t)KNOWN_SCHEMAS); age++) {
        const struct known *known = &connect->known[(connect->compiled - age) % KNOWN_SCHEMAS];
        if (known->prefix.size <= text.size && memcmp(text.data, known->prefix.data, known->prefix.size) == 0)
            return known;
    }
    return NULL;
}

static bool open_with_known_schema(struct connect *connect, struct bytes text, const struct schema **schema,
                                   struct value *payload)
{
    text = text_trim(text);
    const struct known *known = find_by_prefix(connect, text);
    if (!known || text.data[text.size - 1] != '}')
        return false;
    struct error unread;
    struct bytes inner = {text.data + known->prefix.size, text.size - known->prefix.size - 1};
    *schema = known->schema;
    return json_parse(connect->scratch.parser, inner, &connect->scratch.arena, payload, &unread);
}

static bool find_schema(struct connect *connect, const struct value *value, const struct schema **schema,
                        struct error *err)
{
    buffer_set(&connect->text, BYTES("{\"schema\":"));
    json_write(&connect->text, value);
    buffer_add_string(&connect->text, ",\"payload\":");
    const struct known *known = find_by_prefix(connect, buffer_bytes(&connect->text));
    if (known) {
        *schema = known->schema;
        return true;
    }
    struct schema *compiled;
    if (!connect_compile(value, &compiled, err))
        return false;
    struct known *slot = &connect->known[connect->compiled++ % KNOWN_SCHEMAS];
    schema_free(slot->schema);
    buffer_set(&slot->prefix, buffer_bytes(&connect->text));
    *schema = slot->schema = compiled;
    return true;
}

static enum connect_result open_envelope(struct connect *connect, struct bytes *text,
                                         const struct schema **schema, struct value *payload,
                                         struct error *err)
{
    arena_reset(&connect->scratch.arena);
    if (open_with_known_schema(connect, *text, schema, payload))
        return CONNECT_READ;

    struct value document;
    struct error unread;
    *schema = NULL;
    if (!json_parse(connect->scratch.parser, *text, &connect->scratch.arena, &document, &unread))
        return CONNECT_PLAIN;
    const struct value *declared = value_member(&document, BYTES("schema"));
    const struct value *body = value_member(&document, BYTES("payload"));
    if (!declared || !body || document.size != 2)
        return CONNECT_PLAIN;
    if (declared->kind == VALUE_NULL) {
        connect->text.size = 0;
        json_write(&connect->text, body);
        *text = buffer_bytes(&connect->text);
    }
    if (!connect_is_schema(declared))
        return CONNECT_PLAIN;
    *payload = *body;
    return find_schema(connect, declared, schema, err) ? CONNECT_READ : CONNECT_BAD;
}

enum connect_result connect_read_row(struct connect *connect, struct bytes *text, struct row *row,
                                     struct error *err)
{
    const struct schema *schema;
    struct value payload;
    *row = (struct row){0};
    enum connect_result result = open_envelope(connect, text, &schema, &payload, err);
    if (result == CONNECT_READ && !connect_convert_row(schema, &connect->scratch, &payload, row, err))
        return CONNECT_BAD;
    return result;
}

enum connect_result connect_read_value(struct connect *connect, struct bytes *text, struct value *out,
                                       const struct schema **schema, struct error *err)
{
    enum connect_result result = open_envelope(connect, text, schema, out, err);
    if (result == CONNECT_READ && !connect_convert(*schema, &connect->scratch, out, err))
        return CONNECT_BAD;
    return result;
}
