#include "codec/protobuf/well_known.h"

#include <stdio.h>

#include "base/memory.h"
#include "codec/avro/logical.h"

enum { MOST_FIELDS = 6, SECOND_NANOS = 1000000000, NANO_DIGITS = 9, FRACTION_BYTES = 16 };

static const struct well_known {
    const char *name;
    enum proto_meaning meaning;
    enum proto_type fields[MOST_FIELDS + 1];
} well_known[] = {
    {"google.protobuf.Timestamp", MEANING_TIMESTAMP, {PROTO_INT64, PROTO_INT32}},
    {"google.protobuf.Duration", MEANING_DURATION, {PROTO_INT64, PROTO_INT32}},
    {"google.protobuf.FieldMask", MEANING_FIELD_MASK, {PROTO_STRING}},
    {"google.protobuf.DoubleValue", MEANING_WRAPPER, {PROTO_DOUBLE}},
    {"google.protobuf.FloatValue", MEANING_WRAPPER, {PROTO_FLOAT}},
    {"google.protobuf.Int64Value", MEANING_WRAPPER, {PROTO_INT64}},
    {"google.protobuf.UInt64Value", MEANING_WRAPPER, {PROTO_UINT64}},
    {"google.protobuf.Int32Value", MEANING_WRAPPER, {PROTO_INT32}},
    {"google.protobuf.UInt32Value", MEANING_WRAPPER, {PROTO_UINT32}},
    {"google.protobuf.BoolValue", MEANING_WRAPPER, {PROTO_BOOL}},
    {"google.protobuf.StringValue", MEANING_WRAPPER, {PROTO_STRING}},
    {"google.protobuf.BytesValue", MEANING_WRAPPER, {PROTO_BYTES}},
    {"google.protobuf.Struct", MEANING_DOCUMENT, {PROTO_MESSAGE}},
    {"google.protobuf.ListValue", MEANING_DOCUMENT, {PROTO_MESSAGE}},
    {"google.protobuf.Value",
     MEANING_VALUE,
     {PROTO_ENUM, PROTO_DOUBLE, PROTO_STRING, PROTO_BOOL, PROTO_MESSAGE, PROTO_MESSAGE}},
    {"google.type.Date", MEANING_DATE, {PROTO_INT32, PROTO_INT32, PROTO_INT32}},
    {"google.type.TimeOfDay", MEANING_TIME_OF_DAY, {PROTO_INT32, PROTO_INT32, PROTO_INT32, PROTO_INT32}},
    {"google.type.Decimal", MEANING_DECIMAL_TEXT, {PROTO_STRING}},
    {"confluent.type.Decimal", MEANING_DECIMAL_BYTES, {PROTO_BYTES, PROTO_UINT32, PROTO_INT32}},
};

static bool has_fields(const struct proto_message *message, const struct well_known *known)
{
    bool repeats = known->meaning == MEANING_FIELD_MASK || known->meaning == MEANING_DOCUMENT;
    enum proto_label label = repeats                           ? PROTO_REPEATED
                             : known->meaning == MEANING_VALUE ? PROTO_OPTIONAL
                                                               : PROTO_IMPLICIT;
    if (message->field_count > MOST_FIELDS || known->fields[message->field_count])
        return false;
    for (uint32_t i = 0; i < message->field_count; i++)
        if (message->fields[i].type != known->fields[i] || message->fields[i].label != label)
            return false;
    return true;
}

enum proto_meaning well_known_meaning(const struct proto_message *message)
{
    for (size_t i = 0; i < COUNT_OF(well_known); i++)
        if (strcmp(message->name, well_known[i].name) == 0 && has_fields(message, &well_known[i]))
            return well_known[i].meaning;
    return MEANING_NONE;
}

struct type well_known_type(enum proto_meaning meaning)
{
    /* A timestamp has no unit, so the schema inference takes one from the values. */
    static const struct type types[] = {
        [MEANING_TIMESTAMP] = {.kind = TYPE_TIMESTAMP},
        [MEANING_DURATION] = {.kind = TYPE_TEXT},
        [MEANING_DATE] = {.kind = TYPE_DATE},
        [MEANING_TIME_OF_DAY] = {.kind = TYPE_TIME, .scale = NANO_DIGITS},
        [MEANING_DECIMAL_TEXT] = {.kind = TYPE_NUMBER},
        [MEANING_DECIMAL_BYTES] = {.kind = TYPE_NUMBER},
        [MEANING_FIELD_MASK] = {.kind = TYPE_TEXT},
        [MEANING_DOCUMENT] = {.kind = TYPE_JSON},
        [MEANING_VALUE] = {.kind = TYPE_JSON},
    };
    return types[meaning];
}

static int64_t integer_at(const struct value *object, size_t index)
{
    int64_t number = 0;
    text_to_int64(value_bytes(&object->members[index].value), &number);
    return number;
}

