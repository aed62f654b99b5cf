/* Detects the output format of an event, and decodes its members. For reader.c. */
#pragma once

#include "base/arena.h"
#include "event/reader.h"

/* Whether a document is an event of json, avro or either Debezium format. */
bool event_has_envelope(const struct value *document);

/* Each fills the members of *change that its format holds, but for `op` and the shapes. */
bool event_from_envelope(const struct value *document, struct change *change, struct error *err);

/* A flat event if it has the op's column, and otherwise an upsert's row; null for a tombstone. */
void event_from_row(const struct value *document, const struct event_reader_options *options,
                    struct arena *arena, struct change *change);

/* Gives a line of csv output as an object of texts. */
bool event_split_csv(struct bytes header, struct bytes line, struct arena *arena, struct value *out,
                     struct error *err);
