#include "event/formats/pinned.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/avro/logical.h"
#include "event/formats/avro_schema.h"
#include "event/formats/typed.h"

/* Between the names of a path. A dot would confuse the column "a.b" with the member b of a. */
#define PATH_MARK "\x1f"

/* Calls visit() on each scalar type of a schema. visit() may change the type. */
struct walk {
    void (*visit)(struct walk *walk, struct type *type);
    struct buffer path;
    const struct column *column; /* that the path starts with */
    struct column_map *pins;

    /* For pinned_update(). */
    const struct writer *writer;
    struct column_map recorded; /* the published types, as the state and the registry have them */
    struct column_map inferred; /* the same, going by the last snapshot's columns */
    struct error *err;
    bool refused;
};

static bool is_decimal(struct type type)
{
    return type.kind == TYPE_DECIMAL || type.kind == TYPE_NUMBER;
}

static bool is_time(struct type type)
{
    return type.kind >= TYPE_DATE && type.kind <= TYPE_LOCAL_TIMESTAMP;
}

static bool is_scaled(struct type type)
{
    return is_decimal(type) || is_time(type);
}

static bool same_meaning(struct type a, struct type b)
{
    return (a.kind == b.kind || (is_decimal(a) && is_decimal(b))) && a.scale == b.scale;
}

static bool is_stored_as_number(struct type type)
{
    return is_time(type) || (type.kind >= TYPE_INT32 && type.kind <= TYPE_DOUBLE);
}

static bool is_stored_as_bytes(struct type type)
{
    return is_decimal(type) || type.kind == TYPE_TEXT || type.kind == TYPE_BYTES || type.kind == TYPE_UUID ||
           (type.kind == TYPE_JSON && !type.avro);
}

/* Whether Avro would let a reader take the one for the other, though they mean different things. It
 * promotes int to long to double, and string to bytes and back. */
static bool is_confusable(struct type a, struct type b)
{
    return (is_scaled(a) || is_scaled(b)) && !same_meaning(a, b) &&
           ((is_stored_as_number(a) && is_stored_as_number(b)) ||
            (is_stored_as_bytes(a) && is_stored_as_bytes(b)) || (is_time(a) && b.kind == TYPE_NUMBER));
}

/* Only with a registry may a consumer read a record with another schema than it was written with. */
static bool uses_registry(const struct writer *writer)
{
    return writer->options.topic && (writer->options.format == OUTPUT_AVRO || writer->options.avro_key);
}

static struct type keep_pinned(const struct writer *writer, struct type pinned, struct type wanted)
{
    /* A big-decimal has no precision, and carries its scale in each value. */
    if (is_decimal(pinned) && !pinned.precision)
        return wanted;
    if (is_decimal(pinned) &&
        (wanted.kind == TYPE_INT32 || wanted.kind == TYPE_INT64 || wanted.kind == TYPE_NUMBER))
        return (struct type){TYPE_NUMBER, MAX_OF(pinned.precision, typed_usual_number.precision),
                             pinned.scale, NULL};
    if (is_decimal(pinned) && is_decimal(wanted)) {
        int32_t whole = wanted.precision - wanted.scale, pinned_whole = pinned.precision - pinned.scale;
        return (struct type){wanted.kind, MAX_OF(whole, pinned_whole) + pinned.scale, pinned.scale, NULL};
    }
    if (is_time(pinned) && pinned.kind == wanted.kind)
        return pinned;
    return uses_registry(writer) && writer->options.format != OUTPUT_DEBEZIUM_CONNECT &&
                   is_confusable(pinned, wanted)
               ? pinned
               : wanted;
}

static json_t *walk_schema(struct walk *walk, json_t *schema);

static void walk_member(struct walk *walk, json_t *schema, const char *member, struct bytes name)
{
    size_t size = walk->path.size;
    if (size)
        add_literal(&walk->path, PATH_MARK);
    buffer_add_bytes(&walk->path, name);
    json_t *changed = walk_schema(walk, json_object_get(schema, member));
    if (changed)
        json_object_set_new(schema, member, changed);
    walk->path.size = size;
}

