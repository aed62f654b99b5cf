/* --type: reading a value as the type that the user names. */
#pragma once

#include "row/columns.h"
#include "json/parse.h"

struct time_zone;

struct convert_options {
    const char *date_format;     /* --date-format, or NULL; ISO 8601 is read even so */
    char decimal_mark;           /* '.', ',' or 0 for not given */
    bool point_may_group;        /* with no decimal_mark, 1.234 is as ambiguous as 1,234 */
    bool from_csv;               /* the value is as the user wrote it, and its reader has applied `nulls` */
    struct strings nulls;        /* --null */
    struct time_zone *time_zone; /* of a timestamp that has none, or NULL for UTC */
};

/* `kind` is TYPE_NUMBER, TYPE_BOOLEAN, TYPE_DATE, TYPE_TIMESTAMP, TYPE_JSON or TYPE_TEXT.
 * Replaces *value, which then borrows from the old one or the arena. Null stays null, and so
 * does a value that has the type already. An unreadable, partial or ambiguous value is an
 * ERROR_INPUT whose hint names the option that settles it. The message, which may be logged,
 * does not quote the value; the caller adds the column. */
bool convert_value(struct value *value, enum type_kind kind, const struct convert_options *options,
                   struct json_parser *parser, struct arena *arena, struct error *err);
