/* The codecs of a container file's blocks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* On a block, both as stored and decompressed. */
enum { BLOCK_LIMIT_BYTES = 64 * 1024 * 1024 };

enum block_codec { BLOCK_NULL, BLOCK_DEFLATE, BLOCK_SNAPPY, BLOCK_ZSTANDARD, BLOCK_BZIP2, BLOCK_XZ };

/* By codec; ends in NULL. */
extern const char *const block_codec_names[];

/* Keeps the libraries' state from block to block. */
struct block_reader;

struct block_reader *block_reader_new(enum block_codec codec);
void block_reader_free(struct block_reader *reader); /* accepts NULL */

/* *plain is `stored` itself, or lasts until the next call and is followed by BUFFER_SLACK_BYTES. */
bool block_decompress(struct block_reader *reader, struct bytes stored, struct bytes *plain,
                      struct error *err);

/* Sets the ERROR_INPUT for a block that is past the limit. */
bool block_too_large(struct error *err);
