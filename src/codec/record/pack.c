#include "codec/record/pack.h"

/* The first byte is not UTF-8 and starts no schema id, so no other reader takes a pack for a row. */
#define PACK_MAGIC "\xffSCP"

enum { PACK_VERSION = 1 };

void pack_add(struct buffer *pack, struct bytes key, struct bytes value)
{
    if (!pack->size) {
        buffer_add_bytes(pack, BYTES(PACK_MAGIC));
        buffer_add_char(pack, PACK_VERSION);
    }
    buffer_add_sized(pack, key);
    buffer_add_sized(pack, value);
}

bool pack_open(struct bytes pack, uint64_t count, struct bytes *rows, struct error *err)
{
    if (pack.size < PACK_START_BYTES || memcmp(pack.data, PACK_MAGIC, PACK_START_BYTES - 1) != 0) {
        error_put(err, ERROR_INPUT, "the record is marked as packed, but its value is not");
        return error_hint(err, "copy packed records without converting their values");
    }
    unsigned version = (unsigned char)pack.data[PACK_START_BYTES - 1];
    if (version != PACK_VERSION) {
        error_put(err, ERROR_INPUT, "the record is packed in format %u, and this release reads format %d",
                  version, PACK_VERSION);
        return error_hint(err, "upgrade the workers, or send the snapshot without --pack");
    }
    struct bytes rest = *rows = bytes_from(pack, PACK_START_BYTES), key, value;
    uint64_t found = 0;
    while (found < count && pack_take(&rest, &key, &value))
        found++;
    if (count && found == count && !rest.size)
        return true;
    error_put(err, ERROR_INPUT, "the packed record does not hold the number of rows that its header gives");
    return error_hint(err, "send the snapshot again");
}
