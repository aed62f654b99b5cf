/* The JSON adapter must agree with Jansson on what is JSON, and read back what it writes. The file
 * reader must give one result wherever batches are cut. --type must take any text. */
#include <jansson.h>

#include "../unit/transcript.h"
#include "row/convert.h"

static bool rewrite(struct bytes text, struct buffer *out, struct error *err)
{
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    struct value value;
    bool ok = json_parse(parser, text, &arena, &value, err);
    if (ok)
        json_write(out, &value);
    arena_free(&arena);
    json_parser_free(parser);
    return ok;
}

static void compare_with_jansson(struct bytes text, bool accepted, const struct error *err)
{
    json_error_t theirs;
    json_t *json = json_loadb(
        text.data, text.size,
        JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &theirs);
    if (!json && accepted && json_error_code(&theirs) != json_error_numeric_overflow &&
        json_error_code(&theirs) != json_error_null_byte_in_key)
        abort();
    /* Jansson has no such limits on nesting and exponents, and passes over a NUL after a number. */
    if (json && !accepted && !strstr(err->message, "limit") && !strstr(err->message, "number") &&
        !memchr(text.data, '\0', text.size))
        abort();
    json_decref(json);
}

static void convert_every_way(struct bytes text)
{
    static const enum type_kind kinds[] = {TYPE_NUMBER, TYPE_BOOLEAN, TYPE_DATE, TYPE_TIMESTAMP};
    static const struct convert_options options[] = {{NULL, 0}, {"%s", ','}, {"%d/%m/%Y %H:%M:%S.%f", '.'}};
    struct arena arena = {0};
    struct error err;
    for (size_t i = 0; i < 12; i++) {
        struct value value = value_of(VALUE_TEXT, text);
        (void)convert_value(&value, kinds[i % 4], &options[i / 4], NULL, &arena, &err);
    }
    arena_free(&arena);
}

/* The size picks the options, so that any JSON file is a seed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = {0}, once = {0}, twice = {0};
    struct error err;
    buffer_add(&text, data, size);
    bool accepted = rewrite(buffer_bytes(&text), &once, &err);
    compare_with_jansson(buffer_bytes(&text), accepted, &err);
    if (accepted && rewrite(buffer_bytes(&once), &twice, &err) &&
        !bytes_equal(buffer_bytes(&once), buffer_bytes(&twice)))
        abort();
    if (size < 100 && json_valid_utf8(buffer_bytes(&text)))
        convert_every_way(buffer_bytes(&text));

    struct input_options options = {.format = INPUT_JSON, .rows_at = size % 3 ? NULL : "data.items"};
    struct buffer result = transcribe_twice(buffer_bytes(&text), &options, 1 + size % 31);
    buffer_free(&result);
    buffer_free(&twice);
    buffer_free(&once);
    buffer_free(&text);
    return 0;
}
