/* A field may occur anywhere in a message, and any number of times: the last scalar wins, messages are
 * merged, and repeated fields are joined. So a first pass notes what each field has, and a second, where
 * needed, gathers the fields that have several parts. */
#include "codec/protobuf/message.h"

#include <stdlib.h>

#include "codec/protobuf/scalar.h"
#include "codec/protobuf/well_known.h"
#include "json/number.h"

/* A field that a record lacks takes no bytes there, so values are counted at about their size as JSON. */
enum { MEMBER_COST_BYTES = 8, ITEM_COST_BYTES = 2 };

struct reader {
    struct arena *arena;
    struct error *err;
    int64_t budget_bytes;
    int depth; /* of arrays and objects */
};

/* What the first pass found of one field. */
struct slot {
    struct proto_entry last;
    const char *from;    /* the end of its first occurrence, since its oneof last had another member */
    size_t count, bytes; /* of occurrences, or of a repeated field's items */
    void *gathered;      /* the items, or the bytes of a message's parts */
    size_t filled;
};

static bool decode_message(struct reader *reader, const struct proto_message *message, struct bytes data,
                           struct value *out);

static bool spend(struct reader *reader, size_t bytes)
{
    reader->budget_bytes -= (int64_t)bytes;
    return reader->budget_bytes >= 0 ||
           error_set(reader->err, ERROR_INPUT, "the row is past the limit of 16 MiB");
}

static bool may_nest(const struct reader *reader)
{
    return reader->depth < LIMIT_NESTING ||
           error_set(reader->err, ERROR_INPUT, "the row is past the nesting limit of %d", LIMIT_NESTING);
}

static bool malformed(const struct reader *reader)
{
    return error_set(reader->err, ERROR_INPUT, "a Protobuf message is cut short or malformed");
}

