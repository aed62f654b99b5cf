#include "event/formats/typed.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/schema.h"
#include "event/formats/pinned.h"
#include "row/calendar.h"
#include "row/content_key.h"
#include "row/convert.h"
#include "json/number.h"

enum { USUAL_PRECISION = 38, USUAL_SCALE = 9, MICROSECOND_DIGITS = 6, QUOTED_NAME_BYTES = 200 };

const struct type typed_usual_number = {TYPE_NUMBER, USUAL_PRECISION, USUAL_SCALE, NULL};

/* A topic keeps the first scale that it gets, so numbers get one of a few generous sizes. */
static const struct type number_sizes[] = {
    {TYPE_NUMBER, USUAL_PRECISION, USUAL_SCALE, NULL},
    {TYPE_NUMBER, USUAL_PRECISION, 2 * USUAL_SCALE, NULL},
    {TYPE_NUMBER, 2 * USUAL_PRECISION, USUAL_PRECISION, NULL},
};

static struct type written_type(struct type type)
{
    if (type.kind == TYPE_INT32 || type.kind == TYPE_TEXT)
        type.precision = 0;
    if (type.kind == TYPE_TIMESTAMP && !type.scale)
        type.scale = MICROSECOND_DIGITS;
    if (type.kind == TYPE_DECIMAL && type.scale >= 0) {
        if (!type.precision)
            type.precision =
                type.scale < USUAL_PRECISION / 2 ? USUAL_PRECISION : type.scale + USUAL_PRECISION;
        return type;
    }
    if (type.kind != TYPE_NUMBER && type.kind != TYPE_DECIMAL)
        return type;
    for (size_t i = 0; i < COUNT_OF(number_sizes); i++) {
        struct type size = number_sizes[i];
        if (type.scale <= size.scale && type.precision - type.scale <= size.precision - size.scale)
            return size;
    }
    return (struct type){.kind = TYPE_JSON};
}

static bool is_inferred_number(struct type type)
{
    return type.kind == TYPE_INT64 || type.kind == TYPE_NUMBER;
}

/* A type that is inferred from values never narrows between snapshots. A declared type is taken as it is. */
static struct type carried_over_type(const struct column *column, const struct column *earlier)
{
    if (!earlier)
        return column->type;
    if (column->type.kind == TYPE_UNKNOWN ||
        (!column->declared && earlier->type.kind == TYPE_JSON && !earlier->type.avro))
        return earlier->type;
    if (is_inferred_number(column->type) && is_inferred_number(earlier->type))
        return type_widen(earlier->type, column->type);
    return column->type;
}

static bool add_output_schema(struct writer *writer, struct error *err)
{
    const char *path = writer->options.schema_file;
    struct schema *schema = NULL;
    if (!schema_load(path, &schema, err))
        return false;
    for (size_t i = 0; i < schema->shape.columns.count; i++) {
        struct column column = schema->shape.columns.items[i];
        column.type = written_type(column.type);
        column_map_add(&writer->typed.row, &column);
    }
    bool is_record = schema->row;
    schema_free(schema);
    return is_record ||
           error_set(err, ERROR_USAGE,
                     "%s: --output-schema must be an Avro record, with a field for each column", path);
}

void typed_add_key(const struct column_map *row, struct bytes name, struct column_map *key)
{
    const struct column *column = column_map_find(row, name);
    column = column ? column : content_key_column(name);
    if (column && column->type.kind != TYPE_JSON)
        column_map_add(key, column);
    else
        column_map_add(key, &(struct column){.name = name, .type.kind = TYPE_JSON});
}

bool typed_lay_out_rows(struct writer *writer, struct error *err)
{
    if (writer->options.schema_file && !add_output_schema(writer, err))
        return false;
    const struct envelope *envelope = &writer->envelope;
    struct column_map previous = {0};
    column_map_add_all(&previous, envelope->previous);
    for (size_t i = 0; envelope->columns && i < envelope->columns->count; i++) {
        const struct column *column = &envelope->columns->items[i];
        struct type type = carried_over_type(column, column_map_find(&previous, column->name));
        column_map_add(&writer->typed.row,
                       &(struct column){.name = column->name, .type = written_type(type)});
    }
    for (size_t i = 0; i < previous.columns.count; i++) {
        const struct column *earlier = &previous.columns.items[i];
        struct column column = {.name = earlier->name, .type = written_type(earlier->type)};
        column_map_add(&writer->typed.earlier, &column);
        /* A nested column is not carried over: if it was renamed, its named types would be defined twice. */
        if (!column.type.avro)
            column_map_add(&writer->typed.row, &column);
    }
    /* Only Avro has a key beside the row. */
    for (size_t i = 0; envelope->key && i < envelope->key->count; i++) {
        const struct column *part = content_key_column(bytes_of(envelope->key->items[i]));
        if (part && writer->options.format != OUTPUT_AVRO)
            column_map_add(&writer->typed.row, part);
    }
    column_map_free(&previous);
    return true;
}

bool typed_lay_out(struct writer *writer, struct error *err)
{
    const struct envelope *envelope = &writer->envelope;
    if (!typed_lay_out_rows(writer, err))
        return false;
    pinned_apply(writer);
    for (size_t i = 0; envelope->key && i < envelope->key->count; i++)
        typed_add_key(&writer->typed.row, bytes_of(envelope->key->items[i]), &writer->typed.key);
    return true;
}

/* CSV has only text, so it is parsed as --output-schema's type. Text that does not parse is left as it is,
 * and is refused later. */
