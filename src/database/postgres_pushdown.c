/* Rows are hashed by the server's own 64-bit hash functions, which take a seed. Each column has a seed of
 * its own, and the columns' hashes are mixed once more, or the sum of a bucket would miss two rows that swap
 * a value. The functions for bigint, timestamps and numeric lose bits or the sign, and are not used. */
#include "database/pushdown_dialect.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/fault.h"
#include "base/memory.h"
#include "database/postgres.h"
#include "database/postgres_values.h"

enum { FIRST_WITH_BIT_XOR = 140000, FIRST_WITH_SEEDS = 110000, BYTES_PER_GROUP = 256, LEAST_WORK_KIB = 4096 };
enum { BOOL_OID = 16, INT8_OID = 20, INT2_OID = 21, INT4_OID = 23, TEXT_OID = 25, FLOAT4_OID = 700 };
enum { FLOAT8_OID = 701, VARCHAR_OID = 1043, NUMERIC_OID = 1700, UUID_OID = 2950 };

/* Those that the transaction has locked, which are all that the rows come from, but for a function's. */
#define RELATIONS                                                                                            \
    "WITH RECURSIVE used AS (SELECT DISTINCT relation FROM pg_catalog.pg_locks"                              \
    " WHERE pid = pg_catalog.pg_backend_pid() AND relation >= 16384 AND relation NOT IN"                     \
    " (SELECT indexrelid FROM pg_catalog.pg_index))"

/* A restore or a failover may give the same transaction ids again, and shows as another start time. */
static const char server_identity[] =
    "SELECT pg_catalog.version(), pg_catalog.pg_postmaster_start_time(), current_user,"
    " pg_catalog.current_setting('search_path'), pg_catalog.current_setting('lc_monetary'), oid"
    " FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()";

/* A column that is dropped and added again has another number. */
static const char relation_identity[] =
    RELATIONS " SELECT relation, pg_catalog.pg_relation_filenode(relation),"
              " (SELECT pg_catalog.string_agg(pg_catalog.concat(attnum, ' ', attname, ' ', atttypid, ' ',"
              " atttypmod), ',' ORDER BY attnum) FROM pg_catalog.pg_attribute WHERE attrelid = relation),"
              " (SELECT pg_catalog.max(xmin::text) FROM pg_catalog.pg_rewrite WHERE ev_class = relation)"
              " FROM used ORDER BY 1";

/* The labels of enums and the fields of composite types, at any depth, change values but rewrite no row. */
static const char type_identity[] = RELATIONS
    ", types (type) AS (SELECT atttypid FROM pg_catalog.pg_attribute, used WHERE attrelid = relation"
    " UNION SELECT part FROM types JOIN pg_catalog.pg_type t ON t.oid = type, LATERAL ("
    "SELECT typbasetype UNION ALL SELECT typelem"
    " UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid"
    " UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range r WHERE rngtypid = type"
    " OR pg_catalog.to_jsonb(r) ->> 'rngmultitypid' = type::text) AS parts (part) WHERE type >= 16384)"
    " SELECT type, (SELECT pg_catalog.array_agg(pg_catalog.concat(e.oid, ' ', enumlabel) ORDER BY e.oid)"
    " FROM pg_catalog.pg_enum e WHERE enumtypid = type),"
    " (SELECT pg_catalog.array_agg(pg_catalog.concat(attname, ' ', atttypid) ORDER BY attnum)"
    " FROM pg_catalog.pg_attribute WHERE attrelid = typrelid)"
    " FROM types JOIN pg_catalog.pg_type t ON t.oid = type WHERE type >= 16384 ORDER BY 1";

static const char facts_of_storage[] =
    RELATIONS " SELECT pg_catalog.bool_and(relkind IN ('r', 'p', 'm')), pg_catalog.current_setting("
              "'server_encoding'), pg_catalog.current_setting('lc_monetary')"
              " FROM used JOIN pg_catalog.pg_class c ON c.oid = relation";

static int server_version(const struct db *db)
{
    return PQserverVersion(((const struct postgres *)db)->connection);
}

static bool note_storage(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    enum { IS_STORED, ENCODING, MONEY };
    struct db_result facts = {0};
    if (!db_query(db, facts_of_storage, &facts, err))
        return false;
    if (pushdown->scan->table && *facts.cells.items[IS_STORED] == 't')
        pushdown->statements->locator = "q.ctid";
    else if (pushdown->terms.mode == PUSHDOWN_XMIN)
        pushdown->obstacle =
            "only a table has an xmin; use --pushdown hash for a view, a query or a foreign table";
    buffer_format(&pushdown->method, "%s %s ", facts.cells.items[ENCODING], facts.cells.items[MONEY]);
    db_result_free(&facts);
    return true;
}

