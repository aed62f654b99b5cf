/* The old side of a comparison, whose rows are skimmed and later read again from their file. */
#include "support.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "diff/collect.h"
#include "source/files.h"

static void write_file(const char *path, struct bytes text)
{
    assert_true(!file_exists(path) || truncate(path, 0) == 0);
    assert_true(file_append(path, text, &(struct error){0}));
}

/* Skims a file of one row, replaces its text, and asks for the row's hash. */
static bool load_hash_after(const char *dir, struct bytes later_text, struct error *err)
{
    char *path = memory_format("%s/old.csv", dir), options[] = "";
    struct pipeline pipeline = {.stream = "t",
                                .policy.expect_rows = -1,
                                .workspace = {.dir = dir, .memory_bytes = 16 * MIB, .threads = 1},
                                .hash_key = hash_key_new(),
                                .decoding_options = options};
    struct stream_meta meta = {0};
    struct source *source = NULL;
    struct collector *collector = NULL;
    struct reference *reference = NULL;
    struct cursor *cursor = NULL;
    const struct entry *entry = NULL;

    strings_add(&pipeline.rules.key, BYTES("id"));
    write_file(path, BYTES("id,pay\n1,10\n"));
    assert_ok(files_open(&(struct strings){.items = &path, .count = 1}, &pipeline.input, &source, err), *err);
    assert_ok(collector_open(&pipeline, &meta, NULL, &collector, err), *err);
    collector_skim(collector);
    assert_ok(collector_read(collector, source, err), *err);
    assert_ok(collector_reference(collector, &reference, &meta, err), *err);
    assert_ok(reference->open(reference, &cursor, err), *err);
    assert_ok(cursor->seek(cursor, RANGE_ALL, err) && cursor->next(cursor, &entry, err), *err);
    assert_true(entry && !entry->hash.size);

    write_file(path, later_text);
    bool ok = cursor->load_hash(cursor, err);
    assert_true(!ok || (entry && entry->hash.size == KEYED_HASH_BYTES));

    cursor->close(cursor);
    collector_close(collector);
    source->close(source);
    stream_meta_free(&meta);
    strings_free(&pipeline.rules.key);
    free(pipeline.hash_key);
    free(path);
    return ok;
}

static void a_skimmed_row_that_has_changed_since_is_refused(void **state)
{
    struct error err = {0};
    assert_ok(load_hash_after(*state, BYTES("id,pay\n1,10\n"), &err), err);
    assert_false(load_hash_after(*state, BYTES("id,pay\n1,20\n"), &err));
    assert_error(&err, ERROR_INPUT, "the input changed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_skimmed_row_that_has_changed_since_is_refused, scratch_setup,
                                        scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
