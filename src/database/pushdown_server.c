/* The statements that PostgreSQL and MySQL share. Only the sums hash every row. The others test a row's
 * bucket first, which takes its key alone. */
#include "database/pushdown_dialect.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/memory.h"

void pushdown_take_numbers(struct number_reader *reader, struct bytes text)
{
    for (size_t at = 0; at < text.size && reader->count < COUNT_OF(reader->numbers); at++) {
        if (!isdigit((unsigned char)text.data[at]))
            continue;
        bool is_negative = at && text.data[at - 1] == '-';
        uint64_t number = 0;
        for (; at < text.size && isdigit((unsigned char)text.data[at]); at++)
            number = number * 10 + (uint64_t)(text.data[at] - '0');
        reader->numbers[reader->count++] = is_negative ? -number : number;
    }
}

void pushdown_end_row(struct number_reader *reader)
{
    reader->take_row(reader);
    reader->count = 0;
}

void pushdown_add_bucket(const struct db_pushdown *pushdown, struct buffer *sql)
{
    buffer_format(sql, "(%s %% %zu)", buffer_string(&pushdown->statements->key_hash),
                  pushdown->buckets.count);
}

void pushdown_add_fingerprints(struct listed_rows rows, struct buffer *sql)
{
    for (size_t i = 0; i < rows.count; i++)
        buffer_format(sql, i ? ",%" PRId64 : "%" PRId64, (int64_t)rows.items[i].fingerprint);
}

static bool read_result(struct db_pushdown *pushdown, struct db *db, struct buffer *sql,
                        void (*take_row)(struct number_reader *reader), struct error *err)
{
    struct number_reader reader = {.pushdown = pushdown, .take_row = take_row};
    bool ok = db_check_interrupt(db, err) &&
              db->driver->pushdown->read_numbers(db, buffer_string(sql), &reader, err);
    buffer_free(sql);
    return ok;
}

static void take_sum(struct number_reader *reader)
{
    enum { BUCKET, ROWS, SUM, WIDTH };
    struct buckets *buckets = &reader->pushdown->buckets;
    if (reader->count == WIDTH && reader->numbers[BUCKET] < buckets->count)
        buckets->totals[reader->numbers[BUCKET]] =
            (struct bucket){reader->numbers[ROWS], reader->numbers[SUM]};
    else
        reader->pushdown->is_inconsistent = true;
}

bool pushdown_sum_on_server(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer sql = {0};
    buffer_add_string(&sql, "SELECT ");
    pushdown_add_bucket(pushdown, &sql);
    buffer_format(&sql, ", COUNT(*), %s(%s) FROM %s GROUP BY 1",
                  pushdown->buckets.sums_by_xor ? "BIT_XOR" : "SUM", buffer_string(&parts->fingerprint),
                  buffer_string(&parts->from));
    return read_result(pushdown, db, &sql, take_sum, err);
}

/* The fingerprint, perhaps the key's hash, and perhaps a locator, which is a page and a place in it. */
static void take_listed(struct number_reader *reader)
{
    struct buckets *buckets = &reader->pushdown->buckets;
    const uint64_t *numbers = reader->numbers, *locator = numbers + 1 + buckets->groups_by_key;
    buckets_list_row(buckets, numbers[1], numbers[0], locator[0] << 16 | locator[1]);
}

bool pushdown_list_on_server(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer sql = {0};
    buffer_format(&sql, "SELECT %s", buffer_string(&parts->fingerprint));
    if (pushdown->buckets.groups_by_key)
        buffer_format(&sql, ", %s", buffer_string(&parts->key_hash));
    if (parts->locator)
        buffer_format(&sql, ", %s", parts->locator);
    buffer_format(&sql, " FROM %s WHERE ", buffer_string(&parts->from));
    db->driver->pushdown->add_bucket_test(pushdown, &sql);
    return read_result(pushdown, db, &sql, take_listed, err);
}
