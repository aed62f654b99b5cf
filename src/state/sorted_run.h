/* A sorted run: entries in order of position, packed into checksummed blocks of the datafile.
 *
 * A block's key is the sorted run's id, the scope and digest of the block's last entry, and the block's
 * number, each as 8 big-endian bytes. Format 1 has no scope there. Its value is 8 bytes of checksum, over key
 * and entries, then the entries. */
#pragma once

#include "diff/entry.h"
#include "diff/fingerprint.h"
#include "state/datafile.h"

enum { BLOCK_KEY_BYTES = 32, RUN_FORMAT = 2 };

/* Blocks past `blocks` are left over from a crash, and are no part of it. */
struct sorted_run {
    uint64_t id;
    uint64_t blocks, entries, bytes;
    position_prefix last;
    uint64_t format; /* a run of format 1 is read as it is, until it is compacted */
};

/* The byte after an entry's key. A hash has an even size, which leaves the lowest bit free. */
enum {
    PACKED_HAS_SECOND_BYTE = 0x01,
    PACKED_HASH_SIZE_MASK = 0x3E,
    PACKED_HAS_ROW = 0x40,
    PACKED_HAS_MARK = 0x80
};

/* The second byte, which is new in format 2. */
enum { PACKED_FINGERPRINT_SIZE_MASK = 0x1F, PACKED_HAS_SCOPE = 0x20, PACKED_HAS_WINDOW = 0x40 };

/* An entry with no hash says that the key is removed. The digest is not stored. An entry with no scope,
 * window value or fingerprint is packed as in format 1. */
void entry_pack(struct buffer *out, const struct entry *entry);

/* False if `rest` does not start with an entry. */
bool entry_unpack(struct bytes *rest, struct entry *entry);

/* Nearly every entry has only a short key, a hash and a fingerprint. */
struct plain_entry {
    struct bytes key, hash; /* the fingerprint follows, and ends the entry */
};

/* A faster entry_unpack() for such an entry. False for any other, and for the last few of `rest`. */
static inline bool plain_entry_peek(struct bytes rest, struct plain_entry *entry)
{
    enum { MOST_BYTES = 1 + INT8_MAX + 2 + PACKED_HASH_SIZE_MASK + FINGERPRINT_BYTES };
    const unsigned char *packed = (const unsigned char *)rest.data;
    if (rest.size < MOST_BYTES || packed[0] > INT8_MAX)
        return false;
    const size_t key_bytes = packed[0], first = packed[key_bytes + 1], second = packed[key_bytes + 2];
    *entry = (struct plain_entry){{rest.data + 1, key_bytes},
                                  {rest.data + key_bytes + 3, first & PACKED_HASH_SIZE_MASK}};
    return first == (entry->hash.size | PACKED_HAS_SECOND_BYTE) && second == FINGERPRINT_BYTES &&
           entry->hash.size;
}

static inline struct bytes plain_entry_fingerprint(const struct plain_entry *entry)
{
    return (struct bytes){entry->hash.data + entry->hash.size, FINGERPRINT_BYTES};
}

static inline size_t plain_entry_size(const struct plain_entry *entry)
{
    return entry->key.size + 3 + entry->hash.size + FINGERPRINT_BYTES;
}

struct bytes block_key(char key[BLOCK_KEY_BYTES], const struct sorted_run *run, position_prefix last,
                       uint64_t number);

/* Zero it and set the datafile. Blocks are buffered in `records` for one transaction. */
struct sorted_run_writer {
    struct datafile *datafile;
    struct buffer block, records;
};

/* Adds a packed entry that comes after all those in the sorted run. */
bool sorted_run_add(struct sorted_run_writer *writer, struct sorted_run *run, position_prefix prefix,
                    struct bytes packed, struct error *err);

/* Ends the open block, which is that sorted run's. */
void sorted_run_seal(struct sorted_run_writer *writer, struct sorted_run *run);

/* Writes the records that are buffered. */
bool sorted_run_flush(struct sorted_run_writer *writer, struct error *err);
void sorted_run_writer_free(struct sorted_run_writer *writer);

/* Zero it, and set the first two. */
struct sorted_run_reader {
    struct datafile *datafile;
    struct sorted_run run;
    struct entry entry; /* the current one, unless `ended` */
    position_prefix prefix;
    struct bytes packed;
    bool ended;
    struct bytes rest;
    struct buffer key, block;
};

/* Goes to the first entry with at least this prefix. */
bool sorted_run_seek(struct sorted_run_reader *reader, position_prefix prefix, struct error *err);
bool sorted_run_next(struct sorted_run_reader *reader, struct error *err);
void sorted_run_reader_free(struct sorted_run_reader *reader);
