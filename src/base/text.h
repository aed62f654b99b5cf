/* Small conversions of bytes to text and back. */
#pragma once

#include "base/buffer.h"

/* An owned list of strings. A zeroed struct is empty. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, struct bytes text);
void strings_free(struct strings *list);
void strings_sort_unique(struct strings *list); /* by their bytes */

/* The index of `text` in a list that ends in NULL, or -1. */
int text_find(const char *const *names, struct bytes text);

bool text_starts_with(struct bytes text, struct bytes start);

/* Without ASCII white space at either end. */
struct bytes text_trim(struct bytes text);

/* Equal but for letter case, by Unicode's simple mapping. */
bool text_equal_caseless(struct bytes a, struct bytes b);
void text_add_lower(struct buffer *out, struct bytes text);

/* Escapes what could act on a terminal: controls, bidirectional overrides and invalid UTF-8. */
void text_add_printable(struct buffer *out, struct bytes text);

/* At most `limit` bytes, cut between characters, for quoting in a message. */
struct bytes text_clip(struct bytes text, size_t limit);

/* In a topic, a table or a path, it stands for the stream's name. */
#define STREAM_TOKEN "{stream}"

/* Replaces each `token`. */
void text_add_expanded(struct buffer *out, const char *pattern, const char *token, const char *value);

/* Whole decimal text with an optional minus. False on anything else, or on overflow. */
bool text_to_int64(struct bytes text, int64_t *number);
void text_add_int64(struct buffer *out, int64_t number);

void text_add_hex(struct buffer *out, struct bytes data);
bool text_from_hex(struct buffer *out, struct bytes hex);
void text_add_base64(struct buffer *out, struct bytes data);
bool text_from_base64(struct buffer *out, struct bytes base64);

/* The edits that turn one into the other, for suggesting a name. */
size_t text_distance(struct bytes a, struct bytes b);
