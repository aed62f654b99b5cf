#include "event/decode.h"

#include "row/calendar.h"
#include "json/parse.h"

static struct value member_of(const struct value *object, struct bytes name)
{
    const struct value *member = value_member(object, name);
    return member ? *member : (struct value){0};
}

static struct bytes text_of(const struct value *object, struct bytes name)
{
    struct value member = member_of(object, name);
    return member.kind == VALUE_TEXT ? value_bytes(&member) : (struct bytes){0};
}

static bool number_of(const struct value *object, struct bytes name, int64_t *number)
{
    struct value member = member_of(object, name);
    *number = 0;
    return member.kind == VALUE_NULL ||
           (member.kind == VALUE_NUMBER && text_to_int64(value_bytes(&member), number));
}

bool event_has_envelope(const struct value *document)
{
    return text_of(document, BYTES("op")).data &&
           (value_member(document, BYTES("after")) || value_member(document, BYTES("key")) ||
            value_member(document, BYTES("before")));
}

static void take_whole(const struct value *unfit, struct bytes name, struct value *part)
{
    struct value whole = member_of(unfit, name);
    if (whole.kind == VALUE_OBJECT)
        *part = whole;
}

static bool is_row(struct value value)
{
    return value.kind == VALUE_OBJECT || value.kind == VALUE_NULL;
}

static struct bytes debezium_op(struct bytes letter)
{
    static const char *const letters[] = {
        [OP_NEW] = "c", [OP_CHANGED] = "u", [OP_DELETED] = "d", [OP_IDENTICAL] = "r", NULL};
    int op = text_find(letters, letter);
    return op < 0 ? letter : bytes_of(op_names[op]);
}

bool event_from_envelope(const struct value *document, struct change *change, struct error *err)
{
    const struct value *source = value_member(document, BYTES("source"));
    bool debezium = source && source->kind == VALUE_OBJECT && !value_member(document, BYTES("key"));
    const struct value *about = debezium ? source : document;
    change->format = debezium ? OUTPUT_DEBEZIUM : OUTPUT_JSON;
    change->op_name = text_of(document, BYTES("op"));
    change->stream = text_of(about, debezium ? BYTES("name") : BYTES("stream"));
    change->snapshot = text_of(about, debezium ? BYTES("snapshot_id") : BYTES("snapshot"));
    change->hash = text_of(about, BYTES("hash"));
    change->hop_hash = text_of(about, BYTES("hop_hash"));
    change->before = member_of(document, BYTES("before"));
    change->after = member_of(document, BYTES("after"));
    if (debezium) {
        change->op_name = debezium_op(change->op_name);
        change->key = member_of(source, BYTES("key"));
        take_whole(source, BYTES("unfit_before"), &change->before);
    } else {
        const struct value *unfit = value_member(document, BYTES("unfit"));
        change->key = member_of(document, BYTES("key"));
        change->diff = member_of(document, BYTES("diff"));
        take_whole(unfit, BYTES("key"), &change->key);
        take_whole(unfit, BYTES("before"), &change->before);
        take_whole(unfit, BYTES("diff"), &change->diff);
    }
    int64_t seq;
    if (!number_of(about, BYTES("seq"), &seq) || seq < 0 || !number_of(about, BYTES("ts_ms"), &change->ts_ms))
        return error_set(err, ERROR_INPUT, "an event's seq and ts_ms must be whole numbers");
    change->seq = (uint64_t)seq;
    if (!is_row(change->key) || !is_row(change->before) || !is_row(change->after) || !is_row(change->diff))
        return error_set(err, ERROR_INPUT, "an event's key, before, after and diff must be objects or null");
    return true;
}

/* False if the member is not one of --meta-fields. The snapshot's id is in a header too. */
static bool take_meta_field(const struct member *member, struct change *change)
{
    bool is_text = member->value.kind == VALUE_TEXT || member->value.kind == VALUE_NUMBER;
    struct bytes text = is_text ? value_bytes(&member->value) : BYTES("");
    int64_t number;
    if (bytes_equal(member->name, BYTES(META_FIELD_SEQ)) && text_to_int64(text, &number)) {
        change->seq = (uint64_t)number;
        return true;
    }
    if (bytes_equal(member->name, BYTES(META_FIELD_TIME)) &&
        calendar_number((struct type){.kind = TYPE_TIMESTAMP, .scale = 3}, text, &number)) {
        change->ts_ms = number;
        return true;
    }
    return bytes_equal(member->name, BYTES(META_FIELD_SNAPSHOT));
}

void event_from_row(const struct value *document, const struct event_reader_options *options,
                    struct arena *arena, struct change *change)
{
    struct bytes op = options->op_field ? text_of(document, bytes_of(options->op_field)) : (struct bytes){0};
    change->format = op.data ? OUTPUT_FLAT : OUTPUT_UPSERT;
    change->after = *document;
    if (!op.data)
        return;
    change->op_name = op;
    struct member *members = arena_alloc(arena, document->size * sizeof *members);
    change->after = (struct value){.members = members, .kind = VALUE_OBJECT};
    for (uint32_t i = 0; i < document->size; i++) {
        const struct member *member = &document->members[i];
        if (options->diff_field && bytes_equal(member->name, bytes_of(options->diff_field)))
            change->diff = member->value;
        else if (!bytes_equal(member->name, bytes_of(options->op_field)) &&
                 !(options->meta_fields && take_meta_field(member, change)))
            members[change->after.size++] = *member;
    }
}

/* Takes a cell and its comma; after the last, *rest has NULL data. Only a bare empty cell is null. */
static struct value take_cell(struct bytes *rest, struct arena *arena)
{
    size_t end = 0;
    for (bool quoted = false; end < rest->size && (quoted || rest->data[end] != ','); end++)
        quoted ^= rest->data[end] == '"';
    struct bytes cell = {rest->data, end};
    *rest = end < rest->size ? bytes_from(*rest, end + 1) : (struct bytes){0};
    if (cell.size < 2 || cell.data[0] != '"')
        return value_of(cell.size ? VALUE_TEXT : VALUE_NULL, cell);
    char *text = arena_alloc(arena, cell.size);
    size_t size = 0;
    for (size_t i = 1; i + 1 < cell.size; i += cell.data[i] == '"' ? 2 : 1)
        text[size++] = cell.data[i];
    return value_of(VALUE_TEXT, (struct bytes){text, size});
}

bool event_split_csv(struct bytes header, struct bytes line, struct arena *arena, struct value *out,
                     struct error *err)
{
    if (!json_valid_utf8(header) || !json_valid_utf8(line))
        return error_set(err, ERROR_INPUT, "a csv event is not UTF-8");
    size_t limit = 1;
    for (size_t i = 0; i < header.size; i++)
        limit += header.data[i] == ',';
    struct member *members = arena_alloc(arena, limit * sizeof *members);
    *out = (struct value){.members = members, .kind = VALUE_OBJECT};
    while (header.data && line.data) {
        struct value name = take_cell(&header, arena);
        members[out->size++] = (struct member){value_bytes(&name), take_cell(&line, arena)};
    }
    return (!header.data && !line.data) ||
           error_set(err, ERROR_INPUT, "a csv event's cells do not match its header");
}
