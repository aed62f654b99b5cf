#include "row/content_key.h"

#include <inttypes.h>

#include "base/memory.h"

#define HASH "_hash"
#define COPY "_copy"
#define BEFORE_HASH "{\"" HASH "\":\""
#define FIRST_COPY "1}"

static const char *const names[] = {HASH, COPY};
const struct strings content_key_names = {(char **)names, COUNT_OF(names)};

const struct column *content_key_column(struct bytes name)
{
    static const struct column hash = {.name = {HASH, sizeof HASH - 1}, .type.kind = TYPE_TEXT};
    static const struct column copy = {.name = {COPY, sizeof COPY - 1}, .type.kind = TYPE_INT64};
    return bytes_equal(name, hash.name) ? &hash : bytes_equal(name, copy.name) ? &copy : NULL;
}

void content_key_reserve(struct buffer *out, enum digest_kind kind)
{
    buffer_add_string(out, BEFORE_HASH);
    buffer_reserve(out, 2 * digest_size(kind));
    out->size += 2 * digest_size(kind);
    buffer_add_string(out, "\",\"" COPY "\":" FIRST_COPY);
}

void content_key_fill(char *key, enum digest_kind kind, struct bytes encoded)
{
    static const char digits[] = "0123456789abcdef";
    char hash[DIGEST_MAX_BYTES], *hex = key + strlen(BEFORE_HASH);
    digest_run(kind, encoded, hash);
    for (size_t i = 0, size = digest_size(kind); i < size; i++) {
        *hex++ = digits[(unsigned char)hash[i] >> 4];
        *hex++ = digits[hash[i] & 0xF];
    }
}

void content_key_add_copy(struct buffer *out, struct bytes first_key, uint64_t copy)
{
    buffer_add(out, first_key.data, first_key.size - strlen(FIRST_COPY));
    buffer_format(out, "%" PRIu64 "}", copy);
}

void content_key_add_to_row(struct buffer *row, struct bytes key)
{
    if (--row->size > 1)
        buffer_add_char(row, ',');
    buffer_add_bytes(row, bytes_from(key, 1));
}
