#include "support.h"

#include "base/memory.h"
#include "codec/json/rows.h"
#include "transcript.h"

/* Apostrophes stand for quotes. A `want` that starts with "rejected" is the start of the result. */
struct reading {
    const char *name, *file, *want, *rows_at;
};

#define TWO_ROWS "{'id':1}\n{'id':2}\n"

static const struct reading readings[] = {
    {"lines", "{'id':1}\n{'id':2}", TWO_ROWS},
    {"lines from Windows", "\xef\xbb\xbf\r\n {'id':1}\r\n\r\n{'id':2} \r\n", TWO_ROWS},
    {"an array", "[{'id':1},{'id':2}]", TWO_ROWS},
    {"a pretty array", "[\n  {\n    'id': 1\n  },\n  {\n    'id': 2\n  }\n]\n", TWO_ROWS},
    {"pages of arrays", "[{'id':1}][]\n[{'id':2}]", TWO_ROWS},
    {"pretty objects", "{\n  'id': 1\n}\n{\n  'id': 2\n}", TWO_ROWS},
    {"objects on one line", "{'id':1} {'id':2}", TWO_ROWS},
    {"an empty array", " [ ] ", ""},
    {"brackets in text", "[{'v':']\\'}\\\\'}]", "{'v':']\\'}\\\\'}\n"},
    {"each row keeps its members and order",
     "{'a':1,'b':2}\n{'b':3,'a':4}\n{'c':null}\n{}\n{'a':5,'b':6,'c':7}\n",
     "{'a':1,'b':2}\n{'b':3,'a':4}\n{'c':null}\n{}\n{'a':5,'b':6,'c':7}\n"},
    {"long names that differ late", "{'a long column name 1':1}\n{'a long column name 2':1}\n",
     "{'a long column name 1':1}\n{'a long column name 2':1}\n"},

    {"a path", "{'n':2,'x':{'items':[0]},'data':{'s':'[','items':[{'id':1},{'id':2}],'z':[{}]}}", TWO_ROWS,
     "data.items"},
    {"pages", "{'rows':[{'id':1}]}\n{'rows':[]}{'r\\u006fws':[{'id':2}],'next':null}", TWO_ROWS, "rows"},
    {"a name with a dot", "{'a':1,'a.b':[{'id':1},{'id':2}]}", TWO_ROWS, "a.b"},
    {"an escaped dot", "{'a':{'b':[0]},'a.b':[{'id':1},{'id':2}]}", TWO_ROWS, "a\\.b"},

    {"a bad line", "{'id':1}\n\noops\n{'id':2}\n", "{'id':1}\nin line 3: not a JSON object {}\n{'id':2}\n"},
    {"a broken first line", "{'id':0,\n{'id':1}\n",
     "in line 1: not valid JSON: it does not end with its closing bracket {}\n{'id':1}\n"},
    {"a bad element", "[{'id':1},7,{'id':2}]", "{'id':1}\nin row 2: not a JSON object {}\n{'id':2}\n"},
    {"a repeated member", "{'v':1,'id':1,'v':2}", "in line 1: the member 'v' is repeated {'id':1}\n"},
    {"a repeated inner member", "{'v':[{'k':1,'k':1}],'id':1}",
     "in line 1: the member 'k' is repeated {'id':1}\n"},

    {"a cut line", "{'id':1}\n{'id':2,'v':'}", "rejected: in line 2: the input is cut short"},
    {"a cut array", "[{'id':1},\n{'id':2}", "rejected: in line 2: the input is cut short"},
    {"a cut page", "{'rows':[{'id':1}]", "rejected: in line 1: the input is cut short", "rows"},
    {"a missing comma", "[{'id':1}\n{'id':2}]", "rejected: in line 2: not valid JSON"},
    {"a needless comma", "[{'id':1},]", "rejected: in line 1: not valid JSON"},
    {"text after the array", "[{'id':1}] timeout", "rejected: in line 1: not valid JSON"},
    {"an error page", "{'rows':[]}\n{'error':1}", "rejected: in line 2: a document has no array at rows",
     "rows"},
    {"null for rows", "{'rows':null}", "rejected: in line 1: a document has no array at rows", "rows"},
    {"rows twice", "{'rows':[],'rows':[]}", "rejected: in line 1: a document has rows twice", "rows"},
};

