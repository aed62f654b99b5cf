#include "cli/options/apply_settings.h"

#include <stdlib.h>

#include "base/memory.h"

enum { SHORTEST_TIMEOUT_MS = 2000, LONGEST_TIMEOUT_MS = 30000, RETRY_AFTER_LIMIT_MS = 15 * 60 * 1000 };

static struct endpoint_options endpoint_settings(const struct options *options)
{
    int64_t wait_ms = options_number(options, OPTION_BROKER_TIMEOUT);
    const char *ca_file = options_text(options, OPTION_ENDPOINT_CA);
    return (struct endpoint_options){
        .state_dir = options_text(options, OPTION_STATE),
        .stream = options_stream(options),
        .batch_size = (size_t)options_number(options, OPTION_BATCH_SIZE),
        .concurrency = (size_t)options_number(options, OPTION_CONCURRENCY),
        .headers = options_list(options, OPTION_HEADER),
        .rate = options_text(options, OPTION_RATE),
        .signing_secret = options_text(options, OPTION_SIGNING_SECRET),
        .ca_file = ca_file ? ca_file : getenv("SSL_CERT_FILE"),
        .timeout_ms = options_given(options, OPTION_REQUEST_TIMEOUT)
                          ? options_number(options, OPTION_REQUEST_TIMEOUT)
                          : MIN_OF(MAX_OF(wait_ms, SHORTEST_TIMEOUT_MS), LONGEST_TIMEOUT_MS),
        .retry_after_limit_ms =
            options_given(options, OPTION_BROKER_TIMEOUT) ? wait_ms : RETRY_AFTER_LIMIT_MS,
    };
}

struct apply_options apply_settings(const struct options *options, enum option url)
{
    return (struct apply_options){
        .url = options_text(options, url),
        .table = options_text(options, OPTION_TABLE),
        .hash_column = options_text(options, OPTION_HASH_COLUMN),
        .time_column = options_text(options, OPTION_TIME_COLUMN),
        .history = options_flag(options, OPTION_HISTORY),
        .versions = {.valid_from = options_text(options, OPTION_VALID_FROM_COLUMN),
                     .valid_to = options_text(options, OPTION_VALID_TO_COLUMN),
                     .has_open_end = options_given(options, OPTION_OPEN_END),
                     .open_end_ms = options_number(options, OPTION_OPEN_END),
                     .untracked = options_list(options, OPTION_UNTRACKED)},
        .deleted_column = options_text(options, OPTION_DELETED_COLUMN),
        .endpoint = endpoint_settings(options),
        .nul = (enum nul_handling)options_number(options, OPTION_NUL),
        .retry_limit_ms = options_number(options, OPTION_BROKER_TIMEOUT),
    };
}