static void *zeroed(struct arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

/* -1 for a field that the schema lacks. */
static int32_t field_index(const struct proto_message *message, uint32_t number)
{
    if (number <= message->field_count && message->fields[number - 1].number == (int32_t)number)
        return (int32_t)number - 1;
    const struct proto_number *found =
        proto_find_number(message->by_number, message->field_count, (int32_t)number);
    return found ? (int32_t)found->index : -1;
}

static bool is_packed(const struct proto_field *field, const struct proto_entry *entry)
{
    return entry->wire == PROTO_LEN && field->label == PROTO_REPEATED && !field->message &&
           proto_wire_of(field->type) != PROTO_LEN;
}

static bool note_entry(struct reader *reader, const struct proto_field *field,
                       const struct proto_entry *entry, struct slot *slot)
{
    enum proto_wire wire = proto_wire_of(field->type);
    if (is_packed(field, entry)) {
        uint64_t unused;
        for (struct bytes items = entry->data; items.size; slot->count++)
            if (!proto_take_number(&items, wire, &unused))
                return malformed(reader);
        return true;
    }
    if (entry->wire != wire)
        return error_set(reader->err, ERROR_INPUT,
                         "the field %s has the wrong wire type, so the record's schema is another",
                         field->name.data);
    slot->last = *entry;
    slot->count++;
    slot->bytes += entry->data.size;
    return true;
}

static bool scan(struct reader *reader, const struct proto_message *message, struct bytes rest,
                 struct slot *slots)
{
    struct slot **chosen = (struct slot **)zeroed(reader->arena, message->oneof_count * sizeof(void *));
    while (rest.size) {
        struct proto_entry entry;
        if (!proto_take_entry(&rest, &entry))
            return malformed(reader);
        int32_t index = field_index(message, entry.number);
        if (index < 0)
            continue;
        const struct proto_field *field = &message->fields[index];
        struct slot *slot = &slots[index];
        if (field->oneof >= 0 && chosen[field->oneof] != slot) {
            if (chosen[field->oneof])
                *chosen[field->oneof] = (struct slot){0};
            chosen[field->oneof] = slot;
        }
        slot->from = slot->from ? slot->from : rest.data;
        if (!note_entry(reader, field, &entry, slot))
            return false;
    }
    return true;
}

static bool decode_entry(struct reader *reader, const struct proto_field *field,
                         const struct proto_entry *entry, struct value *out)
{
    if (field->message)
        return decode_message(reader, field->message, entry->data, out);
    return proto_scalar(field, entry, reader->arena, out, reader->err) && spend(reader, out->size);
}

static bool gather_items(struct reader *reader, const struct proto_field *field, struct proto_entry entry,
                         struct slot *slot)
{
    struct value *items = slot->gathered;
    /* The entries of a map that becomes an object are not a level of their own. */
    int levels =
        !(field->message && field->message->is_map_entry && field->message->fields[0].type == PROTO_STRING);
    bool ok = true;
    reader->depth += levels;
    if (!is_packed(field, &entry))
        ok = decode_entry(reader, field, &entry, &items[slot->filled++]);
    else
        while (ok && proto_take_number(&entry.data, proto_wire_of(field->type), &entry.bits))
            ok = decode_entry(reader, field, &entry, &items[slot->filled++]);
    reader->depth -= levels;
    return ok;
}

/* Two encodings of a message, end to end, are the encoding of their merger. */
static bool gather(struct reader *reader, const struct proto_message *message, struct bytes rest,
                   struct slot *slots)
{
    for (struct proto_entry entry; proto_take_entry(&rest, &entry);) {
        int32_t index = field_index(message, entry.number);
        if (index < 0 || !slots[index].gathered || rest.data < slots[index].from)
            continue;
        const struct proto_field *field = &message->fields[index];
        struct slot *slot = &slots[index];
        if (field->label != PROTO_REPEATED) {
            memcpy((char *)slot->gathered + slot->filled, entry.data.data, entry.data.size);
            slot->filled += entry.data.size;
            slot->last.data = (struct bytes){slot->gathered, slot->filled};
        } else if (!gather_items(reader, field, entry, slot)) {
            return false;
        }
    }
    return true;
}

static bool fill_slots(struct reader *reader, const struct proto_message *message, struct bytes data,
                       struct slot *slots)
{
    if (!scan(reader, message, data, slots))
        return false;
    bool has_parts = false;
    for (uint32_t i = 0; i < message->field_count; i++) {
        struct slot *slot = &slots[i];
        bool repeats = message->fields[i].label == PROTO_REPEATED;
        if (repeats && !may_nest(reader))
            return false;
        if (repeats ? !slot->count : slot->count < 2 || !message->fields[i].message)
            continue;
        if (!spend(reader, repeats ? slot->count * ITEM_COST_BYTES : slot->bytes))
            return false;
        slot->gathered =
            arena_alloc(reader->arena, repeats ? slot->count * sizeof(struct value) : slot->bytes);
        has_parts = true;
    }
    return !has_parts || gather(reader, message, data, slots);
}

static int compare_keys(const struct value *a, const struct value *b)
{
    const struct value *x = &a->members[0].value, *y = &b->members[0].value;
    if (x->kind == VALUE_NUMBER)
        return number_compare(value_bytes(x), value_bytes(y));
    return x->kind == VALUE_TEXT ? bytes_compare(value_bytes(x), value_bytes(y))
                                 : (int)x->kind - (int)y->kind;
}

static int compare_entries(const void *a, const void *b)
{
    const struct value *x = *(const struct value *const *)a, *y = *(const struct value *const *)b;
    int order = compare_keys(x, y);
    return order ? order : (x > y) - (x < y);
}

/* Writers put a map's entries in any order, so they are sorted. Of equal keys the last wins. */
static void make_map(struct arena *arena, bool has_text_keys, struct value *list)
{
    size_t count = list->size;
    const struct value **sorted = (const struct value **)arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &list->items[i];
    qsort((void *)sorted, count, sizeof(void *), compare_entries);
    void *kept = arena_alloc(arena, count * (has_text_keys ? sizeof(struct member) : sizeof(struct value)));
    *list = (struct value){.items = kept, .kind = has_text_keys ? VALUE_OBJECT : VALUE_ARRAY};
    for (size_t i = 0; i < count; i++) {
        const struct member *pair = sorted[i]->members;
        if (i + 1 < count && compare_keys(sorted[i], sorted[i + 1]) == 0)
            continue;
        if (has_text_keys)
            ((struct member *)kept)[list->size++] =
                (struct member){value_bytes(&pair[0].value), pair[1].value};
        else
            ((struct value *)kept)[list->size++] = *sorted[i];
    }
}

static bool decode_field(struct reader *reader, const struct proto_field *field, struct slot *slot,
                         struct value *out)
{
    *out = (struct value){0};
    if (field->label == PROTO_REPEATED) {
        *out = (struct value){.items = slot->gathered, .size = (uint32_t)slot->filled, .kind = VALUE_ARRAY};
        if (field->message && field->message->is_map_entry)
            make_map(reader->arena, field->message->fields[0].type == PROTO_STRING, out);
        return true;
    }
    if (slot->count)
        return decode_entry(reader, field, &slot->last, out);
    if (field->label == PROTO_IMPLICIT)
        return decode_entry(reader, field, &(struct proto_entry){.data = {field->name.data, 0}}, out);
    return field->label == PROTO_OPTIONAL ||
           error_set(reader->err, ERROR_INPUT, "the required field %s is missing", field->name.data);
}

static bool decode_fields(struct reader *reader, const struct proto_message *message, struct bytes data,
                          struct value *out)
{
    uint32_t count = message->field_count;
    if (!spend(reader, (size_t)count * MEMBER_COST_BYTES))
        return false;
    struct slot *slots = zeroed(reader->arena, count * sizeof *slots);
    struct member *members = arena_alloc(reader->arena, count * sizeof *members);
    if (!fill_slots(reader, message, data, slots))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        members[i].name = message->fields[i].name;
        if (!spend(reader, members[i].name.size) ||
            !decode_field(reader, &message->fields[i], &slots[i], &members[i].value))
            return false;
    }
    *out = (struct value){.members = members, .size = count, .kind = VALUE_OBJECT};
    return true;
}

