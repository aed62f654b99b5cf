#include "state/sorted_run.h"

#include "base/hints.h"
#include "base/memory.h"

enum {
    CHECKSUM_BYTES = 8,
    BLOCK_BYTES = 4 * 4096 - 16, /* four pages, less LMDB's header */
    TRANSACTION_BYTES = 4 * 1024 * 1024,
    HASH_SIZE_MASK = 0x3F,
    HAS_ROW = 0x40,
    HAS_MARK = 0x80,
};

void entry_pack(struct buffer *out, const struct entry *entry)
{
    buffer_add_sized(out, entry->at.key);
    buffer_add_char(
        out, (char)(entry->hash.size | (entry->row.size ? HAS_ROW : 0) | (entry->absent_run ? HAS_MARK : 0)));
    buffer_add_bytes(out, entry->hash);
    if (entry->row.size)
        buffer_add_sized(out, entry->row);
    if (entry->absent_run) {
        buffer_add_varint(out, entry->absent_seq);
        buffer_add_varint(out, entry->absent_run);
    }
}

bool entry_unpack(struct bytes *rest, struct entry *entry)
{
    struct bytes key, head;
    if (!bytes_take_sized(rest, &key) || !bytes_take(rest, 1, &head))
        return false;
    unsigned flags = (unsigned char)head.data[0];
    *entry = (struct entry){.at = position_of(key)};
    return bytes_take(rest, flags & HASH_SIZE_MASK, &entry->hash) &&
           (!(flags & HAS_ROW) || bytes_take_sized(rest, &entry->row)) &&
           (!(flags & HAS_MARK) ||
            (bytes_take_varint(rest, &entry->absent_seq) && bytes_take_varint(rest, &entry->absent_run)));
}

void block_key(char key[BLOCK_KEY_BYTES], uint64_t run_id, uint64_t digest, uint64_t number)
{
    bytes_put_be64(key, run_id);
    bytes_put_be64(key + 8, digest);
    bytes_put_be64(key + 16, number);
}

static uint64_t block_checksum(struct bytes key, struct bytes entries)
{
    return digest_quick(entries, 0) ^ digest_quick(key, 0);
}

void sorted_run_seal(struct sorted_run_writer *writer, struct sorted_run *run)
{
    char key[BLOCK_KEY_BYTES];
    if (!writer->block.size)
        return;
    block_key(key, run->id, run->last_digest, run->blocks++);
    buffer_add_sized(&writer->records, (struct bytes){key, sizeof key});
    buffer_add_varint(&writer->records, CHECKSUM_BYTES + writer->block.size);
    buffer_add_be64(&writer->records,
                    block_checksum((struct bytes){key, sizeof key}, buffer_bytes(&writer->block)));
    buffer_add_bytes(&writer->records, buffer_bytes(&writer->block));
    writer->block.size = 0;
}

bool sorted_run_flush(struct sorted_run_writer *writer, struct error *err)
{
    bool ok = !writer->records.size || datafile_put(writer->datafile, buffer_bytes(&writer->records), err);
    writer->records.size = 0;
    return ok;
}

bool sorted_run_add(struct sorted_run_writer *writer, struct sorted_run *run, uint64_t digest,
                    struct bytes packed, struct error *err)
{
    if (CHECKSUM_BYTES + writer->block.size + packed.size > BLOCK_BYTES)
        sorted_run_seal(writer, run);
    buffer_add_bytes(&writer->block, packed);
    run->entries++;
    run->bytes += packed.size;
    run->last_digest = digest;
    return writer->records.size < TRANSACTION_BYTES || sorted_run_flush(writer, err);
}

void sorted_run_writer_free(struct sorted_run_writer *writer)
{
    buffer_free(&writer->block);
    buffer_free(&writer->records);
}

static uint64_t block_number(const struct sorted_run_reader *reader)
{
    return bytes_get_be64(reader->key.data + 16);
}

static bool damaged(const struct sorted_run_reader *reader, const char *cause, struct error *err)
{
    return datafile_damaged(datafile_path(reader->datafile), cause, err);
}

/* A `number` above 0 is the block's own; otherwise it is the first that reaches the digest. */
OUT_OF_LINE static bool load_block(struct sorted_run_reader *reader, uint64_t digest, uint64_t number,
                                   struct error *err)
{
    char from[BLOCK_KEY_BYTES];
    block_key(from, reader->run.id, digest, number);
    if (!datafile_find(reader->datafile, (struct bytes){from, sizeof from}, &reader->key, &reader->block,
                       err))
        return false;
    if (reader->key.size != BLOCK_KEY_BYTES || bytes_get_be64(reader->key.data) != reader->run.id ||
        block_number(reader) >= reader->run.blocks || ((number || !digest) && block_number(reader) != number))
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
        if (!load_block(reader, bytes_get_be64(reader->key.data + 8), block_number(reader) + 1, err))
            return false;
    }
    reader->packed.data = reader->rest.data;
    if (!entry_unpack(&reader->rest, &reader->entry))
        return damaged(reader, "an entry is cut short", err);
    reader->packed.size = (size_t)(reader->rest.data - reader->packed.data);
    return true;
}

bool sorted_run_seek(struct sorted_run_reader *reader, uint64_t digest, struct error *err)
{
    reader->ended = !reader->run.blocks || digest > reader->run.last_digest;
    if (reader->ended)
        return true;
    bool ok = load_block(reader, digest, 0, err);
    do
        ok = ok && sorted_run_next(reader, err);
    while (ok && !reader->ended && reader->entry.at.digest < digest);
    return ok;
}

void sorted_run_reader_free(struct sorted_run_reader *reader)
{
    buffer_free(&reader->key);
    buffer_free(&reader->block);
}
