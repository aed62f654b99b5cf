#include "state/sorted_run.h"

#include "base/hints.h"
#include "base/memory.h"

enum {
    CHECKSUM_BYTES = 8,
    BLOCK_BYTES = 4 * 4096 - 16, /* four pages, less LMDB's header */
    TRANSACTION_BYTES = 4 * 1024 * 1024,
};

void entry_pack(struct buffer *out, const struct entry *entry)
{
    size_t second = entry->fingerprint.size | (entry->at.scope ? PACKED_HAS_SCOPE : 0) |
                    (entry->window.size ? PACKED_HAS_WINDOW : 0);
    buffer_add_sized(out, entry->at.key);
    buffer_add_char(out, (char)(entry->hash.size | (second ? PACKED_HAS_SECOND_BYTE : 0) |
                                (entry->row.size ? PACKED_HAS_ROW : 0) |
                                (entry->absent_run ? PACKED_HAS_MARK : 0)));
    if (second)
        buffer_add_char(out, (char)second);
    buffer_add_bytes(out, entry->hash);
    buffer_add_bytes(out, entry->fingerprint);
    if (entry->at.scope)
        buffer_add_be64(out, entry->at.scope);
    if (entry->window.size)
        buffer_add_sized(out, entry->window);
    if (entry->row.size)
        buffer_add_sized(out, entry->row);
    if (entry->absent_run) {
        buffer_add_varint(out, entry->absent_seq);
        buffer_add_varint(out, entry->absent_run);
    }
}

static bool take_byte(struct bytes *rest, unsigned *out)
{
    struct bytes taken;
    if (!bytes_take(rest, 1, &taken))
        return false;
    *out = (unsigned char)taken.data[0];
    return true;
}

bool entry_unpack(struct bytes *rest, struct entry *entry)
{
    struct bytes key, scope;
    unsigned first, second = 0;
    if (!bytes_take_sized(rest, &key) || !take_byte(rest, &first) ||
        (first & PACKED_HAS_SECOND_BYTE && !take_byte(rest, &second)) ||
        !bytes_take(rest, first & PACKED_HASH_SIZE_MASK, &entry->hash) ||
        !bytes_take(rest, second & PACKED_FINGERPRINT_SIZE_MASK, &entry->fingerprint) ||
        !bytes_take(rest, second & PACKED_HAS_SCOPE ? sizeof(uint64_t) : 0, &scope))
        return false;
    entry->at = position_in(scope.size ? bytes_get_be64(scope.data) : SCOPE_NONE, key);
    entry->window = entry->row = (struct bytes){0};
    entry->absent_seq = entry->absent_run = 0;
    return (!(second & PACKED_HAS_WINDOW) || bytes_take_sized(rest, &entry->window)) &&
           (!(first & PACKED_HAS_ROW) || bytes_take_sized(rest, &entry->row)) &&
           (!(first & PACKED_HAS_MARK) ||
            (bytes_take_varint(rest, &entry->absent_seq) && bytes_take_varint(rest, &entry->absent_run)));
}

struct bytes block_key(char key[BLOCK_KEY_BYTES], const struct sorted_run *run, position_prefix last,
                       uint64_t number)
{
    size_t size = run->format == 1 ? BLOCK_KEY_BYTES - sizeof(uint64_t) : BLOCK_KEY_BYTES;
    bytes_put_be64(key, run->id);
    bytes_put_be64(key + 8, (uint64_t)(last >> 64));
    bytes_put_be64(key + size - 16, (uint64_t)last);
    bytes_put_be64(key + size - 8, number);
    return (struct bytes){key, size};
}

static uint64_t block_checksum(struct bytes key, struct bytes entries)
{
    return digest_quick(entries, 0) ^ digest_quick(key, 0);
}

