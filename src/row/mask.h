/* --mask: what stands in place of a secret value. */
#pragma once

#include "base/error.h"
#include "row/name.h"

enum mask_method { MASK_HASH, MASK_REDACT, MASK_NULL };
enum { MASK_KEY_ADVISED_BYTES = 16, MASK_KEY_LIMIT_BYTES = 64 * 1024, MASK_HMAC_BYTES = 32 };

/* By method; ends in NULL. */
extern const char *const mask_method_names[];

bool mask_parse_method(struct bytes text, enum mask_method *out);

/* A key for another use, which neither reveals `key` nor equals any masked value. Do not store it. */
void mask_derive_key(struct bytes key, const char *purpose, char out[MASK_HMAC_BYTES]);

/* Tells keys apart, and may be stored and printed: 16 hex digits. */
struct mask_key_check {
    char text[17];
};

struct mask_key_check mask_key_check(struct bytes key);

/* For one thread. `key` may be empty if nothing is hashed. */
struct masker;

struct masker *masker_new(struct bytes key);
void masker_free(struct masker *masker); /* accepts NULL */

/* Null stays null. The new value lives in the arena. */
void mask_value(struct masker *masker, enum mask_method method, struct value *value, struct arena *arena);

/* Masks what a path leads to inside its column, and returns whether there was any. It errs towards masking:
 * names match in any letter case, the path goes into arrays with or without `[]`, and text or a number that
 * stands where the path needs an object is masked whole. */
bool mask_path(struct masker *masker, enum mask_method method, const struct name *path, struct value *column,
               struct arena *arena);

/* Replaces whatever an error's message has in quotes, since it may come from a row. */
void mask_quoted_text(struct error *err);
