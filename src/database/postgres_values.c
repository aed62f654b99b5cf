#include "database/postgres_values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/logical.h"
#include "row/type_limits.h"

enum { MODIFIER_OFFSET = 4, MICROSECOND_DIGITS = 6, YEAR_ROOM_BYTES = 24, MOST_DIMENSIONS = 6 };

enum { SMALLINT_OID = 21, VARCHAR_OID = 1043 };

/* The ids of built-in types never change. */
static const struct {
    uint32_t oid;
    enum type_kind kind;
} built_in[] = {
    {16, TYPE_BOOLEAN},     {17, TYPE_BYTES},    {20, TYPE_INT64},  {21, TYPE_INT32},
    {23, TYPE_INT32},       {26, TYPE_INT64},    {114, TYPE_JSON},  {700, TYPE_FLOAT},
    {701, TYPE_DOUBLE},     {1082, TYPE_DATE},   {1083, TYPE_TIME}, {1114, TYPE_LOCAL_TIMESTAMP},
    {1184, TYPE_TIMESTAMP}, {1700, TYPE_NUMBER}, {2950, TYPE_UUID}, {3802, TYPE_JSON},
};

struct type postgres_base_type(uint32_t oid, int32_t modifier)
{
    struct type type = {.kind = TYPE_TEXT};
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (built_in[i].oid == oid)
            type.kind = built_in[i].kind;
    if (type.kind >= TYPE_TIME && type.kind <= TYPE_LOCAL_TIMESTAMP)
        type.scale = MICROSECOND_DIGITS;
    if (oid == SMALLINT_OID)
        type.precision = SMALLINT_DIGITS;
    if (oid == VARCHAR_OID && modifier > MODIFIER_OFFSET)
        type.precision = modifier - MODIFIER_OFFSET;
    if (type.kind != TYPE_NUMBER)
        return type;
    if (modifier < MODIFIER_OFFSET)
        return TYPE_OF_ANY_SCALE;
    /* The scale is 11 bits with a sign. Avro allows it to be neither negative nor above the precision. */
    int32_t precision = (modifier - MODIFIER_OFFSET) >> 16;
    int32_t scale = (((modifier - MODIFIER_OFFSET) & 0x7FF) ^ 0x400) - 0x400;
    return (struct type){.kind = TYPE_DECIMAL,
                         .precision = scale < 0 ? precision - scale : MAX_OF(precision, scale),
                         .scale = MAX_OF(scale, 0)};
}

