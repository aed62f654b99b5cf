#include "codec/protobuf/scalar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/avro/logical.h"

enum { UINT64_TEXT_BYTES = 24 };

static int compare_number(const void *number, const void *item)
{
    int32_t a = *(const int32_t *)number, b = ((const struct proto_number *)item)->number;
    return (a > b) - (a < b);
}

const struct proto_number *proto_find_number(const struct proto_number *numbers, uint32_t count,
                                             int32_t number)
{
    return bsearch(&number, numbers, count, sizeof *numbers, compare_number);
}

/* A number with no name is text too, so that the column keeps one type. */
static struct value enum_value(const struct proto_enum *values, int32_t number, struct arena *arena)
{
    if (values->is_null)
        return (struct value){0};
    const struct proto_number *found = proto_find_number(values->values, values->count, number);
    struct value value = found ? value_of(VALUE_TEXT, found->name) : number_from_int64(number, arena);
    value.kind = VALUE_TEXT;
    return value;
}

static struct value unsigned_value(uint64_t number, struct arena *arena)
{
    if (number <= INT64_MAX)
        return number_from_int64((int64_t)number, arena);
    char *text = arena_alloc(arena, UINT64_TEXT_BYTES);
    return value_of(VALUE_NUMBER,
                    (struct bytes){text, (size_t)snprintf(text, UINT64_TEXT_BYTES, "%" PRIu64, number)});
}

/* As in Protobuf's own libraries, a 32-bit type takes the low bits of a longer varint. */
static struct value number_value(enum proto_type type, uint64_t bits, struct arena *arena)
{
    uint32_t low = (uint32_t)bits;
    double real;
    float single;
    switch (type) {
    case PROTO_DOUBLE:
        memcpy(&real, &bits, sizeof real);
        return number_from_double(real, arena);
    case PROTO_FLOAT:
        memcpy(&single, &low, sizeof single);
        return number_from_float(single, arena);
    case PROTO_UINT64:
    case PROTO_FIXED64:
        return unsigned_value(bits, arena);
    case PROTO_UINT32:
    case PROTO_FIXED32:
        return number_from_int64(low, arena);
    case PROTO_INT32:
    case PROTO_SFIXED32:
        return number_from_int64((int32_t)low, arena);
    case PROTO_SINT32:
        return number_from_int64((int32_t)(low >> 1 ^ -(low & 1)), arena);
    case PROTO_SINT64:
        return number_from_int64((int64_t)(bits >> 1 ^ -(bits & 1)), arena);
    default:
        return number_from_int64((int64_t)bits, arena);
    }
}

bool proto_scalar(const struct proto_field *field, const struct proto_entry *entry, struct arena *arena,
                  struct value *out, struct error *err)
{
    static const struct schema_node bytes = {.type.kind = TYPE_BYTES};
    switch (field->type) {
    case PROTO_STRING:
        *out = value_of(VALUE_TEXT, entry->data);
        return json_valid_utf8(entry->data) ||
               error_set(err, ERROR_INPUT, "a Protobuf string is not valid UTF-8");
    case PROTO_BYTES:
        return logical_from_bytes(&bytes, entry->data, arena, out, err);
    case PROTO_BOOL:
        *out = (struct value){.kind = entry->bits ? VALUE_TRUE : VALUE_FALSE};
        break;
    case PROTO_ENUM:
        *out = enum_value(field->values, (int32_t)entry->bits, arena);
        break;
    default:
        *out = number_value(field->type, entry->bits, arena);
    }
    return true;
}
