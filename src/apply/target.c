#include "apply/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "apply/history_check.h"
#include "apply/merge.h"
#include "apply/versions.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "json/parse.h"
#include "json/write.h"

enum { LONGEST_PAUSE_MS = 2000, RETRY_PASSES = 8 };

bool site_persist(const struct site *site, site_step *step, void *context, struct error *err)
{
    int64_t since_ms = -1;
    for (int64_t pause_ms = 50;; pause_ms = MIN_OF(2 * pause_ms, LONGEST_PAUSE_MS)) {
        if (site->db->connect(site->db, err) && step(context, err)) {
            if (since_ms >= 0)
                log_info("the database is back");
            return true;
        }
        site->db->disconnect(site->db);
        if (err->kind == ERROR_INPUT)
            err->kind = ERROR_SYSTEM;
        if (err->kind != ERROR_RETRY)
            return false;
        if (since_ms < 0) {
            since_ms = clock_steady_ms();
            log_warning("waiting for the database: %s", err->message);
        }
        if (site->retry_limit_ms >= 0 && clock_steady_ms() - since_ms >= site->retry_limit_ms)
            return error_hint(err, "nothing is lost: apply the same input again, or raise --broker-timeout");
        if (!stop_sleep(pause_ms, err))
            return false;
    }
}

static void new_mark(char mark[BOOKS_MARK_SIZE])
{
    uint64_t random = 0;
    digest_random(&random, sizeof random);
    (void)snprintf(mark, BOOKS_MARK_SIZE, "%016" PRIx64, random);
}

/* Takes the name as the database spells it. */
static bool locate(struct target *target, bool *exists, struct error *err)
{
    struct database *db = target->site->db;
    struct answer found = {0};
    bool ok = db->query(db, db->dialect->locate, SQL_VALUES(target->site->schema, target->name), &found, err);
    *exists = answer_rows(&found) && *answer_text(&found, 0, 1);
    if (*exists) {
        free(target->name);
        target->name = memory_string(answer_text(&found, 0, 1));
    }
    target->books = (struct books){db, {target->site->schema, target->name}};
    answer_free(&found);
    return ok;
}

static bool enrol(struct target *target, bool exists, struct error *err)
{
    struct answer row = {0};
    bool ok = books_lock(&target->books, &row, err);
    bool dropped = answer_rows(&row) && *answer_text(&row, 0, 1) && !exists;
    if (ok && answer_rows(&row) && !dropped) {
        (void)snprintf(target->mark, sizeof target->mark, "%s", answer_text(&row, 0, 0));
    } else if (ok) {
        if (dropped)
            log_warning("table %s is gone, and is made afresh from the first event", target->name);
        new_mark(target->mark);
        ok = books_forget(&target->books, err) &&
             books_set(&target->books, target->site->pattern, target->mark, "", err);
    }
    answer_free(&row);
    return ok;
}

static bool open_step(void *context, struct error *err)
{
    struct target *target = context;
    const struct site *site = target->site;
    struct database *db = site->db;
    bool exists = false;
    bool has_books = false;
    return db->run(db, db->dialect->begin, err) && db->run(db, db->dialect->lock_schema, err) &&
           locate(target, &exists, err) && books_check(&target->books, &has_books, err) &&
           books_create(&target->books, err) && enrol(target, exists, err) &&
           (!site->topic || books_read_offsets(&target->books, site->topic, &target->offsets, err)) &&
           db->run(db, "COMMIT", err);
}

bool target_open(const struct site *site, const char *name, struct target **out, struct error *err)
{
    size_t limit = site->db->dialect->name_limit_bytes;
    if (!*name || strlen(name) > limit || books_is_own_name(name)) {
        error_put(err, ERROR_USAGE, "a table cannot be named '%s'", name);
        return error_hint(err, "give --table a name of 1 to %zu bytes that is not one of apply's own", limit);
    }
    struct target *target = memory_new(1, sizeof *target);
    target->site = site;
    target->name = memory_string(name);
    if (!site_persist(site, open_step, target, err)) {
        target_close(target);
        return error_wrap(err, "table %s", name);
    }
    *out = target;
    return true;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    free(target->offsets.items);
    free(target->name);
    free(target);
}

struct transaction {
    struct target *target;
    struct edits *edits;
    const struct offsets *offsets;
    const struct passage *passage;
    char mark[BOOKS_MARK_SIZE];
};

