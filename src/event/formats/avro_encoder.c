#include "event/formats/avro_encoder.h"

#include <avro.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "event/formats/typed.h"
#include "json/write.h"

/* Avro C writes every error to one buffer for all threads. So values are checked before it sees them, a
 * record is given room enough, and schemas, which it alone can check, are parsed under this lock. */
static pthread_mutex_t error_lock = PTHREAD_MUTEX_INITIALIZER;

/* The most that a value takes beside its text or bytes: a number, or a length and a terminator. */
enum { VALUE_MAX_BYTES = VARINT_MAX_BYTES + 1 };

struct avro_class {
    struct schema *schema;
    avro_value_iface_t *interface;
};

struct avro_encoder {
    const struct schema_node *root;
    avro_value_t record;
    avro_writer_t writer;
    struct buffer scratch;
    struct arena arena;
    size_t most_bytes; /* for the next record: the size of the last, and of every value set since */
};

static const struct value null;

bool avro_class_open(struct bytes schema, struct avro_class **out, struct error *err)
{
    struct avro_class *value_class = memory_new(1, sizeof *value_class);
    avro_schema_t parsed = NULL;
    struct buffer safe = schema_without_nul(schema);
    pthread_mutex_lock(&error_lock);
    if (avro_schema_from_json_length(safe.data, safe.size, &parsed) == 0) {
        value_class->interface = avro_generic_class_from_schema(parsed);
        avro_schema_decref(parsed);
    }
    buffer_free(&safe);
    if (!value_class->interface)
        error_put(err, ERROR_INPUT, "%s", avro_strerror());
    pthread_mutex_unlock(&error_lock);
    if (!value_class->interface || !schema_compile(schema, NULL, &value_class->schema, err)) {
        avro_class_close(value_class);
        return error_wrap(err, "the columns make no valid Avro schema");
    }
    *out = value_class;
    return true;
}

void avro_class_close(struct avro_class *value_class)
{
    if (!value_class)
        return;
    if (value_class->interface)
        avro_value_iface_decref(value_class->interface);
    schema_free(value_class->schema);
    free(value_class);
}

struct avro_encoder *avro_encoder_new(const struct avro_class *value_class)
{
    struct avro_encoder *encoder = memory_new(1, sizeof *encoder);
    encoder->root = value_class->schema->root;
    encoder->writer = avro_writer_memory(NULL, 0);
    if (!encoder->writer || avro_generic_value_new(value_class->interface, &encoder->record) != 0)
        abort(); /* only when memory has run out */
    return encoder;
}

void avro_encoder_free(struct avro_encoder *encoder)
{
    if (!encoder)
        return;
    avro_value_decref(&encoder->record);
    avro_writer_free(encoder->writer);
    buffer_free(&encoder->scratch);
    arena_free(&encoder->arena);
    free(encoder);
}

static bool put(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                avro_value_t *to);

static bool put_string(struct avro_encoder *encoder, const struct schema_node *node,
                       const struct value *value, avro_value_t *to)
{
    struct buffer *text = &encoder->scratch;
    text->size = 0;
    if (node->type.kind == TYPE_JSON)
        json_write(text, value);
    else if (value->kind == VALUE_TEXT)
        buffer_add_bytes(text, value_bytes(value));
    else
        return false;
    encoder->most_bytes += text->size;
    /* The size counts the terminator, and lets a NUL inside through. */
    return avro_value_set_string_len(to, buffer_string(text), text->size + 1) == 0;
}

/* Avro's big-decimal: the digits as bytes, then the scale as an int. */
static bool put_big_decimal(struct avro_encoder *encoder, const struct value *value, avro_value_t *to)
{
    struct buffer *data = &encoder->scratch;
    const char *point = value->kind == VALUE_NUMBER ? memchr(value->text, '.', value->size) : NULL;
    struct type type = {.scale = point ? (int32_t)(value->text + value->size - point - 1) : 0};
    data->size = 0;
    if (!typed_decimal(type, value, data))
        return false;
    struct bytes digits = arena_copy(&encoder->arena, buffer_bytes(data));
    data->size = 0;
    avro_add_counted(data, digits);
    avro_add_count(data, (size_t)type.scale);
    encoder->most_bytes += data->size;
    return avro_value_set_bytes(to, data->data, data->size) == 0;
}

