#include "support.h"

#include "base/memory.h"
#include "codec/csv/dialect.h"
#include "transcript.h"

struct reading {
    const char *name, *file, *want;
    struct input_options options;
};

#define TWO_ROWS "{\"id\":\"1\",\"v\":\"a\"}\n{\"id\":\"2\",\"v\":null}\n"
#define ONE_ROW(v) "{\"id\":\"1\",\"v\":" v "}\n"

#define COUNTED                                                                                              \
    {                                                                                                        \
        .footer_lines = 1, .footer_counts_rows = true                                                        \
    }

static char *id_and_v[] = {"id", "v"};
static char *null_word[] = {"NULL"};

static const struct reading readings[] = {
    {"plain", "id,v\n1,a\n2,\n", TWO_ROWS},
    {"no last line end", "id,v\n1,a\n2,", TWO_ROWS},
    {"Windows", "\xef\xbb\xbfid,v\r\n1,a\r\n2,\r\n", TWO_ROWS},
    {"carriage returns", "id,v\r1,a\r2,\r", TWO_ROWS},
    {"semicolons", "id;v\n1;a\n2;\n", TWO_ROWS},
    {"tabs", "id\tv\n1\ta\n2\t\n", TWO_ROWS},
    {"pipes", "id|v\n1|a\n2|\n", TWO_ROWS},
    {"a sep line", "sep=:\nid:v\n1:a\n2:\n", TWO_ROWS},
    {"a quoted sep line", "\"sep=;\"\r\nid;v\n1;a\n2;\n", TWO_ROWS},
    {"titles", "Staff\nMarch,\n\nid,v\n1,a\n2,\n", TWO_ROWS},
    {"a title with another separator", "Staff, March\nid;v\n1;a\n2;\n", TWO_ROWS},
    {"blank rows", "\n,\nid,v\n\n1,a\n,,,\n \n\"\",\"\"\n2,\n\n ", TWO_ROWS},
    {"an unnamed last column", "id,v,\n1,a,\n2,\n", TWO_ROWS},
    {"spaces after separators", "id, v\n1, \"a\"\n2, \n", TWO_ROWS},
    {"names are trimmed", " id ,v \n1,a\n2,\n", TWO_ROWS},
    {"all quoted", "\"id\",\"v\"\n\"1\",\"a\" \n\"2\",\"\"\n", TWO_ROWS},
    {"--delimiter", "id:v\n1:a\n2:\n", TWO_ROWS, {.delimiter = ":"}},
    {"a long separator", "id||v\n1||a\n||\n2||\n", TWO_ROWS, {.delimiter = "||"}},
    {"part of a long separator",
     "id~|~v\n1~|~\"a~|~\"\"b\"\"\"\n",
     ONE_ROW("\"a~|~\\\"b\\\"\""),
     {.delimiter = "~|~"}},
    {"a separator that is not ASCII", "id¦v\n1¦§\n", ONE_ROW("\"§\""), {.delimiter = "¦"}},
    {"--quote",
     "id,v\n1,'it''s, \"a'\n'',''\n",
     ONE_ROW("\"it's, \\\"a\""),
     {.quote_given = true, .quote = '\''}},
    {"no quotes", "id\tv\n1\t\"a\"\n", ONE_ROW("\"\\\"a\\\"\""), {.quote_given = true}},
    {"tabs and a cell of two lines", "id\tv\n1\t\"a\nb\"\n", ONE_ROW("\"a\\nb\"")},
    {"tabs and --quote",
     "id\tv\n1\t\"a\n2\tb\"\n",
     ONE_ROW("\"a\\n2\\tb\""),
     {.quote_given = true, .quote = '"'}},
    {"--escape", "id,v\n1,a\\,\\\n\\\\\\t\\d\n", ONE_ROW("\"a,\\n\\\\\\t\\\\d\""), {.escape = '\\'}},
    {"escaped quotes",
     "id,v\n1,\"\\\"a\\\", \"\"\\\\\"\n",
     ONE_ROW("\"\\\"a\\\", \\\"\\\\\""),
     {.escape = '\\'}},
    {"an escaped null", "id\tv\n1\ta\n2\t\\N\n", TWO_ROWS, {.escape = '\\'}},
    {"--comment", "// a, \"b\nid;v\n1;a\r\n//;\r\n2;\n// end", TWO_ROWS, {.comment = "//"}},
    {"a comment in quotes", "id,v\n1,\"a\n# b\"\n", ONE_ROW("\"a\\n# b\""), {.comment = "#"}},
    {"--skip-footer", "id,v\r\n1,a\r\n2,\r\n\r\n\"Total,3\r\n\r\n\x1a", TWO_ROWS, {.footer_lines = 2}},
    {"--footer-count", "id|v\n1|a\n\n2|\nT|0002|3.50|2026-03-01 12:00", TWO_ROWS, COUNTED},
    {"a separator after each row", "id,v\n1,a,\n2,,", TWO_ROWS},
    {"the same with no header", "1,a,\n2,,\n", TWO_ROWS, {.columns = {id_and_v, 2}}},
    {"Ctrl-Z", "id,v\r\n1,a\r\n2,\r\n\x1a", TWO_ROWS},
    {"Ctrl-Z after a cell", "id,v\n1,a\x1a", ONE_ROW("\"a\"")},
    {"Ctrl-Z after the header", "id,v\x1a", ""},
    {"all rows short", "id,v\n1\n\n2", "{\"id\":\"1\",\"v\":null} short\n{\"id\":\"2\",\"v\":null} short\n"},
    {"--skip-lines", "a,\"b\r\nc,d\nid,v\n1,a\n2,\n", TWO_ROWS, {.skip_lines = 2}},
    {"--columns", "1;a\n2;\n", TWO_ROWS, {.columns = {id_and_v, 2}}},
    {"--null", "id,v\n1,a\n2,NULL\n", TWO_ROWS, {.nulls = {null_word, 1}}},
    {"--encoding", "id,v\n1,caf\xe9\n", ONE_ROW("\"café\""), {.encoding = "latin1"}},
    {"--quoted-empty", "id,v\n1,\"\"\n", ONE_ROW("\"\""), {.quoted_empty_is_text = true}},
    {"PostgreSQL's quoted null word",
     "id,v\n1,\"NULL\"\n",
     ONE_ROW("\"NULL\""),
     {.nulls = {null_word, 1}, .quoted_empty_is_text = true}},

    {"no bytes", "", ""},
    {"bare separators alone", ";;\n;;\n", ""},
    {"a header alone", "id,v", ""},
    {"spaces in cells stay", "id,v\n1, a \n", ONE_ROW("\" a \"")},
    {"quoted separators", "id,v\n1,\"a,\r\n\"\"b\"\"\"\n", ONE_ROW("\"a,\\r\\n\\\"b\\\"\"")},
    {"a quoted separator after a space", "id, v\n1, \"a, b\"\n", ONE_ROW("\"a, b\"")},
    {"a quote inside a cell", "id,v\n1,5\" nail\n", ONE_ROW("\"5\\\" nail\"")},
    {"a quoted first word", "id,v\n1,\"Doc\" Brown\n", ONE_ROW("\"\\\"Doc\\\" Brown\"")},
    {"decimal commas", "id;v\n1;2,5\n", ONE_ROW("\"2,5\"")},
    {"other separators in cells", "id,v\n1,a;b|c\n", ONE_ROW("\"a;b|c\"")},
    {"another separator in quotes", "id,\"v;w\"\n1,\"a;b\"\n", "{\"id\":\"1\",\"v;w\":\"a;b\"}\n"},
    {"one column", "v\na\nb;c\nd\n", "{\"v\":\"a\"}\n{\"v\":\"b;c\"}\n{\"v\":\"d\"}\n"},
    {"one column and an unnamed one", "v;\na;\n", "{\"v\":\"a\"}\n"},
    {"an unnamed first column", ",a,b\n0,x,y\n", "{\"column_1\":\"0\",\"a\":\"x\",\"b\":\"y\"}\n"},
    {"a header in brackets", "[id],[v]\n1,a\n", "{\"[id]\":\"1\",\"[v]\":\"a\"}\n"},
    {"a short row", "id,v\n1\n", "{\"id\":\"1\",\"v\":null} short\n"},

    {"a long row", "Title\r\nid,v\r\n\r\n1,\"\r\n\"\r2,a,b\n",
     ONE_ROW("\"\\r\\n\"") "in line 6: 3 cells, but the header has 2 {\"id\":\"2\"}\n"},
    {"a value under no name", "id,v,\n1,a,b\n",
     "in line 2: cell 3 has a value, but the header names only 2 {\"id\":\"1\"}\n"},
    {"a quote that runs on", "id,v\n1,\"a\n2,\"b\"\n",
     "in line 2: text follows the closing quote of a cell {}\n"},
    {"a separator after one row", "id,v\n1,a\n2,b,\n",
     ONE_ROW("\"a\"") "in line 3: 3 cells, but the header has 2 {\"id\":\"2\"}\n"},
    {"a repeated header", "id,v\n1,a\nid,v\n",
     ONE_ROW("\"a\"") "in line 3: the header is repeated {\"id\":\"id\",\"v\":\"v\"}\n"},
    {"backslashes", "id,v\n1,\"a \\\"b\\\"\"\n",
     "in line 2: a quote inside a cell seems to be escaped with a backslash {}\n"},
    {"another encoding", "id,v\n1,caf\xe9\n", "in line 2: the text is not UTF-8 {\"id\":\"1\"}\n"},
};

