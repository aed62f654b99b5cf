#include "event/formats/arrow_builder.h"

#include "base/memory.h"
#include "codec/avro/logical.h"
#include "event/formats/typed.h"
#include "json/write.h"

enum { UUID_TEXT_BYTES = 36, UUID_BYTES = 16 };

static const struct value null;

static bool append(struct arrow_builder *builder, const struct value *value, struct arena *scratch);

void arrow_builder_free(struct arrow_builder *builder)
{
    for (uint32_t i = 0; i < builder->child_count; i++)
        arrow_builder_free(&builder->children[i]);
    buffer_free(&builder->validity);
    buffer_free(&builder->values);
    buffer_free(&builder->data);
}

static bool has_data(const struct arrow_builder *builder)
{
    enum type_kind kind = builder->type.kind;
    return kind == TYPE_TEXT || kind == TYPE_BYTES || kind == TYPE_JSON;
}

static bool has_offsets(const struct arrow_builder *builder)
{
    return builder->kind == BUILD_LIST || builder->kind == BUILD_MAP || has_data(builder);
}

static void set_bit(struct buffer *bits, size_t at, bool truth)
{
    bits->size = at / 8;
    unsigned char *byte = (unsigned char *)buffer_reserve(bits, 1);
    unsigned earlier = at % 8 ? *byte & ((1U << at % 8) - 1) : 0;
    *byte = (unsigned char)(earlier | (unsigned)truth << at % 8);
    bits->size++;
}

static void add_offset(struct arrow_builder *builder)
{
    size_t end = builder->children ? builder->children->length : builder->data.size;
    buffer_add(&builder->values, &(int32_t){(int32_t)end}, sizeof(int32_t));
}

/* Arrow's decimals are little-endian and of one width. */
static bool add_decimal(struct arrow_builder *builder, const struct value *value)
{
    struct buffer *digits = &builder->data;
    digits->size = 0;
    if (!typed_decimal(builder->type, value, digits))
        return false;
    char sign = digits->data[0] & 0x80 ? '\xFF' : 0;
    for (size_t i = 0; i < builder->width; i++)
        buffer_add_char(&builder->values, i < digits->size ? digits->data[digits->size - 1 - i] : sign);
    return true;
}

/* Accepts only the canonical spelling, since any other would be read back as different text. */
static bool add_uuid(struct arrow_builder *builder, struct bytes text)
{
    struct buffer *spare = &builder->data, *out = &builder->values;
    size_t start = out->size;
    spare->size = 0;
    for (size_t i = 0; i < text.size && text.size == UUID_TEXT_BYTES; i++)
        if (text.data[i] != '-')
            buffer_add_char(spare, text.data[i]);
    if (spare->size != 2 * (size_t)UUID_BYTES || !text_from_hex(out, buffer_bytes(spare)))
        return false;
    spare->size = 0;
    logical_add_uuid(spare, (struct bytes){out->data + start, UUID_BYTES});
    return bytes_equal(buffer_bytes(spare), text);
}

static bool add_integer(struct arrow_builder *builder, const struct value *value)
{
    int64_t wide;
    if (!typed_integer(builder->type, value, &wide))
        return false;
    int32_t narrow = (int32_t)wide;
    buffer_add(&builder->values, builder->width == sizeof wide ? (void *)&wide : &narrow, builder->width);
    return true;
}

static bool add_real(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    double wide;
    if (!typed_real(builder->type, value, scratch, &wide))
        return false;
    if (builder->width == sizeof wide)
        buffer_add(&builder->values, &wide, sizeof wide);
    else
        buffer_add(&builder->values, &(float){(float)wide}, sizeof(float));
    return true;
}

static bool add_scalar(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    switch (builder->type.kind) {
    case TYPE_UNKNOWN:
        return false;
    case TYPE_BOOLEAN:
        return value->kind == VALUE_TRUE || value->kind == VALUE_FALSE;
    case TYPE_TEXT:
        if (value->kind == VALUE_TEXT)
            buffer_add_bytes(&builder->data, value_bytes(value));
        return value->kind == VALUE_TEXT;
    case TYPE_BYTES:
        return value->kind == VALUE_TEXT && text_from_base64(&builder->data, value_bytes(value));
    case TYPE_JSON:
        json_write(&builder->data, value);
        return true;
    case TYPE_UUID:
        return value->kind == VALUE_TEXT && add_uuid(builder, value_bytes(value));
    case TYPE_DECIMAL:
        return add_decimal(builder, value);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return add_real(builder, value, scratch);
    default:
        return add_integer(builder, value);
    }
}

