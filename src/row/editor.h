/* The rules that rewrite a row's values: moves, types, masks, nested choices and normalizing.
 * Most layouts have none. Values are in slots, and edits live in the editor's arena. */
#pragma once

#include "row/layout.h"

/* For one thread. Zero it, then set the first two. */
struct editor {
    const struct compiled_rules *compiled;
    struct schema_inference *inference; /* or NULL */
    struct json_parser *parser;
    struct masker *masker;
    struct arena arena;
    struct buffer scratch;
};

void editor_free(struct editor *editor);
struct json_parser *editor_parser(struct editor *editor);

/* The step's value, which is null if the row has none. */
const struct value *editor_pick_path(struct editor *editor, const struct step *step,
                                     const struct value *slots);

static inline const struct value *editor_pick(struct editor *editor, const struct step *step,
                                              const struct value *slots)
{
    return step->head == NO_SLOT && step->exact != NO_SLOT ? &slots[step->exact]
                                                           : editor_pick_path(editor, step, slots);
}

/* A row after --rename and --type. A value that does not read as its type stays as it was. */
struct typed_row {
    const struct value *slots;      /* NULL if two values have one name */
    bool key_is_bad, filter_is_bad; /* such a value is part of the key, or is read by --where */
};

/* Reads the first `count` cells. It fills *out on failure too, which is ERROR_INPUT. */
bool editor_read(struct editor *editor, const struct layout *layout, const struct value *cells, size_t count,
                 struct typed_row *out, struct error *err);

/* From typed slots to masked ones. */
const struct value *editor_mask(struct editor *editor, const struct layout *layout,
                                const struct value *slots);

/* From masked slots to what is published, and from that to what is compared. */
const struct value *editor_publish(struct editor *editor, const struct layout *layout,
                                   const struct value *slots);
const struct value *editor_compare(struct editor *editor, const struct layout *layout,
                                   const struct value *slots);

/* A key column's value after --normalize, in one spelling. */
struct value editor_key_part(struct editor *editor, const struct step *step, const struct value *value);
