#include "support.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/memory.h"
#include "event/writer.h"
#include "json/write.h"

struct change_text {
    enum op op;
    const char *key, *before, *after, *diff;
};

static const struct change_text added = {OP_NEW, "{\"id\":10}", NULL,
                                         "{\"id\":10,\"name\":\"名前\",\"pay\":5}", NULL};
static const struct change_text changed = {OP_CHANGED, "{\"id\":7}", "{\"id\":7,\"name\":\"Ann\",\"pay\":10}",
                                           "{\"id\":7,\"name\":\"Ann\",\"pay\":12}",
                                           "{\"pay\":{\"from\":10,\"to\":12}}"};
static const struct change_text deleted = {OP_DELETED, "{\"id\":30}", NULL, NULL, NULL};

static char *key_names[] = {"id"};
static const struct strings key = {key_names, 1};
static struct column staff[] = {{.name = {"id", 2}, .type.kind = TYPE_INT64},
                                {.name = {"name", 4}, .type.kind = TYPE_TEXT},
                                {.name = {"pay", 3}, .type.kind = TYPE_INT64}};
static const struct columns columns = {.items = staff, .count = COUNT_OF(staff)};
static const struct envelope envelope = {
    .stream = "staff", .snapshot = "mon", .seq = 42, .ts_ms = 1000, .key = &key, .columns = &columns};

static struct event event_of(const struct change_text *text, struct arena *arena)
{
    return (struct event){text->op,
                          arena_copy(arena, bytes_of(text->key)),
                          arena_copy(arena, bytes_of(text->before)),
                          arena_copy(arena, bytes_of(text->after)),
                          arena_copy(arena, bytes_of(text->diff)),
                          BYTES("\x9f\x01"),
                          {0}};
}

static void expect_stream(struct output_options options, const struct change_text *events, size_t count,
                          const char *want)
{
    struct error err;
    struct writer *writer = NULL;
    struct arena arena = {0};
    struct buffer out = {0};
    options.op_field = "_op";
    assert_ok(writer_open(&options, &envelope, &writer, &err), err);
    struct renderer *renderer = renderer_new(writer);
    for (size_t i = 0; i < count; i++) {
        struct event event = event_of(&events[i], &arena);
        assert_ok(renderer_append(renderer, &event, &out, &err), err);
    }
    assert_ok(renderer_finish(renderer, &out, &err), err);
    assert_string_equal(buffer_string(&out), want);
    renderer_free(renderer);
    writer_close(writer);
    arena_free(&arena);
    buffer_free(&out);
}

static void json_has_every_member(void **state)
{
    (void)state;
    expect_stream(
        (struct output_options){.op_names[OP_CHANGED] = "up\"serted"}, &changed, 1,
        "{\"op\":\"up\\\"serted\",\"stream\":\"staff\",\"key\":{\"id\":7},"
        "\"before\":{\"id\":7,\"name\":\"Ann\",\"pay\":10},\"after\":{\"id\":7,\"name\":\"Ann\",\"pay\":12},"
        "\"diff\":{\"pay\":{\"from\":10,\"to\":12}},\"hash\":\"9f01\",\"snapshot\":\"mon\",\"seq\":42,\"ts_"
        "ms\":1000}\n");
}

static void a_delete_with_no_row_shows_its_key(void **state)
{
    (void)state;
    expect_stream((struct output_options){.format = OUTPUT_FLAT}, &deleted, 1,
                  "{\"id\":30,\"_op\":\"deleted\"}\n");
    expect_stream((struct output_options){.format = OUTPUT_CSV}, &deleted, 1,
                  "id,name,pay,_op\n30,,,deleted\n");
    expect_stream((struct output_options){.format = OUTPUT_UPSERT}, &deleted, 1,
                  "{\"key\":{\"id\":30},\"value\":null}\n");
}

static void no_events_leave_only_a_csv_header(void **state)
{
    (void)state;
    expect_stream((struct output_options){.format = OUTPUT_CSV, .diff_field = "d"}, NULL, 0,
                  "id,name,pay,_op,d\n");
    expect_stream((struct output_options){.format = OUTPUT_TABLE}, NULL, 0, "");
}

