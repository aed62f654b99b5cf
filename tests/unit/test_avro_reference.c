/* The Avro decoder beside Avro C, on seeded random schemas and values. */
#include <avro.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/datum.h"
#include "support.h"
#include "json/number.h"
#include "json/write.h"

enum { SCHEMAS = 400, VALUES = 10, MUTATIONS = 8, DEPTH = 4 };

struct maker {
    uint64_t random;
    struct buffer schema;
    unsigned names;
};

static uint64_t pick(struct maker *maker, uint64_t bound)
{
    return random_below(&maker->random, bound);
}

static void add_type(struct maker *maker, enum wire wire, unsigned depth);

static void add_any_type(struct maker *maker, unsigned depth)
{
    add_type(maker, (enum wire)pick(maker, depth < DEPTH ? WIRE_UNION + 1 : WIRE_RECORD), depth);
}

static void add_record(struct maker *maker, unsigned depth)
{
    unsigned name = maker->names++;
    buffer_format(&maker->schema, "{\"type\":\"record\",\"name\":\"R%u\",\"fields\":[", name);
    for (uint64_t i = 0, count = 1 + pick(maker, 6); i < count; i++) {
        buffer_format(&maker->schema, "%s{\"name\":\"f%u\",\"type\":", i ? "," : "", (unsigned)i);
        if (pick(maker, 16))
            add_any_type(maker, depth + 1);
        else
            buffer_format(&maker->schema, "[\"null\",\"R%u\"]", name);
        buffer_add_char(&maker->schema, '}');
    }
    buffer_add_string(&maker->schema, "]}");
}

static void add_type(struct maker *maker, enum wire wire, unsigned depth)
{
    struct buffer *out = &maker->schema;
    if (wire == WIRE_RECORD) {
        add_record(maker, depth);
    } else if (wire == WIRE_ENUM) {
        buffer_format(out, "{\"type\":\"enum\",\"name\":\"E%u\",\"symbols\":[\"a\",\"b\",\"c\"]}",
                      maker->names++);
    } else if (wire == WIRE_FIXED) {
        buffer_format(out, "{\"type\":\"fixed\",\"name\":\"F%u\",\"size\":%u}", maker->names++,
                      1 + (unsigned)pick(maker, 20));
    } else if (wire == WIRE_ARRAY || wire == WIRE_MAP) {
        buffer_format(out, "{\"type\":\"%s\",\"%s\":", wire_names[wire],
                      wire == WIRE_MAP ? "values" : "items");
        add_any_type(maker, depth + 1);
        buffer_add_char(out, '}');
    } else if (wire == WIRE_UNION) {
        char separator = '[';
        for (uint64_t branch = pick(maker, 4); branch < WIRE_UNION; branch += 1 + pick(maker, 8)) {
            buffer_add_char(out, separator);
            add_type(maker, (enum wire)branch, depth + 1);
            separator = ',';
        }
        buffer_add_char(out, ']');
    } else {
        buffer_format(out, "\"%s\"", wire_names[wire]);
    }
}

static void fill_scalar(struct maker *maker, avro_value_t *value)
{
    static const char *const pieces[] = {"a", "Z", " ", "\"", "\n", "é", "語", "😀"};
    union {
        uint64_t words[3];
        int64_t int64;
        float real32;
        double real64;
    } bits = {{pick(maker, UINT64_MAX), pick(maker, UINT64_MAX), pick(maker, UINT64_MAX)}};
    struct buffer text = {0};
    int status = 0;
    switch (avro_value_get_type(value)) {
    case AVRO_BOOLEAN:
        status = avro_value_set_boolean(value, (int)pick(maker, 2));
        break;
    case AVRO_INT32:
        status = avro_value_set_int(value, (int32_t)(bits.int64 >> (32 + pick(maker, 32))));
        break;
    case AVRO_INT64:
        status = avro_value_set_long(value, bits.int64 >> pick(maker, 64));
        break;
    case AVRO_FLOAT:
        status = avro_value_set_float(value, bits.real32);
        break;
    case AVRO_DOUBLE:
        status = avro_value_set_double(value, bits.real64);
        break;
    case AVRO_BYTES:
        status = avro_value_set_bytes(value, &bits, pick(maker, sizeof bits));
        break;
    case AVRO_FIXED:
        status =
            avro_value_set_fixed(value, &bits, (size_t)avro_schema_fixed_size(avro_value_get_schema(value)));
        break;
    case AVRO_ENUM:
        status = avro_value_set_enum(value, (int)pick(maker, 3));
        break;
    case AVRO_STRING:
        for (uint64_t left = pick(maker, 80), kinds = 1 + pick(maker, COUNT_OF(pieces)); left; left--)
            buffer_add_string(&text, pieces[pick(maker, kinds)]);
        status = avro_value_set_string(value, buffer_string(&text));
        break;
    default:
        break;
    }
    buffer_free(&text);
    assert_int_equal(status, 0);
}

