/* OAUTHBEARER tokens from the user's command, shared by all clients. Private to this folder. */
#pragma once

#include <librdkafka/rdkafka.h>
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

/* Gives the handle a token, running the command if the last one is half spent. */
void token_supply(struct token_source *source, struct shell_command command, rd_kafka_t *handle);
