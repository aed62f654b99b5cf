/* Restoring from a state topic in the stored format, sound and spoilt. */
#include "diff/scope_record.h"
#include "row/window.h"
#include "shard/restore.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "boundary/boundary.h"
#include "shard/inspect.h"
#include "sim/cluster.h"
#include "support.h"

/* A record a line: its key, and unless it is a tombstone a tab and its value. */
#define FIXTURE(version) TESTS_DIR "/fixtures/state-topic-" #version ".tsv"

struct site {
    struct sim_cluster cluster;
    struct sim_client client;
    char *dir;
    struct store *store;
    struct checkpoint checkpoint;
    struct error err;
};

static bool carry_on(void *context, struct topic_log *client, bool waiting)
{
    (void)context, (void)client, (void)waiting;
    return true;
}

static void site_open(struct site *site, const char *scratch)
{
    *site = (struct site){.cluster = {.widths[SIM_STATE] = 1, .on_call = carry_on},
                          .dir = memory_format("%s/store", scratch)};
    sim_client_init(&site->client, &site->cluster, 0);
}

static void site_close(struct site *site)
{
    store_close(site->store);
    checkpoint_free(&site->checkpoint);
    sim_cluster_free(&site->cluster);
    free(site->dir);
}

/* Fills the topic from a fixture, with any `from` in it changed to `to`. */
static void load_file(struct site *site, const char *path, const char *from, const char *to)
{
    struct buffer file = {0}, text = {0};
    assert_ok(file_load(path, MIB, &file, &site->err), site->err);
    assert_non_null(strstr(buffer_string(&file), from));
    text_add_expanded(&text, file.data, from, to);
    char *rest = buffer_string(&text);
    for (char *line; *(line = strsep(&rest, "\n"));) {
        struct bytes key = bytes_of(strsep(&line, "\t"));
        sim_append(&site->cluster, SIM_STATE, 0, &(struct message){.key = key, .value = bytes_of(line)});
    }
    buffer_free(&file);
    buffer_free(&text);
}

static void load(struct site *site, const char *from, const char *to)
{
    load_file(site, FIXTURE(1), from, to);
}

static bool restore(struct site *site)
{
    struct partition_read source = {.log = &site->client.log, .topic = sim_topic_names[SIM_STATE]};
    store_close(site->store);
    return restore_open(site->dir, &site->store, &site->err) &&
           restore_run(&source, EDGE_END, site->dir, &site->store, &site->checkpoint, &site->err);
}

static void assert_marked_entry(struct site *site)
{
    struct reference *reference = store_reference(site->store);
    uint64_t digest = position_of(BYTES("{\"id\":\"3\"}")).digest;
    const struct entry *entry = NULL;
    struct cursor *cursor = NULL;

    assert_ok(reference->open(reference, &cursor, &site->err) &&
                  cursor->seek(cursor, range_in_scope(SCOPE_NONE, digest, digest), &site->err) &&
                  cursor->next(cursor, &entry, &site->err),
              site->err);
    assert_true(entry && entry->absent_seq == 3 && entry->absent_run == 1);
    if (entry) {
        assert_bytes(entry->row, "{\"id\":\"3\",\"name\":\"Kim\",\"pay\":\"30\"}");
        cursor->close(cursor);
    }
}

static void version_1_still_opens(void **state)
{
    struct site site;
    struct stream_status status;

    site_open(&site, *state);
    load(&site, "monday", "monday");
    assert_ok(restore(&site), site.err);
    assert_int_equal(site.checkpoint.meta.seq, 3);
    assert_int_equal(site.checkpoint.meta.state.count, 3);
    assert_marked_entry(&site);

    struct boundary *boundary = boundary_new(&(struct boundary_options){0}, (struct partition_range){0, 2},
                                             site.checkpoint.input, (int64_t[2]){0}, free);
    assert_int_equal(boundary_position(boundary, 1), 7);
    struct observation again = {.origin.offset = 10, .name = 0x6bbfd0a0bc98e4b0, .id = BYTES("monday")};
    assert_true(boundary_note(boundary, &again)->repeat);
    boundary_free(boundary);
    assert_int_equal(snapshot_name(BYTES("monday"), BYTES("1")), 0x6f1377113fb4dd5c);

    assert_ok(
        inspect_status(&site.client.log, &(struct shard_address){"app", "t", NULL, 0}, &status, &site.err),
        site.err);
    assert_string_equal(status.hold.report.snapshot, "thursday");
    stream_status_free(&status);
    site_close(&site);
}

static void version_2_opens_with_its_scopes(void **state)
{
    const struct bytes name = BYTES("{\"store\":\"x\"}");
    struct site site;
    struct scope_record record = {0};
    struct cursor *cursor = NULL;
    const struct entry *entry = NULL;
    struct buffer start = {0};

    site_open(&site, *state);
    load_file(&site, FIXTURE(2), "x2", "x2");
    assert_ok(restore(&site), site.err);
    assert_int_equal(site.checkpoint.meta.state.count, 4);
    assert_true(checkpoint_select_hold(&site.checkpoint, 0));
    assert_string_equal(site.checkpoint.hold.report.snapshot, "x2");
    assert_string_equal(json_doc_get_string(site.checkpoint.held.location, "since"), "2");

    struct reference *reference = store_reference(site.store);
    assert_ok(reference->open(reference, &cursor, &site.err) &&
                  scope_record_find(cursor, name, &record, &site.err) &&
                  cursor->seek(cursor, range_in_scope(scope_id(name), 0, UINT64_MAX), &site.err) &&
                  cursor->next(cursor, &entry, &site.err) &&
                  window_write_start(&(struct rules){.window = "id"}, "1", 0, WINDOW_ENDS_AT_INSTANT, &start,
                                     &site.err),
              site.err);
    assert_true(record.seq == 1 && record.state.count == 2 &&
                record.hold_id == site.checkpoint.hold.scopes.id);
    assert_true(entry && window_contains(buffer_bytes(&start), entry->window));
    if (cursor)
        cursor->close(cursor);
    buffer_free(&start);
    scope_record_free(&record);
    site_close(&site);
}

