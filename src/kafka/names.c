#include "kafka/names.h"

#include <inttypes.h>

#include <string.h>

#include "base/memory.h"

const struct acl_need acl_needs[ACL_COUNT] = {
    [ACL_OWN_TOPICS] = {"topic", true, {"Read", "Write", "DescribeConfigs"}, true},
    [ACL_OWN_GROUPS] = {"group", true, {"Read"}, false},
    [ACL_OWN_TRANSACTIONS] = {"transactional-id", true, {"Write"}, false},
    [ACL_INPUT] = {"topic", false, {"Read"}, false},
    [ACL_OUTPUT] = {"topic", false, {"Write", "DescribeConfigs"}, true},
};

bool names_check_app(const char *app, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (*app && !app[strspn(app, allowed)])
        return true;
    error_put(err, ERROR_USAGE, "--app '%s' is not a valid name", app);
    return error_hint(err,
                      "use letters, digits, '_' and '-'; a dot would let one app's prefix cover another");
}

char *names_transactional_id(const char *app, const char *stream, int32_t shard)
{
    return memory_format("%s.%s.%" PRId32, app, stream, shard);
}

char *names_worker_group(const char *app)
{
    return memory_format("%s.workers", app);
}

char *names_lag_group(const char *app)
{
    return memory_format("%s.input", app);
}

char *names_apply_group(const char *app)
{
    return memory_format("%s.apply", app);
}