/* Here `want` is only part of the message. */
static const struct reading rejections[] = {
    {"a short last line", "id,v,w\n1,a,x\n2,b", "in line 3: the input is cut short"},
    {"no last separator", "id,v,\n1,a,\n2,b", "cut short"},
    {"an open quote", "id,v\n1,\"a\n2,b\n", "in line 2: the input is cut short: a quote"},
    {"an open quote in the header", "id,\"v\n", "in line 1: the input is cut short: a quote"},
    {"half a character", "id,v\n1,caf\xc3", "inside a UTF-8 character"},
    {"a repeated name", "id,Price,price \n", "\"price\" twice"},
    {"a header in another encoding", "id,caf\xe9\n", "--encoding"},
    {"UTF-16 by its byte-order mark", "\xff\xfei", "ends inside a character"},
    {"the wrong encoding", "id,v\n1,\xe9\n", "byte 8 is not valid ascii", {.encoding = "ascii"}},
    {"half of a UTF-16 character", "\xff\xfei", "ends inside a character", {.encoding = "utf-16"}},
    {"stray quotes among tabs", "id\tv\n1\t\"a\n\n2\tb\n3\t5\"\n", "--quote none"},
    {"stray quotes with text after them", "id\tv\n1\t\"a\r\n2\t5\" nail\r\n", "--quote none"},
    {"an escaped last quote", "id,v\n1,\"5\\\"\"\n", "--escape"},
    {"an escape at the end", "id,v\n1,a\\", "ends with an escape", {.escape = '\\'}},
    {"a lone short row", "id,v\n1", "--skip-footer"},
    {"a last row as short as only some", "id,v\n1\n2,b\n3", "cut short"},
    {"no separator after the last row", "id,v\n1,a,\n2,b,\n3,c", "cut short"},
    {"a wrong count", "id,v\n1,a\nT,2\n", "has 1 row, but its footer says 2", COUNTED},
    {"no count", "id,v\n1,a\nT,1.5\n", "no whole number", COUNTED},
    {"no footer", "id,v\n", "--skip-footer 2", {.footer_lines = 2}},
    {"too few lines", "a\n", "--skip-lines 3", {.skip_lines = 3}},
};

