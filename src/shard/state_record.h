/* An entry as a record of the state topic.
 *
 * The record's key is the entry's, after its scope as 16 hex digits if it has one. The value is
 * {"hash":HEX,"absent_seq":N,"absent_run":N,"window":HEX,"row":{...}}, where all but the hash are left out if
 * the entry has none. So an entry with no scope or window value is spelt as in format 1. A removal is a
 * tombstone. Fingerprints stay on the worker's disk. */
#pragma once

#include "base/buffer.h"
#include "diff/entry.h"

/* A record is at most this much longer than its entry's key, row and twice its window value. */
enum { ENTRY_OVERHEAD_BYTES = 160 };

/* Appends the record's key, or its value. */
void state_record_write_key(struct position at, struct buffer *out);
void state_record_write_value(const struct entry *entry, struct buffer *out);

/* *out borrows from the record and from `scratch`, and has no hash for a tombstone. False unless the record
 * is spelt exactly as above, which is how the row keeps its very bytes. */
bool state_record_read(struct bytes key, struct bytes value, struct buffer *scratch, struct entry *out);