static void add_item_schema(struct buffer *out, struct type item)
{
    static const char *const primitives[TYPE_JSON + 1] = {
        [TYPE_TEXT] = "string", [TYPE_BOOLEAN] = "boolean", [TYPE_INT32] = "int",   [TYPE_INT64] = "long",
        [TYPE_FLOAT] = "float", [TYPE_DOUBLE] = "double",   [TYPE_BYTES] = "bytes",
    };
    enum wire wire = WIRE_NULL;
    const char *logical =
        logical_standard_name(item.kind == TYPE_NUMBER ? (struct type){.kind = TYPE_NUMBER} : item, &wire);
    if (item.kind == TYPE_DECIMAL)
        buffer_format(out, "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                      item.precision, item.scale);
    else if (!primitives[item.kind])
        buffer_format(out, "{\"type\":\"%s\",\"logicalType\":\"%s\"}", wire_names[wire], logical);
    else
        buffer_format(out, "\"%s\"", primitives[item.kind]);
}

void postgres_add_array_schema(struct buffer *out, struct type item, int dimensions)
{
    buffer_add_string(out, "{\"type\":\"array\",\"items\":[\"null\",");
    add_item_schema(out, item);
    if (dimensions > 1) {
        buffer_add_char(out, ',');
        postgres_add_array_schema(out, item, MIN_OF(dimensions, MOST_DIMENSIONS) - 1);
    }
    buffer_add_string(out, "]}");
}

static bool take_suffix(struct bytes *text, struct bytes suffix)
{
    bool has_it = text->size >= suffix.size &&
                  memcmp(text->data + text->size - suffix.size, suffix.data, suffix.size) == 0;
    text->size -= has_it ? suffix.size : 0;
    return has_it;
}

/* From "0044-03-15 12:00:00.25+00 BC", or a part of that. ISO 8601 has a year 0, and signs long years. */
static struct bytes read_moment(enum type_kind kind, struct bytes text, struct arena *arena)
{
    if (text.size < sizeof "0001-01-01" - 1 || text.data[text.size - 1] == 'y') /* infinity */
        return text;
    bool is_bc = take_suffix(&text, BYTES(" BC")), is_usual = !is_bc && text.data[4] == '-';
    if (is_usual && kind == TYPE_DATE)
        return text;
    bool is_utc = take_suffix(&text, BYTES("+00"));
    char *start = arena_alloc(arena, text.size + YEAR_ROOM_BYTES), *to = start;
    if (!is_usual) {
        int64_t year = 0;
        for (; text.size && text.data[0] != '-'; text = bytes_from(text, 1))
            year = year % INT32_MAX * 10 + (text.data[0] - '0');
        year = is_bc ? 1 - year : year;
        to += snprintf(to, YEAR_ROOM_BYTES, year ? "%+05" PRId64 : "%04" PRId64, year);
    }
    char *space = memchr(memcpy(to, text.data, text.size), ' ', text.size);
    if (space)
        *space = 'T';
    to += text.size;
    if (is_utc)
        *to++ = 'Z';
    return (struct bytes){start, (size_t)(to - start)};
}

/* With an exponent, PostgreSQL's digits are not always the shortest: it writes 1e23 with sixteen. */
static void read_real(enum type_kind kind, struct bytes text, struct arena *arena, struct value *out)
{
    if (!memchr(text.data, 'e', text.size)) {
        number_from_json(text, arena, out);
        return;
    }
    const char *digits = arena_copy(arena, text).data;
    *out = kind == TYPE_FLOAT ? number_from_float(strtof(digits, NULL), arena)
                              : number_from_double(strtod(digits, NULL), arena);
}

static void read_bytes(struct bytes text, struct arena *arena, struct value *out)
{
    static const struct schema_node bytes = {.type.kind = TYPE_BYTES};
    struct buffer data = {.data = arena_alloc(arena, text.size), .capacity = text.size};
    struct error unused;
    if (text.size >= 2 && text.data[0] == '\\' && text_from_hex(&data, bytes_from(text, 2)))
        logical_from_bytes(&bytes, buffer_bytes(&data), arena, out, &unused);
}

static void read_scalar(enum type_kind kind, struct bytes text, int depth, struct json_parser *parser,
                        struct arena *arena, struct value *out)
{
    static const struct schema_node json = {.type.kind = TYPE_JSON};
    *out = value_of(VALUE_TEXT, text);
    switch (kind) {
    case TYPE_BOOLEAN:
        *out = (struct value){.kind = text.size && text.data[0] == 't' ? VALUE_TRUE : VALUE_FALSE};
        break;
    case TYPE_INT32:
    case TYPE_INT64:
        out->kind = VALUE_NUMBER;
        break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        read_real(kind, text, arena, out);
        break;
    case TYPE_DECIMAL:
    case TYPE_NUMBER:
        number_from_json(text, arena, out);
        break;
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_LOCAL_TIMESTAMP:
        *out = value_of(VALUE_TEXT, read_moment(kind, text, arena));
        break;
    case TYPE_BYTES:
        read_bytes(text, arena, out);
        break;
    case TYPE_JSON:
        logical_from_text(&json, depth, parser, arena, out);
        break;
    default:
        break;
    }
}

struct array_reader {
    struct postgres_type type;
    struct bytes rest;
    char *unquoted; /* room for all the items that are left */
    struct json_parser *parser;
    struct arena *arena;
};

static bool take_char(struct bytes *rest, char c)
{
    bool is_there = rest->size && rest->data[0] == c;
    *rest = bytes_from(*rest, is_there);
    return is_there;
}

static bool read_item(struct array_reader *reader, int depth, struct value *out)
{
    struct bytes *rest = &reader->rest, text = {reader->unquoted, 0};
    bool is_quoted = take_char(rest, '"');
    while (rest->size && (is_quoted ? rest->data[0] != '"'
                                    : rest->data[0] != '}' && rest->data[0] != reader->type.delimiter)) {
        if (rest->size > 1)
            take_char(rest, '\\');
        reader->unquoted[text.size++] = rest->data[0];
        *rest = bytes_from(*rest, 1);
    }
    reader->unquoted += text.size;
    if (!is_quoted && bytes_equal(text, BYTES("NULL")))
        *out = (struct value){0};
    else
        read_scalar(reader->type.kind, text, depth, reader->parser, reader->arena, out);
    return !is_quoted || take_char(rest, '"');
}

/* Reads {1,NULL,"a b"} or {{1,2},{3,4}}, from after its first brace. */
static bool read_array(struct array_reader *reader, int depth, struct value *out)
{
    struct value *items = NULL;
    uint32_t count = 0, capacity = 0;
    while (!take_char(&reader->rest, '}')) {
        if (depth > 1 + MOST_DIMENSIONS || (count && !take_char(&reader->rest, reader->type.delimiter)))
            return false;
        if (count == capacity) {
            capacity = 2 * capacity + 4;
            struct value *more = arena_alloc(reader->arena, capacity * sizeof *items);
            items = count ? memcpy(more, items, count * sizeof *items) : more;
        }
        struct value *item = &items[count++];
        if (!(take_char(&reader->rest, '{') ? read_array(reader, depth + 1, item)
                                            : read_item(reader, depth, item)))
            return false;
    }
    *out = (struct value){.items = items, .size = count, .kind = VALUE_ARRAY};
    return true;
}

void postgres_read_value(struct postgres_type type, struct bytes text, struct json_parser *parser,
                         struct arena *arena, struct value *out)
{
    if (!type.delimiter) {
        read_scalar(type.kind, text, 1, parser, arena, out);
        return;
    }
    /* Bounds, as in [0:1]={7,8}, are left out, as to_json() leaves them out. */
    const char *brace = memchr(text.data, '{', text.size);
    struct array_reader reader = {type, bytes_from(text, brace ? (size_t)(brace + 1 - text.data) : text.size),
                                  arena_alloc(arena, text.size), parser, arena};
    if (!read_array(&reader, 2, out))
        *out = value_of(VALUE_TEXT, text);
}
