#include "shard/blocked.h"

#include <inttypes.h>

#include "base/log.h"

#define IF_HANGING "if it outlasts its timeout, use Kafka's kafka-transactions.sh find-hanging and abort"

enum { WARNING_MS = 5000 };

bool blocked_wait(const struct blocked *at, int64_t waited_ms, int64_t limit_ms, bool *warned,
                  struct error *err)
{
    if (limit_ms && waited_ms >= limit_ms) {
        error_put(err, ERROR_SYSTEM,
                  "topic %s partition %" PRId32 ": an open transaction at offset %" PRId64
                  " did not end within %g s",
                  at->topic, at->partition, at->offset, (double)limit_ms / 1000);
        return error_hint(err,
                          "run again once its producer has ended it, or raise --broker-timeout; " IF_HANGING);
    }
    if (waited_ms >= WARNING_MS && !*warned) {
        *warned = true;
        log_warning("topic %s partition %" PRId32 ": waiting for an open transaction at offset %" PRId64
                    "; " IF_HANGING,
                    at->topic, at->partition, at->offset);
    }
    return true;
}