static bool describe(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    if (server_version(db) < FIRST_WITH_SEEDS)
        pushdown->obstacle = "it needs PostgreSQL 11 or later";
    /* Equal rows cancel under XOR, but stored fingerprints are distinct. */
    pushdown->buckets.sums_by_xor = !pushdown->terms.shared_seed && server_version(db) >= FIRST_WITH_BIT_XOR;
    /* Under a false condition, no partition would be locked. Compiling and parallel workers would both cost
     * the server more than they save. */
    return pushdown_describe_columns(pushdown, db, "LIMIT 0", err) &&
           (pushdown->obstacle ||
            (db_query(db, "SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0", NULL, err) &&
             pushdown_identify(pushdown, db, server_identity, err) &&
             pushdown_identify(pushdown, db, relation_identity, err) &&
             pushdown_identify(pushdown, db, type_identity, err) && note_storage(pushdown, db, err)));
}

static bool restart(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    return db_scan_roll_back(db, err) &&
           postgres_begin_reading(db, pushdown->scan, POSTGRES_ONE_SNAPSHOT, err);
}

static int64_t seed_of(const struct db_pushdown *pushdown, size_t number)
{
    return (int64_t)(digest_quick((struct bytes){(const char *)&number, sizeof number},
                                  pushdown->statements->seed) >>
                     1);
}

static uint32_t scalar_oid(const struct db_pushdown *pushdown, size_t place)
{
    const struct postgres_type *type = &pushdown->statements->layout.copy_types[place];
    return type->delimiter ? 0 : type->oid;
}

/* False if the type has no function that hashes all of a value. */
static bool add_value_hash(uint32_t oid, const char *column, int64_t seed, struct buffer *sql)
{
    if (oid == TEXT_OID || oid == VARCHAR_OID)
        buffer_format(sql, "pg_catalog.hashtextextended(%s COLLATE \"C\", %" PRId64 ")", column, seed);
    else if (oid == INT2_OID || oid == INT4_OID || oid == INT8_OID)
        buffer_format(sql, "pg_catalog.hashint4extended(0, %s # %" PRId64 "::int8)", column, seed);
    else if (oid == BOOL_OID)
        buffer_format(sql, "pg_catalog.hashint4extended(%s::bool::int4, %" PRId64 ")", column, seed);
    else if (oid == FLOAT4_OID || oid == FLOAT8_OID)
        buffer_format(sql, "pg_catalog.hashfloat8extended(%s, %" PRId64 ")", column, seed);
    else if (oid == UUID_OID)
        buffer_format(sql, "pg_catalog.uuid_hash_extended(%s, %" PRId64 ")", column, seed);
    else
        return false;
    return true;
}

static void write_row_hash(const struct db_pushdown *pushdown, const struct db *db)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer *sql = &parts->fingerprint, column = {0}, hash = {0}, as_text = {0};
    buffer_add_string(sql, "pg_catalog.hashint4extended(1, 0");
    for (size_t i = 0; i < parts->hashed_count; i++) {
        column.size = hash.size = 0;
        pushdown_add_column(pushdown, db, parts->hashed[i], &column);
        if (fault_is_planted("pushdown-null-as-empty") &&
            scalar_oid(pushdown, parts->hashed[i]) == VARCHAR_OID)
            buffer_format(sql, " # pg_catalog.hashtextextended(concat(%s), %zu)", buffer_string(&column), i);
        else if (add_value_hash(scalar_oid(pushdown, parts->hashed[i]), buffer_string(&column),
                                seed_of(pushdown, i), &hash))
            buffer_format(sql, " # coalesce(%s, 0)", buffer_string(&hash));
        else
            buffer_format(&as_text, as_text.size ? ", %s" : "%s", buffer_string(&column));
    }
    if (as_text.size)
        buffer_format(sql, " # pg_catalog.hashtextextended(ROW(%s)::text COLLATE \"C\", %" PRId64 ")",
                      buffer_string(&as_text), seed_of(pushdown, parts->hashed_count));
    buffer_add_char(sql, ')');
    buffer_free(&column);
    buffer_free(&hash);
    buffer_free(&as_text);
}

/* A version of a row is its place and its xmin. An xid casts only to text, which is slow, so the distance
 * of its age() from that of a fixed one stands for it. */
static void write_version_hash(const struct db_pushdown *pushdown)
{
    buffer_format(&pushdown->statements->fingerprint,
                  "pg_catalog.hashtidextended(q.ctid, (((SELECT pg_catalog.age('3'::xid)::int8)"
                  " - pg_catalog.age(q.xmin)) & 4294967295) # (q.tableoid::int8 << 32) # %" PRId64 ")",
                  seed_of(pushdown, 0));
}