static bool decode_message(struct reader *reader, const struct proto_message *message, struct bytes data,
                           struct value *out)
{
    /* A well-known type adds no level, and reaches itself only through a repeated field, which does. */
    if (message->meaning)
        return decode_fields(reader, message, data, out) &&
               well_known_convert(message->meaning, reader->arena, out, reader->err) &&
               (out->kind != VALUE_OBJECT || may_nest(reader));
    if (!may_nest(reader))
        return false;
    reader->depth++;
    bool ok = decode_fields(reader, message, data, out);
    reader->depth--;
    return ok;
}

bool proto_decode(const struct schema *schema, struct bytes data, struct arena *arena, struct value *out,
                  struct error *err)
{
    struct reader reader = {arena, err, LIMIT_ROW_BYTES, 0};
    return (data.size <= LIMIT_ROW_BYTES || spend(&reader, data.size)) &&
           decode_message(&reader, schema->protobuf, data, out);
}

bool proto_decode_row(const struct schema *schema, struct bytes data, struct arena *arena, struct row *row,
                      struct error *err)
{
    const struct proto_message *message = schema->protobuf;
    struct reader reader = {arena, err, LIMIT_ROW_BYTES, 1};
    struct slot *slots = zeroed(arena, message->field_count * sizeof *slots);
    struct value *cells = arena_alloc(arena, message->field_count * sizeof *cells);
    /* No cell of a bad row is trusted: a later occurrence of its field may be among what was not read. */
    *row = (struct row){.shape = &schema->shape, .cells = cells};
    if (!schema->row)
        return error_set(err, ERROR_INPUT, "a row must be a message with fields, and not a %s",
                         message->name);
    if ((data.size > LIMIT_ROW_BYTES && !spend(&reader, data.size)) ||
        !fill_slots(&reader, message, data, slots))
        return false;
    for (uint32_t i = 0; i < message->field_count; i++)
        if (!decode_field(&reader, &message->fields[i], &slots[i], &cells[i]))
            return error_wrap(err, "column %s", message->fields[i].name.data);
    return true;
}