/* Spelled in two parts, since the years 1 to 9999 do not fit in 64 bits of nanoseconds. */
static bool convert_timestamp(struct arena *arena, struct value *value, struct error *err)
{
    int64_t nanos = integer_at(value, 1);
    if (nanos < 0 || nanos >= SECOND_NANOS)
        return error_set(err, ERROR_INPUT, "a Timestamp's nanos are not from 0 to 999999999");
    *value = calendar_text(well_known_type(MEANING_TIMESTAMP), integer_at(value, 0), arena);
    if (!nanos)
        return true;
    int digits = NANO_DIGITS;
    for (; nanos % 10 == 0; nanos /= 10)
        digits--;
    size_t room = value->size + FRACTION_BYTES;
    char *text = arena_alloc(arena, room);
    value->size =
        (uint32_t)snprintf(text, room, "%.*s.%0*dZ", (int)value->size - 1, value->text, digits, (int)nanos);
    value->text = text;
    return true;
}

static bool convert_duration(struct arena *arena, struct value *value, struct error *err)
{
    int64_t seconds = integer_at(value, 0), nanos = integer_at(value, 1);
    if (nanos <= -SECOND_NANOS || nanos >= SECOND_NANOS || (seconds < 0 && nanos > 0) ||
        (seconds > 0 && nanos < 0))
        return error_set(err, ERROR_INPUT, "a Duration's nanos are a second or more, or of the wrong sign");
    struct duration duration = {.seconds = seconds, .nanoseconds = nanos};
    *value = value_of(VALUE_TEXT, duration_text(duration, arena_alloc(arena, DURATION_TEXT_BYTES)));
    return true;
}

static void convert_date(struct arena *arena, struct value *value)
{
    int64_t year = integer_at(value, 0), days;
    if (year > 0 && calendar_days(year, (int)integer_at(value, 1), (int)integer_at(value, 2), &days))
        *value = calendar_text(well_known_type(MEANING_DATE), days, arena);
}

static void convert_time(struct arena *arena, struct value *value)
{
    static const int64_t ends[] = {25, 60, 60, SECOND_NANOS}; /* 24:00:00 is allowed */
    int64_t nanos = 0;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        int64_t part = integer_at(value, i);
        if (part < 0 || part >= ends[i])
            return;
        nanos = nanos * ends[i] + part;
    }
    *value = calendar_text(well_known_type(MEANING_TIME_OF_DAY), nanos, arena);
}

/* Unlike JSON, it may have a plus, leading zeros, and no digit on one side of the point. Empty text is 0. */
static bool convert_decimal_text(struct arena *arena, struct value *value, struct error *err)
{
    struct bytes text = value_bytes(&value->members[0].value);
    char *json = arena_alloc(arena, text.size + 1), *to = json;
    const char *at = text.data, *end = text.data + text.size;
    if (at < end && (*at == '+' || *at == '-') && *at++ == '-')
        *to++ = '-';
    while (end - at > 1 && at[0] == '0' && at[1] >= '0' && at[1] <= '9')
        at++;
    if (!text.size || (end - at > 1 && at[0] == '.' && at[1] >= '0' && at[1] <= '9'))
        *to++ = '0';
    for (; at < end; at++)
        if (*at != '.' || (end - at > 1 && at[1] != 'e' && at[1] != 'E'))
            *to++ = *at;
    return number_from_json((struct bytes){json, (size_t)(to - json)}, arena, value) ||
           error_set(err, ERROR_INPUT, "a Decimal's value is not a number");
}

static bool convert_decimal_bytes(struct arena *arena, struct value *value, struct error *err)
{
    struct buffer unscaled = {0};
    text_from_base64(&unscaled, value_bytes(&value->members[0].value));
    if (!unscaled.size)
        buffer_add_char(&unscaled, 0);
    bool ok = logical_decimal(buffer_bytes(&unscaled), integer_at(value, 2), arena, value, err);
    buffer_free(&unscaled);
    return ok;
}

static void convert_field_mask(struct arena *arena, struct value *value)
{
    const struct value *paths = &value->members[0].value;
    struct buffer text = {0};
    buffer_reserve(&text, 0);
    for (uint32_t i = 0; i < paths->size; i++) {
        buffer_add(&text, ",", i > 0);
        buffer_add_bytes(&text, value_bytes(&paths->items[i]));
    }
    *value = value_of(VALUE_TEXT, arena_copy(arena, buffer_bytes(&text)));
    buffer_free(&text);
}

static struct value first_not_null(const struct value *object)
{
    for (uint32_t i = 0; i < object->size; i++)
        if (object->members[i].value.kind != VALUE_NULL)
            return object->members[i].value;
    return (struct value){0};
}

bool well_known_convert(enum proto_meaning meaning, struct arena *arena, struct value *value,
                        struct error *err)
{
    switch (meaning) {
    case MEANING_TIMESTAMP:
        return convert_timestamp(arena, value, err);
    case MEANING_DURATION:
        return convert_duration(arena, value, err);
    case MEANING_DECIMAL_TEXT:
        return convert_decimal_text(arena, value, err);
    case MEANING_DECIMAL_BYTES:
        return convert_decimal_bytes(arena, value, err);
    case MEANING_DATE:
        convert_date(arena, value);
        break;
    case MEANING_TIME_OF_DAY:
        convert_time(arena, value);
        break;
    case MEANING_FIELD_MASK:
        convert_field_mask(arena, value);
        break;
    default:
        *value = first_not_null(value);
    }
    return true;
}
