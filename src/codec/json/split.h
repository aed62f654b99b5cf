/* Finds the rows in JSON documents that come piece by piece, holding at most one row.
 *
 * It checks the way to the rows and the punctuation between them. The rows themselves are for
 * json_rows.h to check; of other members it only checks that strings and brackets close. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* What a document that is an object means when no path is given. */
enum lone_object { LONE_OBJECT_IS_ROW, LONE_OBJECT_IS_ERROR };

struct json_split;

/* `rows_at` is the path of the array in each document, or NULL for the document itself. */
struct json_split *json_split_new(const char *rows_at, enum lone_object lone_object);
void json_split_free(struct json_split *split); /* accepts NULL */

/* Takes bytes from *rest up to the end of the next row. *row lasts until the next call, and has
 * NULL data if *rest ran out first. A failure is an ERROR_INPUT with no place; *rest starts there. */
bool json_split_next(struct json_split *split, struct bytes *rest, struct bytes *row, struct error *err);

/* Fails if the input ended inside a document. */
bool json_split_finish(const struct json_split *split, struct error *err);

/* The size of the object or array that `text` starts with, or 0 if it is still open at the end. */
size_t json_split_measure(struct bytes text);