static bool put_bytes(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                      avro_value_t *to)
{
    struct buffer *data = &encoder->scratch;
    data->size = 0;
    bool decimal = node->type.kind == TYPE_DECIMAL;
    if (decimal ? !typed_decimal(node->type, value, data)
                : node->type.kind != TYPE_BYTES || value->kind != VALUE_TEXT ||
                      !text_from_base64(data, value_bytes(value)))
        return false;
    encoder->most_bytes += MAX_OF(data->size, node->wire == WIRE_FIXED ? node->count : 0);
    if (node->wire == WIRE_BYTES)
        return avro_value_set_bytes(to, buffer_string(data), data->size) == 0;
    if (decimal && data->size < node->count) {
        size_t padding = node->count - data->size;
        buffer_reserve(data, padding);
        memmove(data->data + padding, data->data, data->size);
        memset(data->data, data->data[padding] & 0x80 ? 0xFF : 0, padding);
        data->size = node->count;
    }
    return data->size == node->count && avro_value_set_fixed(to, buffer_string(data), data->size) == 0;
}

static bool put_symbol(const struct schema_node *node, const struct value *value, avro_value_t *to)
{
    for (uint32_t i = 0; value->kind == VALUE_TEXT && i < node->count; i++)
        if (bytes_equal(node->parts[i].name, value_bytes(value)))
            return avro_value_set_enum(to, (int)i) == 0;
    return false;
}

static bool put_record(struct avro_encoder *encoder, const struct schema_node *node,
                       const struct value *value, avro_value_t *to)
{
    if (value->kind != VALUE_OBJECT)
        return false;
    size_t unplaced = 0;
    for (uint32_t i = 0; i < value->size; i++)
        unplaced += value->members[i].value.kind != VALUE_NULL;
    for (uint32_t i = 0; i < node->count; i++) {
        const struct value *member = value_member(value, node->parts[i].name);
        avro_value_t field;
        if (avro_value_get_by_index(to, i, &field, NULL) != 0 ||
            !put(encoder, node->parts[i].node, member ? member : &null, &field))
            return false;
        unplaced -= member && member->kind != VALUE_NULL;
    }
    return unplaced == 0;
}

static bool put_array(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                      avro_value_t *to)
{
    if (value->kind != VALUE_ARRAY || avro_value_reset(to) != 0)
        return false;
    for (uint32_t i = 0; i < value->size; i++) {
        avro_value_t item;
        if (avro_value_append(to, &item, NULL) != 0 || !put(encoder, node->items, &value->items[i], &item))
            return false;
    }
    return true;
}

static bool put_map(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                    avro_value_t *to)
{
    if (value->kind != VALUE_OBJECT || avro_value_reset(to) != 0)
        return false;
    for (uint32_t i = 0; i < value->size; i++) {
        const struct member *member = &value->members[i];
        struct bytes name = arena_copy(&encoder->arena, member->name);
        avro_value_t item;
        encoder->most_bytes += VALUE_MAX_BYTES + name.size;
        /* Avro C would cut a key at a NUL. */
        if (strlen(name.data) != name.size || avro_value_add(to, name.data, &item, NULL, NULL) != 0 ||
            !put(encoder, node->items, &member->value, &item))
            return false;
    }
    return true;
}

/* The first branch that fits. Changing branch costs an allocation, so only a null value tries the null
 * branch. */
static bool put_union(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                      avro_value_t *to)
{
    for (uint32_t i = 0; i < node->count; i++) {
        const struct schema_node *branch = node->parts[i].node;
        avro_value_t chosen;
        if ((branch->wire == WIRE_NULL) == (value->kind == VALUE_NULL) &&
            avro_value_set_branch(to, (int)i, &chosen) == 0 && put(encoder, branch, value, &chosen))
            return true;
    }
    return false;
}

