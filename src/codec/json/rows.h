/* The text of a JSON object as a row. Rows share the union of their names as one shape. */
#pragma once

#include "codec/source.h"

/* For one thread at a time. */
struct json_rows;

struct json_rows *json_rows_new(void);
void json_rows_free(struct json_rows *rows); /* accepts NULL */

/* NaN, Infinity and -Infinity, which Python and others write bare, are read as text.
 *
 * Gives DECODED_ROW or DECODED_BAD, and sets all of *row either way; DECODED_FAILED means no memory. `text`
 * is followed by BUFFER_SLACK_BYTES. The row borrows from it, and from `rows` until the next call. A Connect
 * envelope is an object like any other here. */
enum decoded json_rows_decode(struct json_rows *rows, struct bytes text, struct row *row, struct error *err);

/* The same for an array that has a value for each of the shape's columns. */
enum decoded json_rows_decode_array(struct json_rows *rows, const struct shape *shape, struct bytes text,
                                    struct row *row, struct error *err);