void sorted_run_seal(struct sorted_run_writer *writer, struct sorted_run *run)
{
    char room[BLOCK_KEY_BYTES];
    if (!writer->block.size)
        return;
    struct bytes key = block_key(room, run, run->last, run->blocks++);
    buffer_add_sized(&writer->records, key);
    buffer_add_varint(&writer->records, CHECKSUM_BYTES + writer->block.size);
    buffer_add_be64(&writer->records, block_checksum(key, buffer_bytes(&writer->block)));
    buffer_add_bytes(&writer->records, buffer_bytes(&writer->block));
    writer->block.size = 0;
}

bool sorted_run_flush(struct sorted_run_writer *writer, struct error *err)
{
    bool ok = !writer->records.size || datafile_put(writer->datafile, buffer_bytes(&writer->records), err);
    writer->records.size = 0;
    return ok;
}

bool sorted_run_add(struct sorted_run_writer *writer, struct sorted_run *run, position_prefix prefix,
                    struct bytes packed, struct error *err)
{
    if (CHECKSUM_BYTES + writer->block.size + packed.size > BLOCK_BYTES)
        sorted_run_seal(writer, run);
    buffer_add_bytes(&writer->block, packed);
    run->entries++;
    run->bytes += packed.size;
    run->last = prefix;
    return writer->records.size < TRANSACTION_BYTES || sorted_run_flush(writer, err);
}

void sorted_run_writer_free(struct sorted_run_writer *writer)
{
    buffer_free(&writer->block);
    buffer_free(&writer->records);
}

static uint64_t block_number(const struct sorted_run_reader *reader)
{
    return bytes_get_be64(reader->key.data + reader->key.size - 8);
}

static bool damaged(const struct sorted_run_reader *reader, const char *cause, struct error *err)
{
    return datafile_damaged(datafile_path(reader->datafile), cause, err);
}

/* A `number` above 0 is the block's own; otherwise it is the first that reaches the prefix. */
OUT_OF_LINE static bool load_block(struct sorted_run_reader *reader, position_prefix prefix, uint64_t number,
                                   struct error *err)
{
    char room[BLOCK_KEY_BYTES];
    struct bytes from = block_key(room, &reader->run, prefix, number);
    if (!datafile_find(reader->datafile, from, &reader->key, &reader->block, err))
        return false;
    if (reader->key.size != from.size || bytes_get_be64(reader->key.data) != reader->run.id ||
        block_number(reader) >= reader->run.blocks || ((number || !prefix) && block_number(reader) != number))
        return damaged(reader, "a block is missing", err);
    struct bytes checksum;
    reader->rest = buffer_bytes(&reader->block);
    if (!bytes_take(&reader->rest, CHECKSUM_BYTES, &checksum) ||
        bytes_get_be64(checksum.data) != block_checksum(buffer_bytes(&reader->key), reader->rest))
        return damaged(reader, "a block does not match its checksum", err);
    return true;
}

bool sorted_run_next(struct sorted_run_reader *reader, struct error *err)
{
    if (!reader->rest.size) {
        reader->ended = block_number(reader) + 1 == reader->run.blocks;
        if (reader->ended)
            return true;
        if (!load_block(reader, reader->prefix, block_number(reader) + 1, err))
            return false;
    }
    reader->packed.data = reader->rest.data;
    if (!entry_unpack(&reader->rest, &reader->entry))
        return damaged(reader, "an entry is cut short", err);
    reader->prefix = prefix_of(reader->entry.at.scope, reader->entry.at.digest);
    reader->packed.size = (size_t)(reader->rest.data - reader->packed.data);
    return true;
}

bool sorted_run_seek(struct sorted_run_reader *reader, position_prefix prefix, struct error *err)
{
    reader->ended = !reader->run.blocks || prefix > reader->run.last;
    if (reader->ended)
        return true;
    bool ok = load_block(reader, prefix, 0, err);
    do
        ok = ok && sorted_run_next(reader, err);
    while (ok && !reader->ended && reader->prefix < prefix);
    return ok;
}

void sorted_run_reader_free(struct sorted_run_reader *reader)
{
    buffer_free(&reader->key);
    buffer_free(&reader->block);
}
