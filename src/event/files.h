/* The documents in files of events: JSON Lines or Avro containers, perhaps compressed.
 * Lines on a pipe are handed on as they arrive. */
#pragma once

#include "codec/avro/schema.h"

struct event_files;

/* The arguments outlive it. `bare` is the schema of Avro records with no container, or NULL. */
struct event_files *event_files_new(const struct strings *paths, const struct schema *bare);
void event_files_free(struct event_files *files); /* accepts NULL */

/* *data, followed by BUFFER_SLACK_BYTES, lasts until the next call, and has NULL data at the end.
 * *schema is NULL for JSON. An error names its place. */
bool event_files_next(struct event_files *files, struct bytes *data, const struct schema **schema,
                      struct error *err);

bool event_files_would_wait(struct event_files *files);
void event_files_place(const struct event_files *files, struct error *err);