static void a_polled_stream_keeps_its_schedule_and_source(void **state)
{
    struct site site;
    site_open(&site, *state);
    load_file(&site, TESTS_DIR "/fixtures/state-topic-1-polled.tsv", "staff", "staff");
    assert_ok(restore(&site), site.err);
    assert_int_equal(site.checkpoint.meta.state.count, 2);
    assert_true(site.checkpoint.poll.is_polled);
    assert_int_equal(site.checkpoint.poll.started_ms, 1798523711376);
    assert_int_equal(site.checkpoint.poll.source_id, 0x50ab7cead87d4626);
    site_close(&site);
}

static void a_spoilt_topic_is_refused(void **state)
{
    static const struct {
        const char *from, *to, *words;
    } cases[] = {
        {"\"version\":1", "\"version\":3", "upgrade snapcdc"},
        {"\"ledger\":", "\"ledger\"", "invalid JSON"},
        {"\"commands_offset\"", "\"lost\"", "member \"commands_offset\" is missing"},
        {"\"applied_ms\"", "\"lost\"", "member \"applied_ms\" is missing"},
        {"\"ts_ms\"", "\"lost\"", "member \"ts_ms\" is missing"},
        {"\"progress\"", "\"lost\"", "member \"progress\" is missing"},
        {"Kim", "Kit", "but the checkpoint has 3"},
        {"{\"id\":\"4\"}", "{\"id\":\"2\"}", "2 keys"},
        {"\"absent_run\"", "\"absent\"", "not a state record"},
        {"null}\n", "null}\n{\"id\":\"9\"}\n", "does not end in the checkpoint"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site;
        site_open(&site, *state);
        load(&site, cases[i].from, cases[i].to);
        assert_false(restore(&site));
        assert_error(&site.err, ERROR_STATE, cases[i].words);
        file_remove_tree(site.dir);
        site_close(&site);
    }
}

static void a_store_that_differs_from_the_checkpoint_is_rebuilt(void **state)
{
    struct site site;
    site_open(&site, *state);
    load(&site, "monday", "monday");
    assert_ok(restore(&site) && store_remove(site.store, position_of(BYTES("{\"id\":\"3\"}")), &site.err) &&
                  restore_commit(site.store, &site.checkpoint, 4, &site.err) && restore(&site),
              site.err);
    assert_marked_entry(&site);
    site_close(&site);
}

/* Once the reading has begun, another owner writes every record again, and the old ones are compacted. */
static bool overwrite(void *context, struct topic_log *client, bool waiting)
{
    struct site *site = context;
    (void)client, (void)waiting;
    if (site->client.positions[0] != OFFSET_UNREAD) {
        load(site, "monday", "monday");
        sim_compact(&site->cluster, false);
        site->cluster.on_call = carry_on;
    }
    return true;
}

static void compaction_under_the_reading_is_no_damage(void **state)
{
    struct site site;
    site_open(&site, *state);
    load(&site, "monday", "monday");
    assert_ok(restore(&site), site.err);
    site.cluster.context = &site;
    site.cluster.on_call = overwrite;
    assert_false(restore(&site));
    assert_error(&site.err, ERROR_RETRY, "another worker wrote");
    assert_ok(restore(&site), site.err);
    site_close(&site);
}

static void a_checkpoint_past_the_size_limit_is_packed(void **state)
{
    struct checkpoint wide = {.topic = memory_string("in")}, read;
    struct buffer name = {0}, value = {0};
    struct error err;

    (void)state;
    for (int i = 0; i < 16384; i++) {
        name.size = 0;
        buffer_format(&name, "a column with a rather long name, number %d", i);
        columns_add(&wide.meta.columns, &(struct column){.name = buffer_bytes(&name)});
    }
    checkpoint_encode(&wide, 1000000, &value);
    assert_true(value.size < 1000000);
    assert_ok(checkpoint_decode(buffer_bytes(&value), &read, &err), err);
    assert_int_equal(read.meta.columns.count, 16384);
    checkpoint_free(&read);
    value.size--;
    assert_false(checkpoint_decode(buffer_bytes(&value), &read, &err));
    assert_error(&err, ERROR_STATE, "the checkpoint");
    checkpoint_free(&read);
    checkpoint_free(&wide);
    buffer_free(&name);
    buffer_free(&value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(version_1_still_opens, scratch_setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(version_2_opens_with_its_scopes, scratch_setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(a_polled_stream_keeps_its_schedule_and_source, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(a_spoilt_topic_is_refused, scratch_setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(a_store_that_differs_from_the_checkpoint_is_rebuilt, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(compaction_under_the_reading_is_no_damage, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test(a_checkpoint_past_the_size_limit_is_packed),
    };
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