static void walk_fields(struct walk *walk, const json_t *record)
{
    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *field = json_array_get(fields, i), *name = json_object_get(field, SCHEMA_REAL_NAME);
        name = name ? name : json_object_get(field, "name");
        walk_member(walk, field, "type", (struct bytes){json_string_value(name), json_string_length(name)});
    }
}

/* Of several branches that are not null, only those with a logical type have a meaning to keep. */
static void walk_union(struct walk *walk, json_t *branches)
{
    for (size_t i = 0; i < json_array_size(branches); i++) {
        json_t *branch = json_array_get(branches, i);
        json_t *changed =
            json_array_size(branches) <= 2 || json_is_object(branch) ? walk_schema(walk, branch) : NULL;
        if (changed)
            json_array_set_new(branches, i, changed);
    }
}

/* Gives a schema to put in its place, or NULL. A named type is visited only where it is defined. */
static json_t *walk_schema(struct walk *walk, json_t *schema)
{
    const char *name =
        json_is_object(schema) ? json_doc_get_string(schema, "type") : json_string_value(schema);
    int wire = text_find(wire_names, bytes_of(name));
    if (json_is_array(schema)) {
        walk_union(walk, schema);
    } else if (wire == WIRE_RECORD) {
        walk_fields(walk, schema);
    } else if (wire == WIRE_ARRAY || wire == WIRE_MAP) {
        walk_member(walk, schema, wire == WIRE_ARRAY ? "items" : "values", BYTES("[]"));
    } else if (wire > WIRE_NULL && wire <= WIRE_STRING) {
        struct schema_node node = {.wire = (enum wire)wire};
        logical_recognise(&node, schema);
        struct type type = node.type;
        walk->visit(walk, &type);
        if (!same_meaning(type, node.type) || type.precision != node.type.precision)
            return avro_type_schema(type);
    }
    return NULL;
}

static void walk_columns(struct walk *walk, struct columns *columns)
{
    for (struct column *column = columns->items; column < columns->items + columns->count; column++) {
        walk->column = column;
        buffer_set(&walk->path, column->name);
        if (!column->type.avro) {
            if (column->type.kind != TYPE_UNKNOWN)
                walk->visit(walk, &column->type);
            continue;
        }
        json_t *schema = avro_type_schema(column->type);
        struct buffer text = {0};
        json_decref(walk_schema(walk, schema));
        json_doc_write(&text, schema);
        free((char *)column->type.avro);
        column->type.avro = memory_string(buffer_string(&text));
        buffer_free(&text);
    }
}

static void apply_pin(struct walk *walk, struct type *type)
{
    const struct column *pin = column_map_find(walk->pins, buffer_bytes(&walk->path));
    if (pin && !walk->column->declared)
        *type = keep_pinned(walk->writer, pin->type, *type);
}

void pinned_apply(struct writer *writer)
{
    struct column_map pins = {0};
    struct walk walk = {.visit = apply_pin, .pins = &pins, .writer = writer};
    column_map_add_all(&pins, writer->envelope.pinned);
    if (pins.columns.count && (writer->options.topic || writer->options.logged)) {
        walk_columns(&walk, &writer->typed.row.columns);
        walk_columns(&walk, &writer->typed.earlier.columns);
    }
    buffer_free(&walk.path);
    column_map_free(&pins);
}

static void set_pin(struct walk *walk, struct type *type)
{
    column_map_add(walk->pins, &(struct column){.name = buffer_bytes(&walk->path)})->type = *type;
}

/* Notes the types of the record that is the schema, or is its field `row_field`. */
static bool read_subject(struct walk *walk, enum op op, const char *ending, int row_field)
{
    const struct writer *writer = walk->writer;
    char *subject = memory_format("%s-%s", writer->topics[op].data, ending);
    json_t *schema;
    bool ok = registry_latest(writer->options.registry, subject, &schema, walk->err);
    const json_t *record = schema;
    if (row_field >= 0) {
        const json_t *field = json_array_get(json_object_get(schema, "fields"), (size_t)row_field);
        record = json_array_get(json_object_get(field, "type"), 1);
    }
    walk->path.size = 0;
    walk_fields(walk, record);
    json_decref(schema);
    free(subject);
    return ok;
}