static void fill(struct maker *maker, avro_value_t *value, unsigned depth)
{
    avro_type_t type = avro_value_get_type(value);
    avro_value_t child;
    size_t count = pick(maker, depth < 2 * DEPTH ? 4 : 1);
    if (type == AVRO_UNION) {
        size_t branches = depth < 2 * DEPTH ? avro_schema_union_size(avro_value_get_schema(value)) : 1;
        assert_int_equal(avro_value_set_branch(value, (int)pick(maker, branches), &child), 0);
        fill(maker, &child, depth + 1);
    } else if (type == AVRO_RECORD || type == AVRO_ARRAY || type == AVRO_MAP) {
        if (type == AVRO_RECORD)
            avro_value_get_size(value, &count);
        for (size_t i = 0; i < count; i++) {
            char key[] = {'k', (char)('0' + i), '\0'};
            assert_int_equal(type == AVRO_RECORD  ? avro_value_get_by_index(value, i, &child, NULL)
                             : type == AVRO_ARRAY ? avro_value_append(value, &child, NULL)
                                                  : avro_value_add(value, key, &child, NULL, NULL),
                             0);
            fill(maker, &child, depth + 1);
        }
    } else {
        fill_scalar(maker, value);
    }
}

static struct value base64_of(const void *data, size_t size, struct arena *arena)
{
    struct buffer text = {0};
    text_add_base64(&text, (struct bytes){data, size});
    struct value value = value_of(VALUE_TEXT, arena_copy(arena, buffer_bytes(&text)));
    buffer_free(&text);
    return value;
}

static struct value reference_value(const avro_value_t *value, struct arena *arena);

static struct value reference_children(const avro_value_t *value, struct arena *arena)
{
    size_t count = 0;
    avro_value_get_size(value, &count);
    struct value *items = arena_alloc(arena, count * sizeof *items);
    struct member *members = arena_alloc(arena, count * sizeof *members);
    for (size_t i = 0; i < count; i++) {
        avro_value_t child;
        const char *name = NULL;
        assert_int_equal(avro_value_get_by_index(value, i, &child, &name), 0);
        items[i] = reference_value(&child, arena);
        members[i] = (struct member){bytes_of(name), items[i]};
    }
    if (avro_value_get_type(value) == AVRO_ARRAY)
        return (struct value){.items = items, .size = (uint32_t)count, .kind = VALUE_ARRAY};
    return (struct value){.members = members, .size = (uint32_t)count, .kind = VALUE_OBJECT};
}

static struct value reference_value(const avro_value_t *value, struct arena *arena)
{
    avro_value_t branch;
    int32_t small = 0;
    int64_t large = 0;
    float real32 = 0;
    double real64 = 0;
    const void *data = NULL;
    const char *text = NULL;
    size_t size = 0;
    switch (avro_value_get_type(value)) {
    case AVRO_NULL:
        return (struct value){0};
    case AVRO_BOOLEAN:
        avro_value_get_boolean(value, &small);
        return (struct value){.kind = small ? VALUE_TRUE : VALUE_FALSE};
    case AVRO_INT32:
        avro_value_get_int(value, &small);
        return number_from_int64(small, arena);
    case AVRO_INT64:
        avro_value_get_long(value, &large);
        return number_from_int64(large, arena);
    case AVRO_FLOAT:
        avro_value_get_float(value, &real32);
        return number_from_float(real32, arena);
    case AVRO_DOUBLE:
        avro_value_get_double(value, &real64);
        return number_from_double(real64, arena);
    case AVRO_BYTES:
        avro_value_get_bytes(value, &data, &size);
        return base64_of(data, size, arena);
    case AVRO_FIXED:
        avro_value_get_fixed(value, &data, &size);
        return base64_of(data, size, arena);
    case AVRO_STRING:
        avro_value_get_string(value, &text, &size);
        return value_of(VALUE_TEXT, arena_copy(arena, (struct bytes){text, size - 1}));
    case AVRO_ENUM:
        avro_value_get_enum(value, &small);
        text = avro_schema_enum_get(avro_value_get_schema(value), small);
        return value_of(VALUE_TEXT, arena_copy(arena, bytes_of(text)));
    case AVRO_UNION:
        avro_value_get_current_branch(value, &branch);
        return reference_value(&branch, arena);
    default:
        return reference_children(value, arena);
    }
}

