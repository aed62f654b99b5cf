#include "database/fingerprint.h"

#include "base/digest.h"
#include "base/text.h"
#include "database/buckets.h"
#include "json/write.h"

static uint64_t read_number(const struct value *cell)
{
    int64_t number = 0;
    if (cell->kind == VALUE_NUMBER)
        text_to_int64(value_bytes(cell), &number);
    return (uint64_t)number;
}

struct row_fingerprint fingerprint_of_row(const struct fingerprint_rule *rule, const struct value *cells,
                                          struct buffer *scratch)
{
    if (!rule->column_count)
        return (struct row_fingerprint){read_number(&cells[rule->width]),
                                        read_number(&cells[rule->width + 1])};
    size_t key_bytes = scratch->size = 0;
    for (size_t i = 0; i < rule->column_count; i++) {
        key_bytes = scratch->size;
        json_write(scratch, &cells[rule->columns[i]]);
        buffer_add_char(scratch, ',');
    }
    return (struct row_fingerprint){digest_quick((struct bytes){scratch->data, key_bytes}, 0) & KEY_HASH_MASK,
                                    digest_quick(buffer_bytes(scratch), rule->seed)};
}

/* The key's hash is in the last 4 bytes. */
enum { KEY_HASH_OFFSET = STORED_FINGERPRINT_BYTES - sizeof(uint64_t) };

void fingerprint_store(struct row_fingerprint row, char out[STORED_FINGERPRINT_BYTES])
{
    bytes_put_be64(out + KEY_HASH_OFFSET, row.key_hash);
    bytes_put_be64(out, row.fingerprint);
}

bool fingerprint_load(struct bytes stored, struct row_fingerprint *out)
{
    if (stored.size != STORED_FINGERPRINT_BYTES)
        return false;
    *out = (struct row_fingerprint){bytes_get_be64(stored.data + KEY_HASH_OFFSET) & KEY_HASH_MASK,
                                    bytes_get_be64(stored.data)};
    return true;
}
