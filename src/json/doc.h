/* Jansson, for JSON off the path of rows: schemas, checkpoints and reports.
 * It reads fractions as doubles, so no row goes through it. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

/* The caller owns *out. Bad syntax is an error of the given kind. */
bool json_doc_parse(struct bytes text, enum error_kind kind, json_t **out, struct error *err);

/* Appends compact text, and releases `json`. */
void json_doc_write(struct buffer *out, json_t *json);

/* A string of any bytes, with invalid UTF-8 escaped; JSON null for NULL. */
json_t *json_doc_string(const char *text);
json_t *json_doc_strings(const struct strings *list);

/* 64 bits as 16 hex digits, since many readers round large numbers. */
json_t *json_doc_hex64(uint64_t number);

/* Members of an object: NULL or 0 when missing or of another type. */
const char *json_doc_get_string(const json_t *object, const char *name);
int64_t json_doc_get_int64(const json_t *object, const char *name);
uint64_t json_doc_get_hex64(const json_t *object, const char *name);
void json_doc_get_strings(const json_t *object, const char *name, struct strings *out);
