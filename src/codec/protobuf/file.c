#include "codec/protobuf/file.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"
#include "base/module.h"
#include "codec/avro/nodes.h"
#include "codec/avro/zigzag.h"
#include "codec/protobuf/standard_files.h"
#include "codec/protobuf/well_known.h"

enum { UINT64_DIGITS = 20 };

/* `nodes` and `schemas` are by the index of a message. */
struct proto_file {
    struct arena arena;
    struct proto_descriptors descriptors;
    char digest[DIGEST_MAX_BYTES]; /* of its text and its imports */
    struct schema_node *nodes;
    _Atomic(struct schema *) *schemas; /* made on first use, since a file may have thousands of messages */
};

static struct type scalar_type(enum proto_type type)
{
    static const enum type_kind kinds[] = {
        [PROTO_DOUBLE] = TYPE_DOUBLE,  [PROTO_FLOAT] = TYPE_FLOAT,    [PROTO_INT64] = TYPE_INT64,
        [PROTO_UINT64] = TYPE_DECIMAL, [PROTO_INT32] = TYPE_INT32,    [PROTO_FIXED64] = TYPE_DECIMAL,
        [PROTO_FIXED32] = TYPE_INT64,  [PROTO_BOOL] = TYPE_BOOLEAN,   [PROTO_STRING] = TYPE_TEXT,
        [PROTO_BYTES] = TYPE_BYTES,    [PROTO_UINT32] = TYPE_INT64,   [PROTO_ENUM] = TYPE_TEXT,
        [PROTO_SFIXED32] = TYPE_INT32, [PROTO_SFIXED64] = TYPE_INT64, [PROTO_SINT32] = TYPE_INT32,
        [PROTO_SINT64] = TYPE_INT64};
    return (struct type){.kind = kinds[type], .precision = kinds[type] == TYPE_DECIMAL ? UINT64_DIGITS : 0};
}

/* Nested columns keep their types as Avro schemas. Everything may be null, as in an event's row. */
static const struct schema_node *describe_field(struct proto_file *file, const struct proto_field *field)
{
    struct arena *arena = &file->arena;
    const struct proto_message *message = field->message;
    const struct schema_node *item = schema_nullable(
        message ? &file->nodes[message->index] : schema_new_node(scalar_type(field->type), arena), arena);
    if (field->label != PROTO_REPEATED)
        return item;
    bool is_object = message && message->is_map_entry && message->fields[0].type == PROTO_STRING;
    struct schema_node *list = schema_new_node((struct type){.kind = TYPE_JSON}, arena);
    list->wire = is_object ? WIRE_MAP : WIRE_ARRAY;
    list->items = is_object ? describe_field(file, &message->fields[1]) : item;
    return schema_nullable(list, arena);
}

static void describe_messages(struct proto_file *file)
{
    uint32_t count = file->descriptors.message_count;
    file->nodes = arena_alloc(&file->arena, count * sizeof *file->nodes);
    file->schemas = memory_new(count + 1, sizeof *file->schemas);
    for (uint32_t i = 0; i < count; i++) {
        struct proto_message *message = file->descriptors.messages[i];
        message->meaning = well_known_meaning(message);
        if (!message->meaning)
            file->nodes[i] = (struct schema_node){
                WIRE_RECORD, {.kind = TYPE_JSON}, message->name, .count = message->field_count};
        else
            file->nodes[i] =
                *schema_new_node(message->meaning == MEANING_WRAPPER ? scalar_type(message->fields[0].type)
                                                                     : well_known_type(message->meaning),
                                 &file->arena);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct proto_field *fields = file->descriptors.messages[i]->fields;
        struct schema_part *parts = arena_alloc(&file->arena, file->nodes[i].count * sizeof *parts);
        for (uint32_t part = 0; part < file->nodes[i].count; part++)
            parts[part] = (struct schema_part){fields[part].name, describe_field(file, &fields[part])};
        file->nodes[i].parts = parts;
    }
}

