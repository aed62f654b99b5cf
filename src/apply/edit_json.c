/* An edit as a json event, which is how refused ones are kept. */
#include "apply/edits.h"

#include <inttypes.h>

#include "json/write.h"

static void write_cells(const struct edits *edits, const struct cell *cells, size_t count, struct buffer *out)
{
    buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_write_text(out, edits->fields[cells[i].field].name);
        buffer_add_char(out, ':');
        json_write(out, &cells[i].value);
    }
    buffer_add_char(out, '}');
}

static void write_text(struct buffer *out, const char *prefix, struct bytes text)
{
    buffer_add_string(out, prefix);
    if (text.size)
        json_write_text(out, text);
    else
        buffer_add_string(out, "null");
}

static void write_value(struct buffer *out, const char *prefix, const struct value *value)
{
    buffer_add_string(out, prefix);
    json_write(out, value);
}

void edits_write_change(const struct change *change, struct buffer *out)
{
    bool has_own_name = change->format == OUTPUT_JSON || change->format == OUTPUT_AVRO;
    write_text(out, "{\"op\":", has_own_name ? change->op_name : bytes_of(op_names[change->op]));
    write_text(out, ",\"stream\":", change->stream);
    write_value(out, ",\"key\":", &change->key);
    write_value(out, ",\"before\":", &change->before);
    write_value(out, ",\"after\":", &change->after);
    write_value(out, ",\"diff\":", &change->diff);
    write_text(out, ",\"hash\":", change->hash);
    if (change->hop_hash.size)
        write_text(out, ",\"hop_hash\":", change->hop_hash);
    write_text(out, ",\"snapshot\":", change->snapshot);
    buffer_add_string(out, ",\"seq\":");
    text_add_int64(out, (int64_t)change->seq);
    buffer_add_string(out, ",\"ts_ms\":");
    text_add_int64(out, change->ts_ms);
    buffer_add_char(out, '}');
}

void edits_write(const struct edits *edits, const struct edit *edit, struct buffer *out)
{
    if (edits->whole_events) {
        buffer_add_bytes(out, edit->json);
        return;
    }
    buffer_format(out, "{\"op\":\"%s\",\"stream\":", op_names[edit->op]);
    json_write_text(out, bytes_of(edit->stamp->stream));
    buffer_add_string(out, ",\"key\":");
    if (edits->key_count)
        write_cells(edits, edit->cells, edits->key_count, out);
    else
        buffer_add_string(out, "null");
    buffer_add_string(out, ",\"after\":");
    if (edit->op != OP_DELETED)
        write_cells(edits, edit->cells, edit->cell_count, out);
    else
        buffer_add_string(out, "null");
    buffer_add_string(out, ",\"hash\":");
    json_write_text(out, edit->hash);
    buffer_add_string(out, ",\"snapshot\":");
    json_write_text(out, bytes_of(edit->stamp->snapshot));
    if (edit->order == ORDER_LATE)
        buffer_format(out, ",\"until_ms\":%" PRId64, edit->until_ms);
    buffer_format(out, ",\"seq\":%" PRIu64 ",\"ts_ms\":%" PRId64 "}", edit->stamp->seq, edit->stamp->ts_ms);
}

static struct bytes scalar(const struct value *object, const char *name)
{
    const struct value *value = value_member(object, bytes_of(name));
    return value && (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) ? value_bytes(value)
                                                                               : BYTES("");
}

bool edits_add_failed(struct edits *edits, struct bytes json, const struct value *event, const char *id)
{
    const struct value *key = value_member(event, BYTES("key"));
    const struct value *after = value_member(event, BYTES("after"));
    int op = text_find(op_names, scalar(event, "op"));
    if (edits->whole_events && after) /* its op may have any name */
        op = after->kind == VALUE_NULL ? OP_DELETED : OP_CHANGED;
    int64_t seq = 0;
    int64_t ts_ms = 0;
    if (!key || !after || op < 0 || !text_to_int64(scalar(event, "seq"), &seq) ||
        !text_to_int64(scalar(event, "ts_ms"), &ts_ms))
        return false;
    struct change change = {.op = (enum op)op,
                            .stream = scalar(event, "stream"),
                            .snapshot = scalar(event, "snapshot"),
                            .seq = (uint64_t)seq,
                            .ts_ms = ts_ms,
                            .hash = scalar(event, "hash"),
                            .key = *key,
                            .after = *after};
    struct edit edit = {.retried = true, .json = json};
    memcpy(edit.id, id, sizeof edit.id);
    if (text_to_int64(scalar(event, "until_ms"), &edit.until_ms))
        edit.order = ORDER_LATE;
    return edits_add_as(edits, &change, edit);
}