static struct buffer read_case(const struct reading *reading)
{
    struct input_options options = reading->options;
    options.skip_lines = options.skip_lines ? options.skip_lines : -1;
    struct buffer got = {0};
    for (size_t batch_bytes = 1; batch_bytes < 20; batch_bytes++) {
        buffer_free(&got);
        got = transcribe_twice(bytes_of(reading->file), &options, batch_bytes);
    }
    return got;
}

static void files_read_as_people_save_them(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        struct buffer got = read_case(&readings[i]);
        if (strcmp(buffer_string(&got), readings[i].want) != 0)
            fail_msg("%s: got %s", readings[i].name, got.data);
        buffer_free(&got);
    }
}

static void cut_and_foreign_files_are_rejected(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rejections); i++) {
        struct buffer got = read_case(&rejections[i]);
        if (!strstr(buffer_string(&got), "rejected") || !strstr(got.data, rejections[i].want))
            fail_msg("%s: got %s", rejections[i].name, got.data);
        buffer_free(&got);
    }
}

enum { SAMPLE_BYTES = 300 };

struct expected {
    struct csv_line line;
    uint32_t ends[SAMPLE_BYTES + 1];
    struct whole_rows whole;
};

/* The rules of scan.h, one byte at a time. */
static struct expected scan_slowly(struct csv_syntax syntax, struct bytes text)
{
    struct expected want = {.line.size = text.size};
    enum { MAY_OPEN, BARE, INSIDE } place = MAY_OPEN;
    uint64_t lines = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        bool ends_line = c == '\r' || c == '\n', after_separator = i && text.data[i - 1] == syntax.delimiter;
        lines += c == '\r' || (c == '\n' && (!i || text.data[i - 1] != '\r'));
        if (place == INSIDE) {
            place = c == syntax.quote ? MAY_OPEN : INSIDE;
        } else if (ends_line || c == syntax.delimiter) {
            place = MAY_OPEN;
            if (!want.line.traits)
                want.ends[want.line.cells++] = (uint32_t)i;
            if (ends_line && !want.line.traits)
                want.line = (struct csv_line){i, want.line.cells, CSV_ENDED};
            if (ends_line && (c == '\n' || i + 1 < text.size))
                want.whole = (struct whole_rows){i + 1, lines};
        } else if (c == syntax.quote && place == MAY_OPEN) {
            place = INSIDE;
        } else {
            place = syntax.spaced && c == ' ' && after_separator ? MAY_OPEN : BARE;
        }
    }
    if (!want.line.traits) {
        want.ends[want.line.cells++] = (uint32_t)text.size;
        want.line.traits = place == INSIDE ? CSV_OPEN_QUOTE : 0;
    }
    return want;
}