static bool read_subjects(struct walk *walk)
{
    const struct writer *writer = walk->writer;
    bool ok = true;
    for (enum op op = 0; ok && uses_registry(writer) && op < OP_COUNT; op++) {
        if (op && bytes_equal(buffer_bytes(&writer->topics[op]), buffer_bytes(&writer->topics[0])))
            continue;
        ok = writer->options.format == OUTPUT_AVRO ? read_subject(walk, op, "value", FIELD_BEFORE)
                                                   : read_subject(walk, op, "key", -1);
    }
    return ok;
}

static bool is_key(const struct walk *walk)
{
    const struct strings *key = walk->writer->envelope.key;
    for (size_t i = 0; key && i < key->count; i++)
        if (bytes_equal(bytes_of(key->items[i]), buffer_bytes(&walk->path)))
            return true;
    return false;
}

/* --output-schema asks for a type that the pinned one rules out. Each file of a log has its own schema. */
static void report_schema_conflict(struct walk *walk, struct type pinned, struct type given)
{
    char was[TYPED_NAME_BYTES], now[TYPED_NAME_BYTES];
    struct error warning, *err = walk->writer->options.topic ? walk->err : &warning;
    error_put(err, ERROR_USAGE, "--output-schema gives column '%.*s' the type %s, but it was published as %s",
              BYTES_ARGS(text_clip(walk->column->name, 200)), typed_name(given, now),
              typed_name(pinned, was));
    walk->refused |= err != &warning;
    if (err == &warning)
        log_warning("%s; read each file of the log with its own schema", warning.message);
    else
        error_put_hint(err, "a consumer with the old schema would misread it; keep the old type, or run "
                            "`snapcdc reset --resync` and give a new --output-topic");
}

static void update_pin(struct walk *walk, struct type *wanted)
{
    const struct writer *writer = walk->writer;
    if (!writer->format->typed && !is_key(walk))
        return;
    const struct column *pin = column_map_find(&walk->recorded, buffer_bytes(&walk->path));
    bool is_given = walk->column->declared;
    if (!pin && !is_given) {
        pin = column_map_find(&walk->inferred, buffer_bytes(&walk->path));
        pin = pin && is_scaled(pin->type) ? pin : NULL;
    }
    struct type type = pin ? keep_pinned(writer, pin->type, *wanted) : *wanted;
    /* Shards see different values, and must choose the same scale without talking to each other. */
    if (!(pin && is_decimal(pin->type)) && !is_given && type.kind == TYPE_NUMBER && writer->options.sharded)
        type = keep_pinned(writer, typed_usual_number, type);
    if (pin && is_given && !same_meaning(type, *wanted) && is_confusable(pin->type, *wanted))
        report_schema_conflict(walk, pin->type, *wanted);
    if (is_given)
        type = *wanted;
    if (is_scaled(type) || !same_meaning(type, *wanted))
        set_pin(walk, &type);
}

bool pinned_update(struct writer *writer, struct columns *out, struct error *err)
{
    struct column_map pins = {0};
    struct walk walk = {.visit = set_pin, .writer = writer, .err = err};
    walk.pins = &walk.inferred;
    walk_columns(&walk, &writer->typed.earlier.columns);
    walk.pins = &walk.recorded;
    column_map_add_all(&walk.recorded, writer->envelope.pinned);
    bool ok = read_subjects(&walk);
    if (ok) {
        walk.visit = update_pin;
        walk.pins = &pins;
        walk_columns(&walk, &writer->typed.row.columns);
    }
    /* A column that has gone may come back. The limit is for rows with ever new names. */
    const struct columns *earlier = writer->envelope.pinned;
    for (size_t i = 0; earlier && i < earlier->count && pins.columns.count < LIMIT_COLUMNS; i++)
        column_map_add(&pins, &earlier->items[i]);
    columns_copy(out, &pins.columns);
    column_map_free(&pins);
    column_map_free(&walk.recorded);
    column_map_free(&walk.inferred);
    buffer_free(&walk.path);
    return ok && !walk.refused;
}
