#include "source/detect.h"

#include <fnmatch.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/avro/source.h"
#include "codec/csv/source.h"
#include "codec/footer.h"
#include "codec/json/source.h"
#include "codec/json/split.h"
#include "codec/lines.h"
#include "source/parquet_file.h"

enum { SAMPLE_BYTES = 4096 };

static bool starts_with(struct bytes text, struct bytes start)
{
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

/* Files that people do pass, and that would otherwise be reported as a header in a strange encoding. */
static bool refuse_foreign(const char *name, struct bytes start, struct error *err)
{
    static const struct {
        const char *magic, *what, *remedy;
    } foreign[] = {
        {"\xff\xfe", "UTF-16 text", "pass --encoding utf-16"},
        {"\xfe\xff", "UTF-16 text", "pass --encoding utf-16"},
        {"PK\x03\x04", "a zip archive or a workbook", "unpack it, or save it as CSV"},
        {"\3757zXZ", "compressed with xz", "pipe it in from `xz -dc`"},
    };
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        if (starts_with(start, bytes_of(foreign[i].magic))) {
            error_put(err, ERROR_INPUT, "%s is %s", name, foreign[i].what);
            return error_hint(err, "%s", foreign[i].remedy);
        }
    }
    /* Such text is valid UTF-8, with a NUL beside every letter. */
    if (start.size >= 4 && ((!start.data[0] && !start.data[2]) || (!start.data[1] && !start.data[3]))) {
        error_put(err, ERROR_INPUT, "%s is not UTF-8 text", name);
        return error_hint(err, "name its encoding with --encoding, such as utf-16le or utf-16be");
    }
    return true;
}

static bool is_named_json(const char *name)
{
    static const char *const patterns[] = {"*.json",     "*.jsonl",     "*.ndjson",
                                           "*.json.gz",  "*.jsonl.gz",  "*.ndjson.gz",
                                           "*.json.zst", "*.jsonl.zst", "*.ndjson.zst"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* The name counts too, since JSON Lines may start with a bad row. */
static bool is_json(const char *name, struct bytes start)
{
    start = text_trim(start);
    if (start.size && (start.data[0] == '{' || start.data[0] == '[')) {
        struct bytes inside = text_trim(bytes_from(start, 1));
        if (!inside.size || strchr(start.data[0] == '{' ? "\"}" : "{[]\"", inside.data[0]))
            return true;
    }
    return is_named_json(name);
}

/* A CSV row may start with a bracket too, but then the line goes on after the one that closes it. */
static bool starts_with_array(struct bytes start)
{
    start = text_trim(start);
    if (!start.size || start.data[0] != '[')
        return false;
    size_t size = json_split_measure(start);
    return !size || size == start.size || start.data[size] == '\n' || start.data[size] == '\r';
}

static bool wants_json(const struct input_options *options, const char *name, struct bytes start)
{
    if (options->format != INPUT_AUTO)
        return options->format != INPUT_CSV && options->format != INPUT_TSV;
    if (options->rows_at)
        return true;
    if (options->columns.count)
        return is_named_json(name) || (options->columns.count > 1 && starts_with_array(start));
    return is_json(name, start);
}

static void warn_of_unused(const struct input_options *options, const char *name, enum input_format format)
{
    const char *option = options->quote_given                            ? "quote"
                         : options->escape                               ? "escape"
                         : format == INPUT_AVRO && options->comment      ? "comment"
                         : format == INPUT_AVRO && options->footer_lines ? "skip-footer"
                                                                         : NULL;
    if (option)
        log_warning("--%s has no effect on %s, which is %s", option, name,
                    format == INPUT_AVRO ? "Avro" : "JSON");
}

static bool open_text(struct byte_stream **stream, bool json, const struct input_options *options,
                      size_t batch_bytes, struct source **out, struct error *err)
{
    if (json)
        warn_of_unused(options, (*stream)->name, INPUT_JSON);
    if (options->footer_lines)
        footer_skip(stream, options->footer_lines);
    if (!(json ? json_source_open : csv_source_open)(*stream, options, batch_bytes, out, err))
        return false;
    if (options->footer_lines && options->footer_counts_rows)
        footer_check_count(out, *stream);
    return true;
}

bool detect_source(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                   struct source **out, struct error *err)
{
    const char *name = (*stream)->name;
    struct bytes start;
    if (!byte_stream_decompress(stream, err) || !byte_stream_peek(*stream, SAMPLE_BYTES, &start, err))
        return false;
    if (options->format == INPUT_PARQUET ||
        (options->format == INPUT_AUTO && parquet_file_detect(name, start)))
        return parquet_file_open(*stream, out, err);
    if (options->format == INPUT_AVRO ||
        (options->format == INPUT_AUTO && (options->schema_file || starts_with(start, BYTES("Obj\x01"))))) {
        warn_of_unused(options, name, INPUT_AVRO);
        return avro_source_open(*stream, name, options, out, err);
    }

    if (options->encoding ? !byte_stream_transcode(stream, options->encoding, err)
                          : !refuse_foreign(name, start, err))
        return false;
    if (!byte_stream_peek(*stream, SAMPLE_BYTES, &start, err))
        return false;
    const struct bytes byte_order_mark = BYTES("\xef\xbb\xbf");
    while (starts_with(start, byte_order_mark)) {
        byte_stream_skip(*stream, byte_order_mark.size);
        start = bytes_from(start, byte_order_mark.size);
    }
    bool json = wants_json(options, name, lines_without_comments(start, options->comment));
    return open_text(stream, json, options, batch_bytes, out, err);
}