static void expect_name(struct output_options options, const char *name, const char *want)
{
    struct buffer row = {0};
    buffer_add_string(&row, "{\"id\":1,\"name\":");
    json_write_text(&row, bytes_of(name));
    buffer_add_char(&row, '}');
    expect_stream(options, &(struct change_text){OP_NEW, "{\"id\":1}", NULL, buffer_string(&row), NULL}, 1,
                  want);
    buffer_free(&row);
}

static void csv_cells_cannot_act_on_a_spreadsheet(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"=1+1", "'=1+1"},
        {"+44 20", "'+44 20"},
        {"@SUM(A1)", "'@SUM(A1)"},
        {"-2+3", "'-2+3"},
        {"-e1", "'-e1"},
        {"  =A1", "\"'  =A1\""},
        {"\tx", "\"'\tx\""},
        {"a;=A1", "\"a;=A1\""},
        {"-5", "-5"},
        {"-1.5e-3", "-1.5e-3"},
        {"-1,5", "\"-1,5\""},
        {"-", "-"},
        {"", "\"\""},
        {"say \"hi\"\n", "\"say \"\"hi\"\"\n\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *want = memory_format("id,name,pay,_op\n1,%s,,new\n", cases[i][1]);
        expect_name((struct output_options){.format = OUTPUT_CSV}, cases[i][0], want);
        free(want);
    }
    expect_name((struct output_options){.format = OUTPUT_CSV, .exact_bytes = true}, "=1+1",
                "id,name,pay,_op\n1,=1+1,,new\n");
}

static void a_table_is_sorted_and_aligned_by_display_width(void **state)
{
    (void)state;
    const struct change_text events[] = {deleted, added, changed};
    expect_stream((struct output_options){.format = OUTPUT_TABLE}, events, 3,
                  "           id  name       pay\n"
                  "- deleted  30\n"
                  "~ changed   7  Ann   10 -> 12\n"
                  "+ new      10  名前         5\n");
}

static void a_narrow_terminal_keeps_the_key_and_the_changes(void **state)
{
    (void)state;
    expect_stream((struct output_options){.format = OUTPUT_TABLE, .width = 25, .colour = true}, &changed, 1,
                  "           \x1b[1mid\x1b[0m       \x1b[1mpay\x1b[0m\n"
                  "\x1b[33m~ changed\x1b[0m   7  \x1b[31m10\x1b[0m\x1b[2m -> \x1b[0m\x1b[32m12\x1b[0m\n"
                  "(1 more column; a wider terminal or a pipe shows all)\n");
}

static void changes_too_wide_for_the_terminal_go_under_their_row(void **state)
{
    (void)state;
    expect_stream((struct output_options){.format = OUTPUT_TABLE, .width = 20}, &changed, 1,
                  "           id  name\n"
                  "~ changed   7  Ann\n"
                  "             pay: 10 -> 12\n"
                  "(1 more column; a wider terminal or a pipe shows all)\n");
}

static void table_cells_cannot_act_on_a_terminal(void **state)
{
    (void)state;
    expect_name((struct output_options){.format = OUTPUT_TABLE}, "\x1b[2J\n\xc2\x9b",
                "       id  name           pay\n+ new   1  \\x1b[2J\\n\\x9b\n");
    expect_name((struct output_options){.format = OUTPUT_TABLE, .exact_bytes = true}, "\x1b[2J",
                "       id  name  pay\n+ new   1  \x1b[2J\n");
}

static void a_change_always_shows_a_difference(void **state)
{
    (void)state;
    const struct change_text events[] = {
        {OP_CHANGED, "{\"id\":1}", NULL, "{\"id\":1}", "{\"name\":{\"from\":\"1\",\"to\":1}}"},
        {OP_CHANGED, "{\"id\":2}", NULL, "{\"id\":2}",
         "{\"name\":{\"from\":\"a very long text, in which only the last word is old\","
         "\"to\":\"a very long text, in which only the last word is new\"}}"},
        {OP_CHANGED, "{\"id\":3}", "{\"name\":{\"a\":1}}", "{\"name\":{\"a\":2}}",
         "{\"name.a\":{\"from\":1,\"to\":2}}"},
    };
    expect_stream((struct output_options){.format = OUTPUT_TABLE}, events, 3,
                  "           id  name                                  pay\n"
                  "~ changed   1  \"1\" -> 1\n"
                  "~ changed   2  …ast word is old -> …ast word is new\n"
                  "~ changed   3  a: 1 -> 2\n");
}