/* Deletes alone do not bind a table to their key, which may be one that the stream has given up. */
static bool write_edits(const struct transaction *work, const char *stored_layout, struct buffer *layout,
                        struct error *err)
{
    const struct site *site = work->target->site;
    const struct books *books = &work->target->books;
    struct edits *edits = work->edits;
    struct bindings bindings = {0};
    struct mapping mapping = {0};
    bool ok = bindings_read(stored_layout, &bindings, err) &&
              mapping_fit(site->db, books->table, site->extras, edits, &bindings, &mapping, err) &&
              (!work->offsets ||
               versions_judge(books, site->topic, site->extras[EXTRA_VALID_FROM] != NULL, edits, err)) &&
              (mapping.no_rows || merge_edits(site->db, &mapping, edits, err)) &&
              books_write_failed(books, edits, err);
    if (*stored_layout || !edits_only_delete(edits))
        bindings_write(&bindings, layout);
    mapping_free(&mapping);
    bindings_free(&bindings);
    return ok;
}

static bool write_rows(const struct transaction *work, const char *stored_layout, struct error *err)
{
    struct buffer layout = {0};
    bool ok = (!work->edits->count || write_edits(work, stored_layout, &layout, err)) &&
              books_set(&work->target->books, work->target->site->pattern, work->mark,
                        layout.size ? buffer_string(&layout) : stored_layout, err);
    buffer_free(&layout);
    return ok;
}

/* Tables that one pattern names are written in the order of the topic, so the pattern has a position too. */
static bool write_position(const struct transaction *work, struct error *err)
{
    const struct site *site = work->target->site;
    const struct books *books = &work->target->books;
    struct books pattern = {site->db, {site->schema, site->pattern}};
    if (work->passage)
        return books_write_passage(books, work->passage, err);
    return !work->offsets || (books_write_offsets(books, site->topic, work->offsets, err) &&
                              (strcmp(site->pattern, books->table.name) == 0 ||
                               books_write_offsets(&pattern, site->topic, work->offsets, err)));
}

static bool commit_step(void *context, struct error *err)
{
    const struct transaction *work = context;
    struct database *db = work->target->site->db;
    struct answer row = {0};
    bool ok = db->run(db, db->dialect->begin, err) && books_lock(&work->target->books, &row, err);
    const char *mark = answer_rows(&row) ? answer_text(&row, 0, 0) : "";
    if (ok && strcmp(mark, work->target->mark) == 0) {
        ok = write_rows(work, answer_text(&row, 0, 1), err) && write_position(work, err);
    } else if (ok && strcmp(mark, work->mark) != 0) {
        error_put(err, ERROR_LOCKED,
                  "another apply has written to it, or the database has gone back in time");
        ok = error_hint(err, "run one apply for each table; a new start goes on from where the table stands");
    }
    answer_free(&row);
    fault_point("apply-before-commit");
    return ok && db->run(db, "COMMIT", err);
}

bool target_commit(struct target *target, struct edits *edits, const struct offsets *offsets,
                   const struct passage *passage, struct error *err)
{
    struct transaction work = {.target = target, .edits = edits, .offsets = offsets, .passage = passage};
    new_mark(work.mark);
    if (!site_persist(target->site, commit_step, &work, err))
        return error_wrap(err, "table %s", target->name);
    fault_point("apply-after-commit");
    memcpy(target->mark, work.mark, sizeof work.mark);
    return true;
}

struct rewinding {
    const struct target *target;
    int64_t first_ts_ms;
    bool done;
};

static bool rewind_step(void *context, struct error *err)
{
    struct rewinding *rewinding = context;
    const struct books *books = &rewinding->target->books;
    struct database *db = books->db;
    struct answer row = {0};
    struct bindings bindings = {0};
    int64_t topics = 0;
    bool ok = db->run(db, db->dialect->begin, err) && books_lock(books, &row, err) &&
              bindings_read(answer_rows(&row) ? answer_text(&row, 0, 1) : "", &bindings, err) &&
              books_count_topics(books, &topics, err);
    const char *const *extras = rewinding->target->site->extras;
    bool would_repeat = bindings.history;
    if (ok && bindings.history && extras[EXTRA_VALID_FROM])
        ok = history_changed_since(db, books->table, extras[EXTRA_VALID_FROM], extras[EXTRA_VALID_TO],
                                   rewinding->first_ts_ms, &would_repeat, err);
    rewinding->done = bindings.key_count && !would_repeat && topics <= 1;
    bindings_free(&bindings);
    answer_free(&row);
    return ok && (!rewinding->done || books_forget_offsets(books, err)) && db->run(db, "COMMIT", err);
}