static void coerce(struct renderer *renderer, enum type_kind kind, struct value *cell)
{
    struct value read = *cell;
    struct error ignored;
    bool numeric = kind >= TYPE_INT32 && kind <= TYPE_NUMBER;
    bool converted = kind == TYPE_TEXT || kind == TYPE_BOOLEAN || kind == TYPE_DATE || kind == TYPE_TIMESTAMP;
    if (numeric ? cell->kind == VALUE_TEXT && number_from_json(value_bytes(cell), &renderer->arena, &read)
                : converted && convert_value(&read, kind, &(struct convert_options){0}, renderer->parser,
                                             &renderer->arena, &ignored))
        *cell = read;
}

bool typed_cells(struct renderer *renderer, const struct column_map *map, struct bytes json,
                 struct value **cells, const struct member **unknown, struct error *err)
{
    struct value object;
    if (!renderer_parse(renderer, json, &object, err))
        return false;
    *cells = renderer_cells(renderer, map);
    *unknown = column_map_spread(map, &object, *cells);
    bool is_key = map != &renderer->writer->typed.row;
    for (size_t i = 0; renderer->writer->options.schema_file && i < map->columns.count; i++) {
        struct value cell = (*cells)[i];
        if (map->columns.items[i].declared)
            coerce(renderer, map->columns.items[i].type.kind, &cell);
        /* The keys "1" and "1.0" differ, and must not become one. */
        if (!is_key || cell.kind != VALUE_NUMBER ||
            bytes_equal(value_bytes(&cell), value_bytes(&(*cells)[i])))
            (*cells)[i] = cell;
    }
    return true;
}

const char *typed_name(struct type type, char name[TYPED_NAME_BYTES])
{
    if (type.kind == TYPE_DECIMAL || type.kind == TYPE_NUMBER)
        (void)snprintf(name, TYPED_NAME_BYTES, "decimal(%d,%d)", type.precision, type.scale);
    else
        (void)snprintf(name, TYPED_NAME_BYTES, type.scale ? "%s(%d)" : "%s", type_names[type.kind],
                       type.scale);
    return name;
}

bool typed_refuse_value(struct bytes name, const struct type *type, struct error *err)
{
    name = text_clip(name, QUOTED_NAME_BYTES);
    if (!type)
        return error_set(err, ERROR_INPUT, "the output schema has no column '%.*s'", BYTES_ARGS(name));
    char type_name[TYPED_NAME_BYTES];
    error_put(err, ERROR_INPUT, "column '%.*s': the output type %s cannot hold this value exactly",
              BYTES_ARGS(name), typed_name(*type, type_name));
    return error_hint(err, "give the column a type that can, in --output-schema; a topic keeps its decimals' "
                           "scales and its times' units, so changing those also takes a new --output-topic");
}

void typed_add_namespace(const struct writer *writer, struct buffer *out)
{
    add_literal(out, "snapcdc.");
    schema_add_legal_name(out, bytes_of(writer->envelope.stream));
}

bool typed_integer(struct type type, const struct value *value, int64_t *out)
{
    bool plain = type.kind == TYPE_INT32 || type.kind == TYPE_INT64;
    bool narrow =
        type.kind == TYPE_INT32 || type.kind == TYPE_DATE || (type.kind == TYPE_TIME && type.scale == 3);
    bool ok = plain ? value->kind == VALUE_NUMBER && text_to_int64(value_bytes(value), out)
                    : value->kind == VALUE_TEXT && calendar_number(type, value_bytes(value), out);
    return ok && (!narrow || (*out >= INT32_MIN && *out <= INT32_MAX));
}

bool typed_real(struct type type, const struct value *value, struct arena *arena, double *out)
{
    if (value->kind != VALUE_NUMBER && value->kind != VALUE_TEXT)
        return false;
    const char *text = arena_copy(arena, value_bytes(value)).data;
    *out = type.kind == TYPE_FLOAT ? strtof(text, NULL) : strtod(text, NULL);
    struct value back =
        type.kind == TYPE_FLOAT ? number_from_float((float)*out, arena) : number_from_double(*out, arena);
    return back.kind == value->kind && bytes_equal(value_bytes(&back), value_bytes(value));
}

/* The integer is in two's complement and has room; the digits of a negative one are passed negated. */
static void append_digit(unsigned char *integer, size_t size, int digit)
{
    int carry = digit;
    for (size_t i = size; i-- > 0;) {
        int sum = integer[i] * 10 + carry;
        integer[i] = (unsigned char)sum;
        carry = (sum - integer[i]) / 256;
    }
}

bool typed_decimal(struct type type, const struct value *value, struct buffer *out)
{
    if (value->kind != VALUE_NUMBER || memchr(value->text, 'e', value->size))
        return false;
    int sign = value->text[0] == '-' ? -1 : 1;
    struct bytes digits = bytes_from(value_bytes(value), sign < 0);
    if (digits.data[0] == '0')
        digits = bytes_from(digits, 1);
    const char *point = memchr(digits.data, '.', digits.size);
    size_t whole = point ? (size_t)(point - digits.data) : digits.size;
    size_t places = point ? digits.size - whole - 1 : 0;
    if (type.scale < 0 || places > (size_t)type.scale ||
        (type.precision && (int64_t)whole > type.precision - type.scale))
        return false;

    size_t size = (whole + (size_t)type.scale) / 2 + 2;
    unsigned char *integer = memset(buffer_reserve(out, size), 0, size);
    for (size_t i = 0; i < digits.size; i++)
        if (digits.data[i] != '.')
            append_digit(integer, size, sign * (digits.data[i] - '0'));
    for (; places < (size_t)type.scale; places++)
        append_digit(integer, size, 0);

    size_t spare = 0;
    while (spare + 1 < size && integer[spare] == (integer[spare + 1] & 0x80 ? 0xFF : 0))
        spare++;
    memmove(integer, integer + spare, size - spare);
    out->size += size - spare;
    return true;
}
