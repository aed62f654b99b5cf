/* The codec of batches that hold lines of PostgreSQL's COPY text. Most cells are used where they lie. */
#pragma once

#include "codec/source.h"
#include "database/scan.h"

/* Copies its arguments. `place` stands before a row's number in messages. */
struct codec *copy_codec_new(const struct db_layout *layout, const char *place);
void copy_codec_free(struct codec *codec);