/* A null struct has a null in each field. */
static bool add_fields(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    if (value->kind != VALUE_OBJECT && value->kind != VALUE_NULL)
        return false;
    size_t unplaced = 0;
    for (uint32_t i = 0; i < value->size; i++)
        unplaced += value->members[i].value.kind != VALUE_NULL;
    for (uint32_t i = 0; i < builder->child_count; i++) {
        const struct value *member = value_member(value, builder->children[i].name);
        if (!append(&builder->children[i], member ? member : &null, scratch))
            return false;
        unplaced -= member && member->kind != VALUE_NULL;
    }
    return unplaced == 0;
}

static bool add_items(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    bool ok = value->kind == (builder->kind == BUILD_MAP ? VALUE_OBJECT : VALUE_ARRAY);
    for (uint32_t i = 0; ok && builder->kind == BUILD_LIST && i < value->size; i++)
        ok = append(builder->children, &value->items[i], scratch);
    for (uint32_t i = 0; ok && builder->kind == BUILD_MAP && i < value->size; i++) {
        const struct member pair[] = {{BYTES("key"), value_of(VALUE_TEXT, value->members[i].name)},
                                      {BYTES("value"), value->members[i].value}};
        ok = append(builder->children, &(struct value){.members = pair, .size = 2, .kind = VALUE_OBJECT},
                    scratch);
    }
    return ok;
}

static bool append(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    if (has_offsets(builder) && !builder->values.size)
        add_offset(builder);
    bool ok = true;
    if (builder->kind == BUILD_STRUCT) {
        ok = add_fields(builder, value, scratch);
    } else if (value->kind != VALUE_NULL) {
        ok = (builder->kind == BUILD_SCALAR ? add_scalar : add_items)(builder, value, scratch);
    } else {
        memset(buffer_reserve(&builder->values, builder->width), 0, builder->width);
        builder->values.size += builder->width;
    }
    if (!ok)
        return false;
    if (has_offsets(builder))
        add_offset(builder);
    if (builder->type.kind == TYPE_BOOLEAN)
        set_bit(&builder->values, builder->length, value->kind == VALUE_TRUE);
    set_bit(&builder->validity, builder->length++, value->kind != VALUE_NULL);
    return true;
}

bool arrow_builder_append(struct arrow_builder *builder, const struct value *value, struct arena *scratch)
{
    if (append(builder, value, scratch))
        return true;
    arrow_builder_truncate(builder, builder->length);
    return false;
}

void arrow_builder_truncate(struct arrow_builder *builder, size_t length)
{
    size_t child_length = length;
    builder->length = length;
    if (!has_offsets(builder)) {
        builder->values.size = length * builder->width;
    } else if (builder->values.size) {
        builder->values.size = (length + 1) * sizeof(int32_t);
        int32_t end;
        memcpy(&end, builder->values.data + length * sizeof end, sizeof end);
        child_length = (size_t)end;
        builder->data.size = builder->children ? 0 : child_length;
    }
    for (uint32_t i = 0; i < builder->child_count; i++)
        arrow_builder_truncate(&builder->children[i], child_length);
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

void arrow_builder_array(const struct arrow_builder *builder, struct arena *arena, struct ArrowArray *out)
{
    static const int64_t empty[1];
    const void **buffers = arena_alloc(arena, 3 * sizeof *buffers);
    buffers[0] = builder->is_required ? NULL : builder->validity.data;
    buffers[1] = builder->values.size ? builder->values.data : (const void *)empty;
    buffers[2] = builder->data.data ? builder->data.data : (const void *)empty;
    bool is_null = builder->kind == BUILD_SCALAR && builder->type.kind == TYPE_UNKNOWN;
    *out = (struct ArrowArray){.length = (int64_t)builder->length,
                               .null_count = buffers[0] ? -1 : 0, /* -1 has Arrow count them */
                               .n_buffers = is_null                         ? 0
                                            : builder->kind == BUILD_STRUCT ? 1
                                                                            : 2 + has_data(builder),
                               .n_children = builder->child_count,
                               .buffers = buffers,
                               .children = arena_alloc(arena, builder->child_count * sizeof(void *)),
                               .release = release_array};
    for (uint32_t i = 0; i < builder->child_count; i++) {
        out->children[i] = arena_alloc(arena, sizeof *out);
        arrow_builder_array(&builder->children[i], arena, out->children[i]);
    }
}
