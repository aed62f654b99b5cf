/* What makes two rows the same: the user's choices, as given.
 *
 * Names keep their escapes; see name.h. The struct only borrows. */
#pragma once

#include "base/digest.h"
#include "row/convert.h"

enum keep { KEEP_HASH, KEEP_ROWS };

struct hop_rules {
    bool enabled;
    enum digest_kind hash;
    struct strings fields;
    const char *prefix, *separator, *suffix; /* each may be NULL */
};

struct rules {
    struct strings key;    /* empty for --no-key */
    bool key_from_content; /* the key is then content_key.h's, and names no columns of the input */
    const char *watermark; /* or NULL */
    struct strings scope;  /* the key columns that divide the table */
    const char *window;    /* or NULL */
    struct strings rename; /* OLD=NEW */
    struct strings flatten;
    const char *where;         /* an SQL expression, or NULL */
    const char *duplicates_by; /* the column of --duplicates max:COL or min:COL, or NULL */
    struct strings mask;       /* COL=hash|redact|null */
    struct bytes mask_key;     /* the content of --mask-key-file, or no bytes */
    struct strings select, drop, compare, ignore;
    struct strings types;     /* COL=TYPE */
    struct strings normalize; /* COL=trim|lower|nfc|sort|round:N */
    struct convert_options convert;
    const char *time_zone; /* the name of convert's, or NULL */
    enum digest_kind hash;
    enum keep keep;
    struct hop_rules hop;
    const char *source_table; /* SCHEMA.NAME of the table that is read, or NULL */
    bool key_in_row; /* the output has no key beside the row, which must then hold the normalized one */
};

/* If so, a row's raw bytes may hold a secret: neither they nor an unkeyed hash of them may be stored or
 * printed. mask_derive_key() gives a key for such a hash. */
static inline bool rules_have_masks(const struct rules *rules)
{
    return rules->mask.count > 0;
}

/* Whether some item of a --mask list is COL=hash. */
bool rules_hash_masks(const struct strings *masks);

/* Whether --type, --watermark or --window reads some column as a timestamp. */
bool rules_read_timestamps(const struct rules *rules);

/* Finds what is wrong whatever the input: ERROR_USAGE. */
bool rules_check(const struct rules *rules, struct error *err);

/* ERROR_USAGE unless the key has the columns of --scope, and there is a key for --window. */
bool rules_check_parts(const struct rules *rules, struct error *err);

/* The settings that decide keys and hashes, by option name, as the state records them.
 * How a file spells its values, as with --date-format or --null, is not among them. */
json_t *rules_to_json(const struct rules *rules);

/* The members of a key object, in order, from such settings. */
void rules_key_names(const json_t *settings, struct strings *out);

/* The table that such settings were for, or NULL. */
const char *rules_source_table(const json_t *settings);

/* Whether such settings have a --scope; and a --scope or a --window. */
bool rules_are_scoped(const json_t *settings);
bool rules_allow_parts(const json_t *settings);

/* Whether two such settings give a row the same key, in the same scope. */
bool rules_same_key(const json_t *a, const json_t *b);

/* Appends the first difference, as options: "--key id, but this run has --key code". False if there is none.
 */
bool rules_difference(const json_t *stored, const json_t *now, struct buffer *out);
