#include "diff/column_traits.h"

#include <stdlib.h>

#include "base/memory.h"

/* These are stored. */
enum {
    TRAIT_EXISTS = 1,
    TRAIT_BOOLEAN = 2,
    TRAIT_NUMBER = 4,
    TRAIT_TEXT = 8,
    TRAIT_NESTED = 16,
    TRAIT_NOT_INT64 = 32,
    TRAIT_TIMESTAMP = 64,
    TRAIT_NANOSECONDS = 128,
};

enum { MICROSECOND_DIGITS = 6 };

static unsigned char traits_of(const struct schema_inference *inference, struct bytes name)
{
    const struct inferred_column *column = inference_find(inference, name);
    if (!column)
        return 0;
    const struct value_stats *seen = &column->value_stats;
    return (unsigned char)(TRAIT_EXISTS |
                           (seen->kinds & (1U << VALUE_FALSE | 1U << VALUE_TRUE) ? TRAIT_BOOLEAN : 0) |
                           (seen->kinds & 1U << VALUE_NUMBER ? TRAIT_NUMBER : 0) |
                           (seen->kinds & 1U << VALUE_TEXT ? TRAIT_TEXT : 0) |
                           (seen->kinds & (1U << VALUE_ARRAY | 1U << VALUE_OBJECT) ? TRAIT_NESTED : 0) |
                           (seen->places || seen->past_int64 ? TRAIT_NOT_INT64 : 0) |
                           (seen->timestamps ? TRAIT_TIMESTAMP : 0) |
                           (seen->second_digits > MICROSECOND_DIGITS ? TRAIT_NANOSECONDS : 0));
}

void column_traits_add(const struct schema_inference *inference, const struct columns *columns,
                       unsigned char *traits)
{
    for (size_t i = 0; i < columns->count; i++)
        traits[i] |= traits_of(inference, columns->items[i].name);
}

void missing_traits_init(struct missing_traits *missing, const struct columns *columns, struct bytes traits,
                         size_t rule_count)
{
    *missing = (struct missing_traits){.shown_by = UINT64_MAX,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .traits = (unsigned char *)memory_copy(traits.data, traits.size),
                                       .rule_seen = memory_new(rule_count, sizeof(bool)),
                                       .rule_count = rule_count};
    columns_copy(&missing->columns, columns);
}

void missing_traits_free(struct missing_traits *missing)
{
    columns_free(&missing->columns);
    free(missing->traits);
    free(missing->rule_seen);
}

void missing_traits_update(struct missing_traits *missing, const struct schema_inference *inference,
                           uint64_t address)
{
    bool shows_more = false, has_all = true;
    pthread_mutex_lock(&missing->lock);
    for (size_t i = 0; i < missing->columns.count; i++) {
        unsigned char shown = missing->traits[i]
                                  ? missing->traits[i] & traits_of(inference, missing->columns.items[i].name)
                                  : 0;
        missing->traits[i] ^= shown;
        shows_more |= shown != 0;
        has_all &= !missing->traits[i];
    }
    for (size_t i = 0; i < missing->rule_count; i++) {
        missing->rule_seen[i] |= inference->rule_seen && inference->rule_seen[i];
        has_all &= missing->rule_seen[i];
    }
    /* Columns are ordered by the first row that has them, so no row before this one may be skipped. */
    if (shows_more)
        missing->last_address = MAX_OF(missing->last_address, address);
    if (has_all)
        missing->shown_by = missing->last_address;
    pthread_mutex_unlock(&missing->lock);
}

bool missing_traits_any(const struct missing_traits *missing)
{
    for (size_t i = 0; i < missing->columns.count; i++)
        if (missing->traits[i])
            return true;
    return false;
}