static char *with_quotes(const char *text)
{
    char *copy = memory_string(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static void layouts_are_told_apart(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        char *file = with_quotes(readings[i].file), *want = with_quotes(readings[i].want);
        size_t compared = strlen(want) + (strncmp(want, "rejected", 8) != 0);
        for (size_t batch_bytes = 1; batch_bytes < 12; batch_bytes++) {
            struct input_options options = {.rows_at = readings[i].rows_at};
            struct buffer got = transcribe_twice(bytes_of(file), &options, batch_bytes);
            if (strncmp(buffer_string(&got), want, compared) != 0)
                fail_msg("%s: got %s", readings[i].name, got.data);
            buffer_free(&got);
        }
        free(file);
        free(want);
    }
}

static void no_part_of_a_document_reads_as_a_table(void **state)
{
    (void)state;
    struct bytes file = BYTES("{\"a\": [{\"id\": 1, \"v\": \"]}\\\"\"}, {\"id\": 2}], \"more\": false}");
    for (file.size--; file.size; file.size--) {
        struct buffer got = transcribe_twice(file, &(struct input_options){.rows_at = "a"}, 5);
        assert_non_null(strstr(buffer_string(&got), "rejected: in line 1: the input is cut short"));
        buffer_free(&got);
    }
}

/* A decoder that has met the names takes the short cut. A new one cannot. */
static void the_short_cut_agrees_with_the_parser(void **state)
{
    static const char *const rows[] = {
        "{\"a\":-0.25,\"b\":\"some text of more than 16 bytes\",\"c\":null}",
        "{\"a\": 100, \"b\": \"é\\n\", \"c\": [true, {\"k\": 1.50}] }",
        "{\"c\":false,\"a\":12345678901234.5}",
    };
    static const char bytes[] = "abc0019..-+eE\"\"\\,,:{}[] \t\x01\xc3";
    (void)state;
    uint64_t seed = 11;
    struct json_rows *warm = json_rows_new();
    struct buffer text = {0}, results[2] = {0};
    for (int round = 0; round < 30000; round++) {
        buffer_set(&text, bytes_of(rows[round / 100 % COUNT_OF(rows)]));
        for (uint64_t edits = random_below(&seed, 3); edits; edits--) {
            size_t at = random_below(&seed, text.size);
            text.data[at] = bytes[random_below(&seed, sizeof bytes)];
            if (!random_below(&seed, 3))
                memmove(text.data + at, text.data + at + 1, --text.size - at);
        }
        struct json_rows *decoders[] = {warm, json_rows_new()};
        for (size_t i = 0; i < 2; i++) {
            struct row row;
            struct error err;
            results[i].size = 0;
            if (json_rows_decode(decoders[i], buffer_bytes(&text), &row, &err) == DECODED_ROW)
                transcribe_row(&row, &results[i]);
        }
        assert_bytes(buffer_bytes(&results[0]), buffer_string(&results[1]));
        json_rows_free(decoders[1]);
    }
    json_rows_free(warm);
    buffer_free(&text);
    buffer_free(&results[0]);
    buffer_free(&results[1]);
}

/* The second half of the rows have ever new names, which overflow the union and restart it. */
static void a_row_shows_no_trace_of_earlier_rows(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct json_rows *rows = json_rows_new();
    struct buffer text = {0}, got = {0};
    for (int number = 0; number < 12000; number++) {
        size_t members = 0, filled = 0;
        uint64_t turn = random_below(&seed, 2) * random_below(&seed, 4);
        text.size = got.size = 0;
        buffer_add_char(&text, '{');
        for (uint64_t i = 0; i < 4; i++)
            if (random_below(&seed, 8))
                buffer_format(&text, "%s\"c%d\":%d", members++ ? "," : "",
                              (int)((i + turn) % 4) + (number < 6000 ? 0 : 4 * number), number);
        buffer_add_string(&text, "}\n");
        struct row row;
        struct error err;
        assert_int_equal(json_rows_decode(rows, buffer_bytes(&text), &row, &err), DECODED_ROW);
        transcribe_row(&row, &got);
        assert_bytes(buffer_bytes(&got), buffer_string(&text));
        assert_in_range(row.shape->columns.count, members, LIMIT_COLUMNS + 4);
        if (row.shape->columns.count > 1000)
            continue;
        for (size_t i = 0; i < row.shape->columns.count; i++)
            filled += row.cells[i].kind != VALUE_NULL;
        assert_int_equal(filled, members);
    }
    json_rows_free(rows);
    buffer_free(&text);
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts_are_told_apart),
        cmocka_unit_test(no_part_of_a_document_reads_as_a_table),
        cmocka_unit_test(the_short_cut_agrees_with_the_parser),
        cmocka_unit_test(a_row_shows_no_trace_of_earlier_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