static bool put(struct avro_encoder *encoder, const struct schema_node *node, const struct value *value,
                avro_value_t *to)
{
    int64_t integer;
    double real;
    encoder->most_bytes += VALUE_MAX_BYTES;
    switch (node->wire) {
    case WIRE_NULL:
        return value->kind == VALUE_NULL;
    case WIRE_BOOLEAN:
        return (value->kind == VALUE_TRUE || value->kind == VALUE_FALSE) &&
               avro_value_set_boolean(to, value->kind == VALUE_TRUE) == 0;
    case WIRE_INT:
        return typed_integer(node->type, value, &integer) && avro_value_set_int(to, (int32_t)integer) == 0;
    case WIRE_LONG:
        return typed_integer(node->type, value, &integer) && avro_value_set_long(to, integer) == 0;
    case WIRE_FLOAT:
        return typed_real(node->type, value, &encoder->arena, &real) &&
               avro_value_set_float(to, (float)real) == 0;
    case WIRE_DOUBLE:
        return typed_real(node->type, value, &encoder->arena, &real) && avro_value_set_double(to, real) == 0;
    case WIRE_STRING:
        return put_string(encoder, node, value, to);
    case WIRE_BYTES:
    case WIRE_FIXED:
        return node->type.kind == TYPE_NUMBER ? put_big_decimal(encoder, value, to)
                                              : put_bytes(encoder, node, value, to);
    case WIRE_ENUM:
        return put_symbol(node, value, to);
    case WIRE_RECORD:
        return put_record(encoder, node, value, to);
    case WIRE_ARRAY:
        return put_array(encoder, node, value, to);
    case WIRE_MAP:
        return put_map(encoder, node, value, to);
    case WIRE_UNION:
        return put_union(encoder, node, value, to);
    }
    return false;
}

static bool put_field(struct avro_encoder *encoder, const struct schema_node *node, size_t index,
                      const struct value *value, avro_value_t *record)
{
    avro_value_t field;
    arena_reset(&encoder->arena);
    return avro_value_get_by_index(record, index, &field, NULL) == 0 &&
           put(encoder, node->parts[index].node, value, &field);
}

bool avro_encoder_set(struct avro_encoder *encoder, size_t field, const struct value *value)
{
    return put_field(encoder, encoder->root, field, value, &encoder->record);
}

int avro_encoder_set_cells(struct avro_encoder *encoder, int field, const struct value *cells)
{
    const struct schema_node *node = encoder->root;
    avro_value_t record = encoder->record;
    if (field != AVRO_WHOLE_RECORD) {
        avro_value_t choice;
        encoder->most_bytes += VALUE_MAX_BYTES;
        node = schema_not_null(node->parts[field].node);
        if (avro_value_get_by_index(&encoder->record, (size_t)field, &choice, NULL) != 0 ||
            avro_value_set_branch(&choice, 1, &record) != 0)
            return 0;
    }
    int misfit = -1;
    for (uint32_t i = 0; i < node->count; i++) {
        if (put_field(encoder, node, i, &cells[i], &record))
            continue;
        put_field(encoder, node, i, &null, &record);
        misfit = misfit < 0 ? (int)i : misfit;
    }
    return misfit;
}

bool avro_encoder_write(struct avro_encoder *encoder, struct buffer *out, struct error *err)
{
    /* Measuring would walk every record twice. */
    char *to = buffer_reserve(out, encoder->most_bytes);
    avro_writer_memory_set_dest(encoder->writer, to, (int64_t)encoder->most_bytes);
    int code = avro_value_write(encoder->writer, &encoder->record);
    if (code)
        return error_set(err, ERROR_SYSTEM, "cannot write Avro: %s", strerror(code));
    encoder->most_bytes = (size_t)avro_writer_tell(encoder->writer);
    out->size += encoder->most_bytes;
    return true;
}