/* False if the decoder refuses the bytes. What it accepts, Avro C must read as the same. */
static bool compare(const struct schema *schema, avro_value_t *reference, struct bytes data,
                    struct json_parser *parser)
{
    struct arena arena = {0};
    struct buffer got = {0}, want = {0};
    struct value value;
    struct error err;
    size_t size;
    bool accepted = datum_decode(schema, data, parser, &arena, &value, &err);
    if (accepted) {
        assert_int_equal(datum_measure(schema, data, &size, &err), DATUM_WHOLE);
        assert_int_equal(size, data.size);
        json_write(&got, &value);
        avro_reader_t reader = avro_reader_memory(data.data, (int64_t)data.size);
        assert_int_equal(avro_value_read(reader, reference), 0);
        avro_reader_free(reader);
        value = reference_value(reference, &arena);
        json_write(&want, &value);
        /* Avro C ends a map's key at a zero byte. */
        if (!strstr(buffer_string(&got), "\\u0000"))
            assert_string_equal(got.data, buffer_string(&want));
    }
    buffer_free(&got);
    buffer_free(&want);
    arena_free(&arena);
    return accepted;
}

static void compare_one_value(struct maker *maker, const struct schema *schema, avro_value_iface_t *iface,
                              struct json_parser *parser)
{
    avro_value_t value;
    struct buffer data = {0};
    struct error err;
    size_t size;
    assert_int_equal(avro_generic_value_new(iface, &value), 0);
    fill(maker, &value, 0);
    assert_int_equal(avro_value_sizeof(&value, &size), 0);
    avro_writer_t writer = avro_writer_memory(buffer_reserve(&data, size), (int64_t)size);
    assert_int_equal(avro_value_write(writer, &value), 0);
    avro_writer_free(writer);
    data.size = size;

    assert_true(compare(schema, &value, buffer_bytes(&data), parser));
    for (size_t i = 0; data.size && i < MUTATIONS; i++) {
        size_t at = pick(maker, data.size);
        assert_int_equal(datum_measure(schema, (struct bytes){data.data, at}, &size, &err), DATUM_CUT);
        char was = data.data[at];
        data.data[at] = (char)(was ^ 1 << pick(maker, 8));
        compare(schema, &value, buffer_bytes(&data), parser);
        data.data[at] = was;
    }
    avro_value_decref(&value);
    buffer_free(&data);
}

static void assert_nested_schemas_valid(const struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct type *type = &columns->items[i].type;
        avro_schema_t checked;
        if (type->kind != TYPE_JSON)
            continue;
        assert_non_null(type->avro);
        if (avro_schema_from_json_length(type->avro, strlen(type->avro), &checked) != 0)
            fail_msg("%s: %s", type->avro, avro_strerror());
        avro_schema_decref(checked);
    }
}

static void agrees_with_avro_c(void **state)
{
    (void)state;
    struct json_parser *parser = json_parser_new();
    print_message("seeds 1 to %d\n", SCHEMAS);
    for (uint64_t seed = 1; seed <= SCHEMAS; seed++) {
        struct maker maker = {.random = seed};
        struct schema *schema;
        avro_schema_t reference;
        struct error err;
        add_record(&maker, 0);
        assert_ok(schema_compile(buffer_bytes(&maker.schema), NULL, &schema, &err), err);
        assert_int_equal(avro_schema_from_json_length(maker.schema.data, maker.schema.size, &reference), 0);
        assert_nested_schemas_valid(&schema->shape.columns);
        avro_value_iface_t *iface = avro_generic_class_from_schema(reference);
        for (size_t i = 0; i < VALUES; i++)
            compare_one_value(&maker, schema, iface, parser);
        avro_value_iface_decref(iface);
        avro_schema_decref(reference);
        schema_free(schema);
        buffer_free(&maker.schema);
    }
    json_parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_avro_c)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
