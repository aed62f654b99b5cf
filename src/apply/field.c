#include "apply/field.h"

#include "base/memory.h"
#include "codec/avro/schema.h"
#include "row/type_limits.h"

enum { INT32_DIGITS = 10, LARGEST_PRECISION = 65, LARGEST_SCALE = 30 };

static bool is_number(enum type_kind kind)
{
    return kind >= TYPE_INT32 && kind <= TYPE_NUMBER;
}

static bool is_float(enum type_kind kind)
{
    return kind == TYPE_FLOAT || kind == TYPE_DOUBLE;
}

/* A database's array is declared as an Avro array of null, one scalar type and perhaps further arrays. */
static enum type_kind item_kind(const char *avro)
{
    struct schema *schema = NULL;
    enum type_kind kind = TYPE_UNKNOWN;
    if (!avro || !schema_compile(bytes_of(avro), NULL, &schema, &(struct error){0}))
        return kind;
    const struct schema_node *items = schema->root->wire == WIRE_ARRAY ? schema->root->items : NULL;
    if (items && items->wire == WIRE_UNION && items->count > 1 && items->parts[0].node->wire == WIRE_NULL &&
        (items->count == 2 || (items->count == 3 && items->parts[2].node->wire == WIRE_ARRAY)))
        kind = schema_column_type(items->parts[1].node).kind;
    schema_free(schema);
    return kind == TYPE_JSON ? TYPE_UNKNOWN : kind;
}

void field_declare(struct field *field, struct type type)
{
    field->type = (struct column_type){.kind = type.kind, .item = item_kind(type.avro)};
    if (type.kind == TYPE_INT32 || type.kind == TYPE_TEXT)
        field->type.limit = type.precision;
    if (type.kind == TYPE_INT32 || type.kind == TYPE_INT64) {
        field->type.whole_digits = type.kind == TYPE_INT32 ? INT32_DIGITS : INT64_DIGITS;
    } else if (is_float(type.kind)) {
        field->type.whole_digits = UNBOUNDED_DIGITS;
    } else if (type.kind == TYPE_DECIMAL && type.precision > 0 && type.precision <= LARGEST_PRECISION &&
               type.scale >= 0 && type.scale <= MIN_OF(type.precision, LARGEST_SCALE)) {
        field->type.whole_digits = type.precision - type.scale;
        field->type.fraction_digits = type.scale;
    } else if (type.kind == TYPE_DECIMAL) {
        field->type.kind = TYPE_NUMBER; /* a size that not every database has; the values give one */
    }
}

static void count_digits(struct column_type *type, struct bytes number)
{
    size_t start = number.data[0] == '-', point = start;
    while (point < number.size && number.data[point] != '.' && number.data[point] != 'e')
        point++;
    size_t whole = point - start - (number.data[start] == '0');
    if (point < number.size) {
        type->fraction_digits = MAX_OF(type->fraction_digits, (int32_t)(number.size - point - 1));
        whole = memchr(number.data + point, 'e', number.size - point) ? UNBOUNDED_DIGITS : whole;
    } else if (whole == INT64_DIGITS && !text_to_int64(number, &(int64_t){0})) {
        whole++;
    }
    type->whole_digits = MAX_OF(type->whole_digits, (int32_t)whole);
}

static bool is_near_year(struct bytes time)
{
    return time.size > 4 && time.data[4] == '-' && memcmp(time.data, "1971", 4) >= 0 &&
           memcmp(time.data, "2037", 4) <= 0;
}

void field_observe(struct field *field, const struct value *value)
{
    field->kinds |= 1U << value->kind;
    if (value->kind == VALUE_NUMBER)
        count_digits(&field->type, value_bytes(value));
    else if (field->type.kind == TYPE_TIMESTAMP && value->kind == VALUE_TEXT)
        field->type.is_distant |= !is_near_year(value_bytes(value));
}

static enum type_kind kind_of_values(unsigned kinds)
{
    unsigned booleans = 1U << VALUE_TRUE | 1U << VALUE_FALSE;
    kinds &= ~(1U << VALUE_NULL);
    if (kinds & (1U << VALUE_ARRAY | 1U << VALUE_OBJECT))
        return TYPE_JSON;
    if (kinds == 1U << VALUE_NUMBER)
        return TYPE_NUMBER;
    if (!kinds)
        return TYPE_UNKNOWN;
    return kinds & ~booleans ? TYPE_TEXT : TYPE_BOOLEAN;
}

static enum type_kind widen_kind(enum type_kind now, enum type_kind next)
{
    if (now == TYPE_UNKNOWN)
        return next;
    if (next == TYPE_UNKNOWN || next == now || now == TYPE_JSON)
        return now;
    if (!is_number(now) || !is_number(next))
        return TYPE_TEXT;
    if (now <= TYPE_INT64 && next <= TYPE_INT64)
        return TYPE_INT64;
    return is_float(now) && is_float(next) ? TYPE_DOUBLE : TYPE_NUMBER;
}

/* Tombstones and retried events have no schema. There a date or a NaN is text, and any number is a number. */
static bool holds_undeclared(struct column_type now, enum type_kind next, struct column_type sizes)
{
    if (next == TYPE_TEXT)
        return now.kind >= TYPE_DATE || is_float(now.kind);
    if (next != TYPE_NUMBER)
        return false;
    if (now.kind == TYPE_INT32)
        return !sizes.fraction_digits && sizes.whole_digits < INT32_DIGITS;
    return is_float(now.kind) ||
           ((now.kind == TYPE_INT64 || now.kind == TYPE_DECIMAL) && sizes.whole_digits <= now.whole_digits &&
            sizes.fraction_digits <= now.fraction_digits);
}

static enum type_kind widen_item(struct column_type now, const struct field *field)
{
    if (now.kind == TYPE_UNKNOWN)
        return field->type.item;
    if (!now.item || field->kinds & ~(1U << VALUE_NULL | 1U << VALUE_ARRAY))
        return TYPE_UNKNOWN;
    if (field->type.kind == TYPE_UNKNOWN)
        return now.item;
    return field->type.item ? widen_kind(now.item, field->type.item) : TYPE_UNKNOWN;
}

static int32_t widen_limit(struct column_type now, enum type_kind kind, int32_t limit)
{
    if (now.kind == TYPE_UNKNOWN || kind == TYPE_UNKNOWN)
        return kind == TYPE_UNKNOWN ? now.limit : limit;
    return kind == now.kind && now.limit && limit ? MAX_OF(now.limit, limit) : 0;
}

struct column_type field_widen(struct column_type now, const struct field *field)
{
    /* Avro events carry numbers that no decimal can hold as JSON text, but they are still numbers. */
    struct column_type next = field->type;
    bool declared = next.kind != TYPE_UNKNOWN && !(next.kind == TYPE_JSON && is_number(now.kind));
    enum type_kind kind = declared ? next.kind : kind_of_values(field->kinds);
    if (!declared && holds_undeclared(now, kind, next)) {
        now.limit = next.whole_digits < SMALLINT_DIGITS ? now.limit : 0;
        return now;
    }
    return (struct column_type){.kind = widen_kind(now.kind, kind),
                                .item = widen_item(now, field),
                                .whole_digits = MAX_OF(now.whole_digits, next.whole_digits),
                                .fraction_digits = MAX_OF(now.fraction_digits, next.fraction_digits),
                                .is_distant = now.is_distant || next.is_distant,
                                .limit = widen_limit(now, kind, next.limit)};
}
