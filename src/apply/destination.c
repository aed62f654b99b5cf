#include "apply/destination.h"

#include "apply/http/destination.h"
#include "apply/sql/destination.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 2000 };

static const struct {
    bool (*takes)(const char *url);
    bool (*make)(const struct apply_options *options, enum apply_access access, struct destination **out,
                 struct error *err);
} kinds[] = {
    {sql_destination_takes, sql_destination_new},
    {http_destination_takes, http_destination_new},
};

bool destination_new(const struct apply_options *options, enum apply_access access, struct destination **out,
                     struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].takes(options->url))
            return kinds[i].make(options, access, out, err);
    error_put(err, ERROR_USAGE, "the URL names nothing that changes can be applied to");
    return error_hint(err, "write postgresql://USER@HOST/DATABASE, mysql://USER@HOST/DATABASE, sqlite:FILE "
                           "or https://HOST/PATH");
}

bool destination_retry(const struct destination *destination, destination_attempt *attempt, void *context,
                       struct error *err)
{
    int64_t limit_ms = destination->options->retry_limit_ms, since_ms = -1;
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN_OF(2 * pause_ms, LONGEST_PAUSE_MS)) {
        bool ok = attempt(context, err);
        if (destination->options->stats)
            destination->options->stats->is_waiting = !ok && err->kind == ERROR_RETRY;
        if (ok) {
            if (since_ms >= 0)
                log_info("%s is back", destination->name);
            return true;
        }
        if (err->kind != ERROR_RETRY)
            return false;
        if (since_ms < 0) {
            since_ms = clock_steady_ms();
            log_warning("waiting for %s: %s", destination->name, err->message);
        }
        if (limit_ms >= 0 && clock_steady_ms() - since_ms >= limit_ms)
            return error_hint(err, "nothing is lost: run the command again, or raise --broker-timeout");
        if (!stop_sleep(pause_ms, err))
            return false;
    }
}

char *destination_expand(const char *pattern, const char *stream)
{
    struct buffer name = {0};
    text_add_expanded(&name, pattern, STREAM_TOKEN, stream ? stream : STREAM_TOKEN);
    return buffer_string(&name);
}
