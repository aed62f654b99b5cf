/* Plans against a real store, from a source that leaves out unchanged rows. */
#include "support.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/pushdown.h"
#include "diff/plan.h"
#include "shard/state_record.h"
#include "state/store.h"

/* A table is text such as "a1 b2 ": each row is a key, a value and a space. A row is its own fingerprint. */
enum { ROW_BYTES = 3 };

struct table {
    struct source source;
    struct pushdown pushdown;
    struct codec codec;
    struct shape shape;
    const char *rows;
    struct buffer left_out;
    bool ended;
    int readings;
};

#define TABLE_OF(pointer, member) ((struct table *)((char *)(pointer)-offsetof(struct table, member)))

struct table_decoder {
    struct decoder decoder;
    const struct shape *shape;
    struct bytes rest;
    struct value cells[2];
};

static void start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    (void)first;
    ((struct table_decoder *)decoder)->rest = data;
}

static enum decoded next_row(struct decoder *decoder, struct row *row, struct error *err)
{
    struct table_decoder *self = (struct table_decoder *)decoder;
    (void)err;
    if (!bytes_take(&self->rest, ROW_BYTES, &decoder->span))
        return DECODED_END;
    decoder->raw = decoder->fingerprint = decoder->span;
    for (size_t i = 0; i < COUNT_OF(self->cells); i++)
        self->cells[i] = value_of(VALUE_TEXT, (struct bytes){decoder->span.data + i, 1});
    *row = (struct row){.shape = self->shape, .cells = self->cells};
    return DECODED_ROW;
}

static void place(struct decoder *decoder, struct buffer *out)
{
    buffer_add_bytes(out, decoder->span);
}

static void close_decoder(struct decoder *decoder)
{
    free(decoder);
}

static struct decoder *open_decoder(const struct codec *codec)
{
    struct table_decoder *self = memory_new(1, sizeof *self);
    self->decoder =
        (struct decoder){.start = start, .next = next_row, .place = place, .close = close_decoder};
    self->shape = codec->shape;
    return &self->decoder;
}

static bool has_row(struct bytes rows, struct bytes row)
{
    return rows.size && row.size && memmem(rows.data, rows.size, row.data, row.size);
}

static bool is_unchanged(const struct pushdown *pushdown, struct bytes fingerprint)
{
    return has_row(buffer_bytes(&TABLE_OF(pushdown, pushdown)->left_out), fingerprint);
}

static bool compare_fingerprint(void *context, struct bytes key, struct bytes fingerprint, struct error *err)
{
    struct table *table = context;
    (void)key, (void)err;
    if (has_row(bytes_of(table->rows), fingerprint)) {
        buffer_add_bytes(&table->left_out, fingerprint);
        table->pushdown.unchanged_rows++;
    }
    return true;
}

static bool begin(struct pushdown *pushdown, const struct stored_fingerprints *stored, struct error *err)
{
    struct table *table = TABLE_OF(pushdown, pushdown);
    table->readings++;
    table->ended = false;
    table->left_out.size = pushdown->unchanged_rows = 0;
    return !stored || stored->each(stored, compare_fingerprint, table, err);
}

static bool next_batch(struct source *source, struct batch *batch, struct error *err)
{
    struct table *table = TABLE_OF(source, source);
    (void)err;
    if (table->ended)
        return true;
    table->ended = true;
    batch->codec = &table->codec;
    for (struct bytes rest = bytes_of(table->rows), row; bytes_take(&rest, ROW_BYTES, &row);)
        if (!is_unchanged(&table->pushdown, row))
            buffer_add_bytes(&batch->data, row);
    return true;
}

struct stream {
    struct pipeline pipeline;
    struct stream_meta meta;
    struct store *store;
    struct table table;
    struct buffer log; /* of the last plan: each item's action, and its op if it has an event */
    struct error err;
};

static void stream_open(struct stream *stream, const char *dir)
{
    struct table *table = &stream->table;
    *stream =
        (struct stream){.pipeline = {.stream = "t",
                                     .policy = {.duplicates = DUPLICATES_LAST,
                                                .delete_after = 1,
                                                .expect_rows = -1,
                                                .emit = 1U << OP_NEW | 1U << OP_CHANGED | 1U << OP_DELETED},
                                     .output = {.format = OUTPUT_JSON, .op_field = "_op"},
                                     .workspace = {.dir = dir, .memory_bytes = 16 * MIB, .threads = 1}},
                        .table = {.source = {.next = next_batch, .pushdown = &table->pushdown},
                                  .pushdown = {.begin = begin, .is_unchanged = is_unchanged},
                                  .codec = {.open = open_decoder, .shape = &table->shape},
                                  .shape.id = shape_new_id()}};
    strings_add(&stream->pipeline.rules.key, BYTES("k"));
    columns_add(&table->shape.columns, &(struct column){.name = BYTES("k"), .declared = true});
    columns_add(&table->shape.columns, &(struct column){.name = BYTES("v"), .declared = true});
    assert_ok(store_open(dir, STORE_CACHE, &stream->store, &stream->err), stream->err);
}