static struct proto_source source_of(const char *name, struct bytes text, struct arena *arena)
{
    struct buffer decoded = {0};
    bool is_serialized = text.size && text_from_base64(&decoded, text);
    struct proto_source source = {name, is_serialized ? arena_copy(arena, buffer_bytes(&decoded)) : text,
                                  is_serialized};
    buffer_free(&decoded);
    return source;
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void digest_sources(const struct proto_source *sources, size_t count, char digest[DIGEST_MAX_BYTES])
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add_sized(&text, bytes_of(sources[i].name));
        buffer_add_char(&text, (char)sources[i].is_serialized);
        buffer_add_sized(&text, sources[i].content);
    }
    digest_run(DIGEST_SHA256, buffer_bytes(&text), digest);
    buffer_free(&text);
}

bool proto_file_compile(struct bytes text, const struct strings *names, const struct strings *references,
                        struct proto_file **out, struct error *err)
{
    const struct protobuf_calls *calls;
    if (!module_load("protobuf", (const void **)&calls, err))
        return error_hint(err, "Protobuf needs libprotobuf, and the module that is built with snapcdc; "
                               "install snapcdc's .deb or image, or use cmake --install");
    struct arena scratch = {0};
    size_t given = 1 + references->count, count = given + protobuf_standard_file_count;
    struct proto_source *sources = arena_alloc(&scratch, count * sizeof *sources);
    sources[0] = source_of("its text", text, &scratch);
    for (size_t i = 0; i < references->count; i++)
        sources[1 + i] = source_of(names->items[i], bytes_of(references->items[i]), &scratch);
    memcpy(sources + given, protobuf_standard_files, protobuf_standard_file_count * sizeof *sources);

    struct proto_file *file = memory_new(1, sizeof *file);
    digest_sources(sources, count, file->digest);
    bool ok = calls->describe(sources, count, allocate, &file->arena, &file->descriptors, err);
    arena_free(&scratch);
    if (!ok) {
        proto_file_free(file);
        return false;
    }
    describe_messages(file);
    *out = file;
    return true;
}

void proto_file_free(struct proto_file *file)
{
    if (!file)
        return;
    for (uint32_t i = 0; file->schemas && i < file->descriptors.message_count; i++)
        schema_free(file->schemas[i]);
    free((void *)file->schemas);
    arena_free(&file->arena);
    free(file);
}

static const struct schema *schema_of(struct proto_file *file, const struct proto_message *message)
{
    struct schema *known = file->schemas[message->index];
    if (known)
        return known;
    struct schema *made = memory_new(1, sizeof *made);
    made->protobuf = message;
    made->root = &file->nodes[message->index];
    made->row = message->meaning ? NULL : made->root;
    /* A record's own bytes say which of the file's messages it is. */
    made->shape = (struct shape){
        .id = shape_new_id(), .padded = true, .schema_digest = {file->digest, sizeof file->digest}};
    if (made->row)
        schema_columns(made->row, &made->shape.columns);
    if (atomic_compare_exchange_strong(&file->schemas[message->index], &known, made))
        return made;
    schema_free(made); /* another thread was quicker */
    return known;
}

bool proto_file_select(struct proto_file *file, struct bytes *data, const struct schema **schema,
                       struct error *err)
{
    const struct proto_message *message = &file->descriptors.file;
    int64_t count = 0, index = 0;
    bool ok = zigzag_take(data, &count) && count >= 0;
    /* An empty list of indexes means the first message. */
    for (int64_t i = 0; ok && i < MAX_OF(count, 1); i++) {
        ok = (!count || zigzag_take(data, &index)) && index >= 0 && index < message->nested_count;
        message = ok ? message->nested[index] : message;
    }
    if (!ok || message->is_map_entry)
        return error_set(err, ERROR_INPUT,
                         "the record's message indexes name no message of its Protobuf schema");
    if (message->field_count > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "%s is past the limit of %d columns", message->name,
                         LIMIT_COLUMNS);
    *schema = schema_of(file, message);
    return true;
}