/* Equal keys must share a bucket, and 1.0 is the same key as 1.00. */
static void write_key_hash(const struct db_pushdown *pushdown, const struct db *db)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer *sql = &parts->key_hash, column = {0};
    buffer_add_string(sql, "((");
    for (size_t i = 0; i < parts->key_count; i++) {
        uint32_t oid = scalar_oid(pushdown, parts->key[i]);
        column.size = 0;
        pushdown_add_column(pushdown, db, parts->key[i], &column);
        buffer_add_string(sql, i ? " # coalesce(" : "coalesce(");
        if (oid == INT8_OID || oid == INT4_OID)
            buffer_format(sql, "pg_catalog.hashint%dextended(%s, %zu)", oid == INT8_OID ? 8 : 4,
                          buffer_string(&column), i);
        else if (oid == NUMERIC_OID)
            buffer_format(sql, "pg_catalog.hash_numeric_extended(%s, %zu)", buffer_string(&column), i);
        else if (!add_value_hash(oid, buffer_string(&column), (int64_t)i, sql))
            buffer_format(sql, "pg_catalog.hashtextextended(%s::text COLLATE \"C\", %zu)",
                          buffer_string(&column), i);
        buffer_add_string(sql, ", 0)");
    }
    buffer_format(sql, ") & %d)", KEY_HASH_MASK);
    buffer_free(&column);
}

static void write_hashes(struct db_pushdown *pushdown, const struct db *db)
{
    write_key_hash(pushdown, db);
    if (pushdown->terms.mode == PUSHDOWN_XMIN)
        write_version_hash(pushdown);
    else
        write_row_hash(pushdown, db);
}

/* The planner expects a group for each key. It would sort them, or size a hash table for them all. */
static bool sum(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct buffer sql = {0};
    buffer_format(&sql, "SET LOCAL work_mem = %zu",
                  MAX_OF(pushdown->buckets.count * BYTES_PER_GROUP / KIB, LEAST_WORK_KIB));
    if (pushdown->statements->locator)
        buffer_add_string(&sql, "; SET LOCAL enable_sort = off");
    return db_query_buffer(db, &sql, NULL, err) && pushdown_sum_on_server(pushdown, db, err);
}

static void add_bucket_test(const struct db_pushdown *pushdown, struct buffer *sql)
{
    const struct buckets *buckets = &pushdown->buckets;
    buffer_add_string(sql, "pg_catalog.get_bit(pg_catalog.decode('");
    for (size_t first = 0; first < buckets->count; first += 8) {
        unsigned bits = 0;
        for (size_t i = first; i < MIN_OF(first + 8, buckets->count); i++)
            bits |= (unsigned)buckets->is_chosen[i] << i % 8;
        buffer_format(sql, "%02x", bits);
    }
    buffer_add_string(sql, "', 'hex'), ");
    pushdown_add_bucket(pushdown, sql);
    buffer_add_string(sql, "::int4) = 1");
}

/* Partitions repeat each other's places, so the fingerprint decides even with a locator. */
static bool add_condition(struct db_pushdown *pushdown, const struct db *db, struct listed_rows rows,
                          struct buffer *sql, struct error *err)
{
    (void)db;
    (void)err;
    if (pushdown->statements->locator) {
        buffer_add_string(sql, "q.ctid = ANY ('{");
        for (size_t i = 0; i < rows.count; i++)
            buffer_format(sql, "%s\"(%" PRIu64 ",%u)\"", i ? "," : "", rows.items[i].locator >> 16,
                          (uint16_t)rows.items[i].locator);
        buffer_add_string(sql, "}'::tid[]) AND (");
    } else {
        buffer_add_string(sql, "CASE WHEN ");
        add_bucket_test(pushdown, sql);
        buffer_add_string(sql, " THEN ");
    }
    buffer_format(sql, "%s = ANY ('{", buffer_string(&pushdown->statements->fingerprint));
    pushdown_add_fingerprints(rows, sql);
    buffer_add_string(sql, pushdown->statements->locator ? "}'::int8[]))" : "}'::int8[]) END");
    return true;
}

static bool read_numbers(struct db *db, const char *select, struct number_reader *reader, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    struct buffer sql = {0};
    buffer_format(&sql, "COPY (%s) TO STDOUT", select);
    bool ok = postgres_start_copy(pg, &sql, err);
    char *line;
    int size = 0;
    while (ok && (size = PQgetCopyData(pg->connection, &line, 0)) > 0) {
        pushdown_take_numbers(reader, (struct bytes){line, (size_t)size});
        pushdown_end_row(reader);
        PQfreemem(line);
    }
    return ok && postgres_end_copy(pg, size, err);
}

const struct pushdown_dialect postgres_pushdown = {
    .rows_per_fetch = 100000,
    .describe = describe,
    .restart = restart,
    .sum = sum,
    .list = pushdown_list_on_server,
    .add_condition = add_condition,
    .write_hashes = write_hashes,
    .add_bucket_test = add_bucket_test,
    .read_numbers = read_numbers,
};
