/* OAuth bearer tokens from the user's command, shared between threads. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "base/error.h"
#include "io/process.h"

struct token_source {
    pthread_mutex_t lock;
    struct buffer token;
    int64_t expires_ms, renew_ms; /* since 1970 */
};

/* Reads what a command printed: a bare token, or a JSON object with `access_token` and perhaps
 * `expires_in`. Where that is missing, a JWT's `exp` counts, and else five minutes. */
bool token_parse(struct bytes output, int64_t now_ms, struct buffer *token, int64_t *expires_ms,
                 struct error *err);

void token_source_init(struct token_source *source);
void token_source_free(struct token_source *source);

/* Copies the token to *token, first running the command if the last one is half spent. */
bool token_get(struct token_source *source, struct shell_command command, struct buffer *token,
               int64_t *expires_ms, struct error *err);