static void every_scanner_follows_the_rules(void **state)
{
    static const char *const alphabets[] = {
        "aaa,, \"\"\n\r\xe9", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,,, \"", "\",", ", \"'",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,,,,,,,,,,,,,\r\n\""};
    (void)state;
    uint64_t seed = 7;
    for (int round = 0; round < 20000; round++) {
        const char *alphabet = alphabets[random_below(&seed, COUNT_OF(alphabets))];
        char data[SAMPLE_BYTES + BUFFER_SLACK_BYTES];
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = alphabet[random_below(&seed, strlen(alphabet))];
        struct bytes text = {data, random_below(&seed, SAMPLE_BYTES + 1)};
        struct csv_syntax syntax = {',', random_below(&seed, 2), "\"\"'"[random_below(&seed, 4)]};
        struct expected want = scan_slowly(syntax, text);
        uint32_t ends[SAMPLE_BYTES + 1 + CSV_SPARE_ENDS];
        unsigned traits = csv_scanner(0)->split(syntax, text, ends, 0).traits;
        assert_int_equal(traits & (CSV_ENDED | CSV_OPEN_QUOTE), want.line.traits);
        assert_int_equal(!(traits & CSV_NOT_ASCII), !memchr(data, '\xe9', want.line.size));
        for (size_t rank = 0; csv_scanner(rank); rank++) {
            struct csv_line line = csv_scanner(rank)->split(syntax, text, ends, SAMPLE_BYTES + 1);
            struct whole_rows whole = csv_scanner(rank)->find_whole_rows(syntax, text);
            assert_int_equal(line.size, want.line.size);
            assert_int_equal(line.cells, want.line.cells);
            assert_int_equal(line.traits, traits);
            assert_memory_equal(ends, want.ends, line.cells * sizeof *ends);
            struct value cells[SAMPLE_BYTES + 1 + CSV_SPARE_CELLS];
            csv_scanner(rank)->slice(data, ends, line.cells, cells);
            for (size_t i = 0, start = 0; i < line.cells; start = ends[i++] + 1) {
                struct value cell = csv_cell((struct bytes){data + start, ends[i] - start});
                assert_memory_equal(&cells[i], &cell, sizeof cell);
            }
            assert_int_equal(whole.size, want.whole.size);
            assert_int_equal(whole.lines, want.whole.lines);
        }
        syntax.dialect = &(struct csv_dialect){0};
        struct csv_line line = csv_scanner_for(syntax)->split(syntax, text, ends, SAMPLE_BYTES + 1);
        struct whole_rows whole = csv_scanner_for(syntax)->find_whole_rows(syntax, text);
        assert_int_equal(line.size, want.line.size);
        assert_int_equal(line.traits, traits);
        assert_memory_equal(ends, want.ends, want.line.cells * sizeof *ends);
        assert_memory_equal(&whole, &want.whole, sizeof whole);
    }
}

