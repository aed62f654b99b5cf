/* The container format of a backup: a header, then frames that are each checksummed or encrypted.
 *
 * Encryption is AES-256-GCM, with a key drawn from the secret and a fresh salt by PBKDF2. A frame's
 * tag covers the header, its number and its size, and an empty frame comes last, so a cut or reordered backup
 * is refused. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct frames;

/* `secret` has no bytes for a backup that is not encrypted. */
bool frames_create(int fd, struct bytes secret, struct frames **out, struct error *err);
bool frames_open(int fd, struct bytes secret, struct frames **out, struct error *err);
void frames_close(struct frames *frames); /* accepts NULL */

/* An empty frame ends the backup. */
bool frames_write(struct frames *frames, struct bytes content, struct error *err);

/* *content is borrowed until the next call. Anything wrong with the backup is ERROR_STATE. */
bool frames_read(struct frames *frames, struct bytes *content, struct error *err);
