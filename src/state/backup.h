/* A whole state as one stream of bytes: a frame of JSON with the stream's name and its metadata, then frames
 * of entries, packed as in the store. */
#pragma once

#include "diff/stream_meta.h"
#include "state/frames.h"
#include "state/store.h"

bool backup_write(struct frames *frames, const char *stream, const struct stream_meta *meta,
                  struct store *store, struct error *err);

/* The caller frees both. */
bool backup_read_head(struct frames *frames, char **stream, struct stream_meta *meta, struct error *err);

/* Puts the entries in an empty store, and does not commit. */
bool backup_read_entries(struct frames *frames, struct store *store, struct error *err);
