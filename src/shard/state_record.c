#include "shard/state_record.h"

#include <inttypes.h>

#include "base/text.h"

enum { SCOPE_DIGITS = 16 };

void state_record_write_key(struct position at, struct buffer *out)
{
    if (at.scope != SCOPE_NONE)
        buffer_format(out, "%016" PRIx64, at.scope);
    buffer_add_bytes(out, at.key);
}

void state_record_write_value(const struct entry *entry, struct buffer *out)
{
    buffer_add_bytes(out, BYTES("{\"hash\":\""));
    text_add_hex(out, entry->hash);
    buffer_add_char(out, '"');
    if (entry->absent_run)
        buffer_format(out, ",\"absent_seq\":%" PRIu64 ",\"absent_run\":%" PRIu64, entry->absent_seq,
                      entry->absent_run);
    if (entry->window.size) {
        buffer_add_bytes(out, BYTES(",\"window\":\""));
        text_add_hex(out, entry->window);
        buffer_add_char(out, '"');
    }
    if (entry->row.size) {
        buffer_add_bytes(out, BYTES(",\"row\":"));
        buffer_add_bytes(out, entry->row);
    }
    buffer_add_char(out, '}');
}

static bool skip(struct bytes *rest, struct bytes expected)
{
    if (rest->size < expected.size || memcmp(rest->data, expected.data, expected.size) != 0)
        return false;
    *rest = bytes_from(*rest, expected.size);
    return true;
}

/* What stands before the next `stop`, or all that is left. */
static struct bytes take_until(struct bytes *rest, char stop)
{
    const char *end = memchr(rest->data, stop, rest->size);
    struct bytes taken = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = bytes_from(*rest, taken.size);
    return taken;
}

static bool read_key(struct bytes key, struct buffer *scratch, struct position *out)
{
    struct bytes digits;
    uint64_t scope = SCOPE_NONE;
    scratch->size = 0;
    if (key.size && key.data[0] != '{') {
        if (!bytes_take(&key, SCOPE_DIGITS, &digits) || !text_from_hex(scratch, digits))
            return false;
        scope = bytes_get_be64(scratch->data);
    }
    *out = position_in(scope, key);
    return key.size;
}

/* Appends the bytes of a hex string whose opening quote has been read. */
static bool take_hex(struct bytes *rest, struct buffer *out)
{
    return text_from_hex(out, take_until(rest, '"')) && skip(rest, BYTES("\""));
}

bool state_record_read(struct bytes key, struct bytes value, struct buffer *scratch, struct entry *out)
{
    int64_t seq = 0, run = 0;
    *out = (struct entry){0};
    if (!read_key(key, scratch, &out->at))
        return false;
    if (!value.data)
        return true;

    scratch->size = 0;
    if (!value.size || value.data[--value.size] != '}' || !skip(&value, BYTES("{\"hash\":\"")) ||
        !take_hex(&value, scratch) || scratch->size > DIGEST_MAX_BYTES || scratch->size % 2)
        return false;
    size_t hash_bytes = scratch->size;
    if (skip(&value, BYTES(",\"absent_seq\":")) &&
        !(text_to_int64(take_until(&value, ','), &seq) && skip(&value, BYTES(",\"absent_run\":")) &&
          text_to_int64(take_until(&value, ','), &run)))
        return false;
    if ((skip(&value, BYTES(",\"window\":\"")) && !take_hex(&value, scratch)) ||
        (value.size && !skip(&value, BYTES(",\"row\":"))))
        return false;
    out->hash = (struct bytes){scratch->data, hash_bytes};
    out->window = bytes_from(buffer_bytes(scratch), hash_bytes);
    out->row = value;
    out->absent_seq = (uint64_t)seq;
    out->absent_run = (uint64_t)run;
    return true;
}