static void a_delete_has_one_tombstone_at_most(void **state)
{
    (void)state;
    static const struct {
        enum output_format format;
        bool tombstones;
        size_t values, count;
    } cases[] = {{OUTPUT_JSON, false, 1, 1},
                 {OUTPUT_JSON, true, 1, 2},
                 {OUTPUT_UPSERT, false, 0, 1},
                 {OUTPUT_UPSERT, true, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct output_options options = {.format = cases[i].format,
                                         .tombstones = cases[i].tombstones,
                                         .topic = "{stream}.{op}",
                                         .op_names[OP_DELETED] = "gone"};
        struct error err;
        struct writer *writer = NULL;
        struct arena arena = {0};
        struct message messages[2];
        size_t count = 0;
        struct event event = event_of(&deleted, &arena);
        assert_ok(writer_open(&options, &envelope, &writer, &err), err);
        struct renderer *renderer = renderer_new(writer);
        assert_ok(renderer_messages(renderer, &event, messages, &count, &err), err);
        assert_int_equal(count, cases[i].count);
        for (size_t at = 0; at < count; at++) {
            assert_string_equal(messages[at].topic, "staff.gone");
            assert_bytes(messages[at].key, "{\"id\":30}");
            assert_bytes(messages[at].headers[0].value, "gone");
            assert_bytes(messages[at].headers[1].value, "mon");
            assert_int_equal(messages[at].value.data != NULL, at < cases[i].values);
        }
        renderer_free(renderer);
        writer_close(writer);
        arena_free(&arena);
    }
}

static void options_that_cannot_work_name_the_remedy(void **state)
{
    (void)state;
    static const struct {
        struct output_options options;
        const char *says;
    } cases[] = {
        {{.format = OUTPUT_DEBEZIUM}, "--keep rows"},
        {{.format = OUTPUT_CSV, .op_field = "_op", .diff_field = "d"}, "--keep rows"},
        {{.format = OUTPUT_AVRO, .topic = "t"}, "--registry"},
        {{.avro_key = true, .topic = "t"}, "--registry"},
        {{.format = OUTPUT_TABLE, .topic = "t"}, "snapcdc tail"},
    };
    struct error err;
    struct writer *writer = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(writer_check(&cases[i].options, true, false, &err));
        assert_error(&err, ERROR_USAGE, cases[i].says);
    }
    assert_false(writer_open(&(struct output_options){.format = OUTPUT_FLAT, .op_field = "pay"}, &envelope,
                             &writer, &err));
    assert_error(&err, ERROR_USAGE, "--op-field");
    assert_false(
        writer_open(&(struct output_options){.format = OUTPUT_CSV, .op_field = "_op", .diff_field = "name"},
                    &envelope, &writer, &err));
    assert_error(&err, ERROR_USAGE, "--diff-field");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_has_every_member),
        cmocka_unit_test(a_delete_with_no_row_shows_its_key),
        cmocka_unit_test(no_events_leave_only_a_csv_header),
        cmocka_unit_test(csv_cells_cannot_act_on_a_spreadsheet),
        cmocka_unit_test(a_table_is_sorted_and_aligned_by_display_width),
        cmocka_unit_test(a_narrow_terminal_keeps_the_key_and_the_changes),
        cmocka_unit_test(changes_too_wide_for_the_terminal_go_under_their_row),
        cmocka_unit_test(table_cells_cannot_act_on_a_terminal),
        cmocka_unit_test(a_change_always_shows_a_difference),
        cmocka_unit_test(a_delete_has_one_tombstone_at_most),
        cmocka_unit_test(options_that_cannot_work_name_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
