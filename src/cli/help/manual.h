/* The full reference, as a man page or as Markdown. */
#pragma once

#include "base/buffer.h"
#include "cli/options/tables.h"

/* What the program is for, in a sentence. */
extern const char manual_purpose[];

/* Appends an option's help and its default. */
void manual_describe(const struct option_spec *spec, struct buffer *out);

void manual_roff(struct buffer *out);
void manual_markdown(struct buffer *out);