bool target_rewind(struct target *target, int64_t first_ts_ms, bool *rewound, struct error *err)
{
    struct rewinding rewinding = {.target = target, .first_ts_ms = first_ts_ms};
    if (!site_persist(target->site, rewind_step, &rewinding, err))
        return error_wrap(err, "table %s", target->name);
    *rewound = rewinding.done;
    if (*rewound)
        target->offsets.count = 0;
    return true;
}

struct failures {
    const struct books *books;
    char last_id[2 * EDIT_ID_BYTES + 1];
    struct answer page;
    int64_t count;
};

static bool count_step(void *context, struct error *err)
{
    struct failures *failures = context;
    return books_count_failed(failures->books, &failures->count, err);
}

static bool page_step(void *context, struct error *err)
{
    struct failures *failures = context;
    answer_free(&failures->page);
    if (!books_read_failed(failures->books, failures->last_id, &failures->page, err))
        return false;
    size_t rows = answer_rows(&failures->page);
    if (rows)
        (void)snprintf(failures->last_id, sizeof failures->last_id, "%s",
                       answer_text(&failures->page, rows - 1, 0));
    return true;
}

static bool retry_page(struct target *target, const struct answer *page, struct edits *edits,
                       struct retry_counts *counts, struct error *err)
{
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    struct buffer id = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < answer_rows(page); i++) {
        struct value event;
        arena_reset(&arena);
        id.size = 0;
        ok = text_from_hex(&id, bytes_of(answer_text(page, i, 0))) && id.size == EDIT_ID_BYTES &&
             json_parse(parser, arena_copy(&arena, bytes_of(answer_text(page, i, 1))), &arena, &event, err) &&
             edits_add_failed(edits, &event, id.data);
        if (!ok) {
            error_put(err, ERROR_STATE, "the row of snapcdc_failed with the id %s is unreadable",
                      answer_text(page, i, 0));
            error_put_hint(err, "mend or delete it");
        }
    }
    merge_sort(edits);
    ok = ok && target_commit(target, edits, NULL, NULL, err);
    for (size_t i = 0; ok && i < edits->count; i++)
        if (!edits->items[i].refusal)
            ++*(edits->items[i].op == OP_DELETED ? &counts->deleted : &counts->written);
    edits_clear(edits);
    buffer_free(&id);
    arena_free(&arena);
    json_parser_free(parser);
    return ok;
}

/* One refused row may be in the way of another, as with a unique column, so success earns another pass. */
bool target_retry(struct target *target, struct edits *edits, struct retry_counts *counts, struct error *err)
{
    struct failures failures = {.books = &target->books};
    int64_t before = INT64_MAX;
    bool ok = site_persist(target->site, count_step, &failures, err);
    for (int pass = 0; ok && failures.count && failures.count < before && pass < RETRY_PASSES; pass++) {
        before = failures.count;
        failures.last_id[0] = '\0';
        do {
            ok = stop_check(err) && site_persist(target->site, page_step, &failures, err) &&
                 (!answer_rows(&failures.page) || retry_page(target, &failures.page, edits, counts, err));
        } while (ok && answer_rows(&failures.page));
        ok = ok && site_persist(target->site, count_step, &failures, err);
    }
    answer_free(&failures.page);
    counts->left = failures.count;
    return ok;
}

bool target_print_failed(const struct books *books, struct error *err)
{
    struct failures failures = {.books = books};
    struct buffer out = {0};
    bool ok = true;
    do {
        ok = page_step(&failures, err);
        out.size = 0;
        for (size_t i = 0; i < answer_rows(&failures.page); i++) {
            const char *event = answer_text(&failures.page, i, 1);
            buffer_add_string(&out, "{\"table\":");
            json_write_text(&out, bytes_of(books->table.name));
            buffer_add_string(&out, ",\"error\":");
            json_write_text(&out, bytes_of(answer_text(&failures.page, i, 2)));
            buffer_format(&out, ",%s\n", *event ? event + 1 : "}");
        }
        ok = ok && file_write(STDOUT_FILENO, "standard output", buffer_bytes(&out), err);
    } while (ok && answer_rows(&failures.page));
    answer_free(&failures.page);
    buffer_free(&out);
    return ok;
}