/* Appends a random cell to a CSV file, quoted if it must be, and to the JSON that it should read as. */
static void add_random_cell(uint64_t *seed, struct buffer *file, struct buffer *want)
{
    static const char *const pieces[] = {
        "a", "some longer words", "é", " ", ",", ";", "\t", "|", "\"", "\n", "\r\n"};
    struct buffer cell = {0};
    for (uint64_t count = random_below(seed, 6); count; count--)
        buffer_add_string(&cell, pieces[random_below(seed, random_below(seed, 2) ? 4 : COUNT_OF(pieces))]);
    bool quoted = strpbrk(buffer_string(&cell), ",;\t|\r\n") || cell.data[0] == '"' || !random_below(seed, 4);
    buffer_add(file, "\"", quoted);
    for (size_t i = 0; i < cell.size; i++) {
        buffer_add(file, "\"", quoted && cell.data[i] == '"');
        buffer_add_char(file, cell.data[i]);
    }
    buffer_add(file, "\"", quoted);
    json_write(want, &(struct value){
                         .text = cell.data, .size = cell.size, .kind = cell.size ? VALUE_TEXT : VALUE_NULL});
    buffer_free(&cell);
}

static void random_tables_come_back_in_any_dialect(void **state)
{
    static const char *const separators[] = {",", ";", "\t", "|", ", ", "; "};
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    (void)state;
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        const char *separator = separators[random_below(&seed, COUNT_OF(separators))];
        const char *line_end = line_ends[random_below(&seed, COUNT_OF(line_ends))];
        int columns = 1 + (int)random_below(&seed, 12);
        struct buffer file = {0}, want = {0};
        buffer_add_string(&file, "id");
        for (int i = 0; i < columns; i++)
            buffer_format(&file, "%sc%d", separator, i);
        for (int row = (int)random_below(&seed, 8); row; row--) {
            buffer_format(&file, "%s%d", line_end, row);
            buffer_format(&want, "{\"id\":\"%d\"", row);
            for (int i = 0; i < columns; i++) {
                buffer_add_string(&file, separator);
                buffer_format(&want, ",\"c%d\":", i);
                add_random_cell(&seed, &file, &want);
            }
            buffer_add_string(&want, "}\n");
        }
        buffer_add_string(&file, random_below(&seed, 2) ? line_end : "");
        struct input_options options = {.skip_lines = -1, .quote_given = *separator == '\t', .quote = '"'};
        struct buffer got = transcribe_twice(buffer_bytes(&file), &options, 1 + random_below(&seed, 200));
        if (!bytes_equal(buffer_bytes(&got), buffer_bytes(&want)))
            fail_msg("seed %d:\n%s\nread as\n%s", (int)round, buffer_string(&file), buffer_string(&got));
        buffer_free(&got);
        buffer_free(&want);
        buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_read_as_people_save_them),
        cmocka_unit_test(cut_and_foreign_files_are_rejected),
        cmocka_unit_test(every_scanner_follows_the_rules),
        cmocka_unit_test(random_tables_come_back_in_any_dialect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