static void stream_close(struct stream *stream)
{
    struct state_checksum found;
    assert_ok(store_checksum(stream->store, &found, &stream->err), stream->err);
    assert_memory_equal(&found, &stream->meta.state, sizeof found);
    store_close(stream->store);
    stream_meta_free(&stream->meta);
    strings_free(&stream->pipeline.rules.key);
    columns_free(&stream->table.shape.columns);
    buffer_free(&stream->table.left_out);
    buffer_free(&stream->log);
}

static struct plan *save_and_load_plan(struct stream *stream, struct plan_request *request)
{
    char *draft = memory_format("%s/draft", stream->pipeline.workspace.dir);
    char *saved = memory_format("%s/plan", stream->pipeline.workspace.dir);
    struct error *err = &stream->err;
    struct collector *collector = NULL;
    struct plan *built = NULL, *loaded = NULL;
    request->draft_path = draft;
    assert_ok(collector_open(&stream->pipeline, request->meta, request->reference, &collector, err) &&
                  collector_read(collector, &stream->table.source, err) &&
                  plan_build(collector, request, &built, err) && plan_save(built, saved, err) &&
                  plan_load(saved, &loaded, err),
              *err);
    collector_close(collector);
    plan_free(built);
    free(draft);
    free(saved);
    return loaded;
}

/* Returns the snapshot's digest. */
static uint64_t apply(struct stream *stream, const char *rows)
{
    struct plan_request request = {
        .snapshot = "s", .meta = &stream->meta, .reference = store_reference(stream->store)};
    stream->table.rows = rows;
    stream->table.readings = 0;
    stream->log.size = 0;
    struct plan *plan = save_and_load_plan(stream, &request);
    for (const struct plan_item *item; plan_next(plan, &item, &stream->err) && item;) {
        buffer_format(&stream->log, "%s %c;", item->has_event ? op_names[item->event.op] : "silent",
                      item->entry.at.key.data[6]);
        assert_true(store_apply(stream->store, item, &stream->meta.state, &stream->err));
    }
    assert_int_equal(plan_summary(plan)->counts.rows, strlen(rows) / ROW_BYTES);
    uint64_t digest = plan_summary(plan)->digest;
    stream_meta_advance(&stream->meta, plan_summary(plan), 0);
    assert_true(store_commit(stream->store, BYTES("note"), &stream->err));
    plan_free(plan);
    return digest;
}

static void rows_that_a_source_leaves_out_are_identical(void **state)
{
    struct stream stream;
    stream_open(&stream, *state);
    apply(&stream, "a1 b1 c1 ");
    uint64_t digest = apply(&stream, "a1 b2 ");
    assert_bytes(buffer_bytes(&stream.log), "deleted c;changed b;");
    assert_bytes(buffer_bytes(&stream.table.left_out), "a1 ");

    /* Respelt rows get new fingerprints and no event. */
    assert_int_equal(apply(&stream, "a1 b2,"), digest);
    assert_bytes(buffer_bytes(&stream.log), "silent b;");
    assert_int_equal(apply(&stream, "a1 b2,"), digest);
    assert_true(stream.table.pushdown.unchanged_rows == 2 && stream.table.readings == 1);

    /* A duplicate of a row that was left out makes the source start over. */
    apply(&stream, "a1 b2,a3 ");
    assert_bytes(buffer_bytes(&stream.log), "changed a;");
    assert_int_equal(stream.table.readings, 2);
    stream_close(&stream);
}

static void state_records_keep_their_spelling(void **state)
{
    const struct {
        struct entry entry;
        const char *record;
    } cases[] = {
        {{.at = position_of(BYTES("{\"k\":1}")), .hash = BYTES("ab"), .fingerprint = BYTES("local")},
         "{\"k\":1}{\"hash\":\"6162\"}"},
        {{.at = position_in(0xab, BYTES("{\"k\":1}")),
          .hash = BYTES("ab"),
          .row = BYTES("{}"),
          .absent_seq = 3,
          .absent_run = 1,
          .window = BYTES("7")},
         "00000000000000ab{\"k\":1}{\"hash\":\"6162\",\"absent_seq\":3,\"absent_run\":1,\"window\":\"37\","
         "\"row\":{}}"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0}, scratch = {0};
        struct entry read;
        state_record_write_key(cases[i].entry.at, &text);
        size_t key_bytes = text.size;
        state_record_write_value(&cases[i].entry, &text);
        assert_bytes(buffer_bytes(&text), cases[i].record);
        assert_true(state_record_read((struct bytes){text.data, key_bytes},
                                      bytes_from(buffer_bytes(&text), key_bytes), &scratch, &read));
        assert_int_equal(entry_checksum(&read), entry_checksum(&cases[i].entry));
        buffer_free(&text);
        buffer_free(&scratch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(rows_that_a_source_leaves_out_are_identical, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test(state_records_keep_their_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
