/* Boundary options that cannot work together. */
#include "shard/shard.h"

static bool check_kind(const struct pipeline *pipeline, const struct boundary_options *boundary,
                       struct error *err)
{
    if (boundary->kind == BOUNDARY_GAP && boundary->gap_ms <= 0) {
        error_put(err, ERROR_USAGE, "--boundary gap needs --gap");
        return error_hint(err,
                          "choose a pause longer than any inside a scan, and shorter than any between two");
    }
    if (boundary->kind != BOUNDARY_GAP && boundary->gap_ms)
        return error_set(err, ERROR_USAGE, "--gap needs --boundary gap");
    if (boundary->kind == BOUNDARY_DRAIN && !boundary->once)
        return error_set(err, ERROR_USAGE, "--boundary drain needs --once");
    if (boundary->timeout_ms <= 0)
        return error_set(err, ERROR_USAGE, "--snapshot-timeout must be longer than 0");
    if (boundary->kind != BOUNDARY_COUNT && (boundary->id_field || boundary->rows_field))
        return error_set(err, ERROR_USAGE, "--snapshot-id and --snapshot-rows need --boundary count");
    if (boundary->id_field && boundary->rows_field && strcmp(boundary->id_field, boundary->rows_field) == 0)
        return error_set(err, ERROR_USAGE, "--snapshot-id and --snapshot-rows name the same column");
    if (boundary->rows_field && pipeline->policy.duplicates != DUPLICATES_REJECT) {
        error_put(err, ERROR_USAGE, "--snapshot-rows needs --duplicates reject");
        return error_hint(err, "otherwise a repeated row could make up the count for a missing one");
    }
    return true;
}

/* `send` places each row by its key, and has no --normalize. */
static bool check_partitioned_key(const struct rules *rules, struct error *err)
{
    if (!rules->key.count || rules->key_from_content)
        return error_set(err, ERROR_USAGE, "--shards partition needs --key");
    for (size_t i = 0; i < rules->normalize.count; i++) {
        const char *rule = rules->normalize.items[i], *equals = strrchr(rule, '=');
        struct bytes column = {rule, equals ? (size_t)(equals - rule) : 0};
        for (size_t k = 0; k < rules->key.count; k++) {
            if (!text_equal_caseless(column, bytes_of(rules->key.items[k])))
                continue;
            error_put(err, ERROR_USAGE, "--shards partition cannot take --normalize %s, which alters the key",
                      rule);
            return error_hint(err, "clean the column at its source, or use --shards topic");
        }
    }
    return true;
}

bool shard_check(const struct pipeline *pipeline, const struct boundary_options *boundary, struct error *err)
{
    if (!check_kind(pipeline, boundary, err))
        return false;
    if (!boundary->by_partition)
        return true;
    if (boundary->kind != BOUNDARY_COUNT || boundary->id_field || boundary->rows_field) {
        error_put(err, ERROR_USAGE,
                  "--shards partition needs a marker in every partition, as `snapcdc send` writes");
        return error_hint(err,
                          "leave out --boundary, --snapshot-id and --snapshot-rows, or use --shards topic");
    }
    if (pipeline->policy.expect_rows >= 0)
        return error_set(err, ERROR_USAGE, "--shards partition cannot take --expect-rows; give it to `send`");
    return check_partitioned_key(&pipeline->rules, err);
}
