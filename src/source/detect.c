#include "source/detect.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/avro/source.h"
#include "codec/csv/source.h"
#include "codec/fixed/source.h"
#include "codec/footer.h"
#include "codec/json/source.h"
#include "codec/json/split.h"
#include "codec/lines.h"
#include "codec/xml/parser.h"
#include "codec/xml/source.h"
#include "source/archive_file.h"
#include "source/parquet_file.h"
#include "source/unsupported.h"

enum { SAMPLE_BYTES = 4096 };

#define BIT(number) (1U << (number))

/* An input that is being detected and opened. */
struct candidate {
    struct byte_stream **stream;
    const char *name;
    const struct input_options *options;
    size_t batch_bytes;
    struct bytes start;      /* for a text format, in UTF-8 and without comment lines */
    bool has_known_encoding; /* from --encoding or a byte-order mark, which overrule an XML declaration */
};

bool detect_name_matches(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool is_named(const struct candidate *input, const char *pattern)
{
    return detect_name_matches(input->name, (const char *const[]){pattern, NULL});
}

#define COMPRESSED "?(.gz|.zst|.bz2|.xz)"

static bool is_zip(const struct candidate *input)
{
    return archive_starts_zip(input->start);
}

static bool is_tar(const struct candidate *input)
{
    return archive_starts_tar(input->start);
}

static bool is_parquet(const struct candidate *input)
{
    return parquet_file_detect(input->name, input->start);
}

static bool is_avro(const struct candidate *input)
{
    return input->options->schema_file || text_starts_with(input->start, BYTES("Obj\x01"));
}

static bool is_fixed(const struct candidate *input)
{
    return input->options->widths.count > 0;
}

/* A CSV header may start with a bracket too, as <TICKER>,<DATE> does, but it closes no element. */
static bool is_xml(const struct candidate *input)
{
    struct bytes start = text_trim(input->start);
    if (start.size < 2 || start.data[0] != '<')
        return !start.size && is_named(input, "*.xml" COMPRESSED);
    if (input->options->rows_at || strchr("?!", start.data[1]) || is_named(input, "*.xml" COMPRESSED))
        return true;
    return !input->options->columns.count && !input->options->delimiter &&
           isalpha((unsigned char)start.data[1]) && !is_named(input, "*.[ct]sv" COMPRESSED) &&
           (memmem(start.data, start.size, "</", 2) || memmem(start.data, start.size, "/>", 2));
}

/* A CSV row may start with a bracket too, but then the line goes on after the one that closes it. */
static bool starts_with_array(struct bytes start)
{
    if (!start.size || start.data[0] != '[')
        return false;
    size_t size = json_split_measure(start);
    return !size || size == start.size || start.data[size] == '\n' || start.data[size] == '\r';
}

static bool starts_with_rows(struct bytes start)
{
    if (!start.size || (start.data[0] != '{' && start.data[0] != '['))
        return false;
    struct bytes inside = text_trim(bytes_from(start, 1));
    return !inside.size || strchr(start.data[0] == '{' ? "\"}" : "{[]\"", inside.data[0]);
}

/* The name counts too, since JSON Lines may start with a bad row. */
static bool is_json(const struct candidate *input)
{
    const struct input_options *options = input->options;
    struct bytes start = text_trim(input->start);
    if (options->rows_at || is_named(input, "*.@(json|jsonl|ndjson)" COMPRESSED))
        return true;
    return options->columns.count ? options->columns.count > 1 && starts_with_array(start)
                                  : starts_with_rows(start);
}

static bool open_zip(struct candidate *input, struct source **out, struct error *err)
{
    return archive_file_open(*input->stream, ARCHIVE_KIND_ZIP, input->options, input->batch_bytes, out, err);
}

static bool open_tar(struct candidate *input, struct source **out, struct error *err)
{
    return archive_file_open(*input->stream, ARCHIVE_KIND_TAR, input->options, input->batch_bytes, out, err);
}

/* A real workbook is a zip archive, and was opened as one. */
static bool open_xlsx(struct candidate *input, struct source **out, struct error *err)
{
    (void)out;
    return unsupported_check_start(input->name, input->start, err) &&
           error_set(err, ERROR_INPUT, "%s does not start as an xlsx workbook does", input->name);
}

static bool open_parquet(struct candidate *input, struct source **out, struct error *err)
{
    return parquet_file_open(*input->stream, input->options->threads, out, err);
}

static bool open_avro(struct candidate *input, struct source **out, struct error *err)
{
    return avro_source_open(*input->stream, input->name, input->options, out, err);
}

static bool open_xml(struct candidate *input, struct source **out, struct error *err)
{
    return unsupported_check_markup(input->name, input->start, input->options->rows_at, err) &&
           (input->has_known_encoding || xml_transcode(input->stream, err)) &&
           xml_source_open(input->stream, input->options, input->batch_bytes, out, err);
}

/* For the formats that can have a footer. */
static bool open_lines(struct candidate *input, __typeof__(csv_source_open) *open, struct source **out,
                       struct error *err)
{
    const struct input_options *options = input->options;
    if (options->footer_lines)
        footer_skip(input->stream, options->footer_lines);
    if (!open(*input->stream, options, input->batch_bytes, out, err))
        return false;
    if (options->footer_lines && options->footer_counts_rows)
        footer_check_count(out, *input->stream);
    return true;
}

static bool open_fixed(struct candidate *input, struct source **out, struct error *err)
{
    return open_lines(input, fixed_source_open, out, err);
}

static bool open_json(struct candidate *input, struct source **out, struct error *err)
{
    return open_lines(input, json_source_open, out, err);
}

static bool open_csv(struct candidate *input, struct source **out, struct error *err)
{
    return open_lines(input, csv_source_open, out, err);
}

static const struct format {
    const char *name;
    unsigned chosen_by; /* the values of --input-format; an archive is unpacked whatever that says */
    bool (*detect)(const struct candidate *input);
    bool (*open)(struct candidate *input, struct source **out, struct error *err);
} formats[] = {
    [FILE_ZIP] = {"a zip archive", 0, is_zip, open_zip},
    [FILE_TAR] = {"a tar archive", 0, is_tar, open_tar},
    [FILE_XLSX] = {"a workbook", BIT(INPUT_XLSX), NULL, open_xlsx},
    [FILE_PARQUET] = {"Parquet", BIT(INPUT_PARQUET), is_parquet, open_parquet},
    [FILE_AVRO] = {"Avro", BIT(INPUT_AVRO), is_avro, open_avro},
    [FILE_FIXED] = {"fixed-width text", 0, is_fixed, open_fixed},
    [FILE_XML] = {"XML", BIT(INPUT_XML), is_xml, open_xml},
    [FILE_JSON] = {"JSON", BIT(INPUT_JSON) | BIT(INPUT_JSONL) | BIT(INPUT_CONNECT), is_json, open_json},
    [FILE_CSV] = {"CSV", BIT(INPUT_CSV) | BIT(INPUT_TSV), NULL, open_csv},
};

void detect_warn_of_unused(const struct input_options *options, const struct byte_stream *stream,
                           enum file_format format)
{
    const unsigned tables = BIT(FILE_CSV) | BIT(FILE_FIXED) | BIT(FILE_XLSX);
    const struct {
        const char *name;
        bool is_given;
        unsigned formats;
    } uses[] = {
        {"input-format", options->format != INPUT_AUTO && options->format != INPUT_XLSX, ~BIT(FILE_XLSX)},
        {"quote", options->quote_given, BIT(FILE_CSV)},
        {"escape", options->escape, BIT(FILE_CSV)},
        {"comment", options->comment, tables | BIT(FILE_JSON)},
        {"skip-footer", options->footer_lines, tables | BIT(FILE_JSON)},
        {"rows-at", options->rows_at && options->format == INPUT_AUTO, BIT(FILE_JSON) | BIT(FILE_XML)},
        {"sheet", options->sheet, BIT(FILE_XLSX)},
        {"widths", options->widths.count, BIT(FILE_FIXED)},
        {"members", options->members.count && !stream->archive_depth, 0},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (uses[i].is_given && !(uses[i].formats & BIT(format)))
            log_warning("--%s has no effect on %s, which is %s", uses[i].name, stream->name,
                        formats[format].name);
}

static bool is_format(const struct candidate *input, enum file_format format)
{
    if (format > FILE_TAR && input->options->format != INPUT_AUTO)
        return formats[format].chosen_by & BIT(input->options->format);
    return formats[format].detect && formats[format].detect(input);
}

/* Leaves the stream in UTF-8, past any byte-order mark. */
static bool prepare_text(struct candidate *input, struct error *err)
{
    const char *encoding = input->options->encoding;
    const struct byte_stream *before = *input->stream;
    if (!unsupported_check_start(input->name, input->start, err) ||
        !(encoding ? byte_stream_transcode(input->stream, encoding, err)
                   : byte_stream_transcode_marked(input->stream, err)))
        return false;
    bool was_utf8 = *input->stream == before;
    if (was_utf8 && !unsupported_check_text(input->name, input->start, err))
        return false;
    uint64_t offset = (*input->stream)->offset;
    if (!byte_stream_skip_mark(*input->stream, BYTES("\xef\xbb\xbf"), err) ||
        !byte_stream_peek(*input->stream, SAMPLE_BYTES, &input->start, err))
        return false;
    input->has_known_encoding = !was_utf8 || (*input->stream)->offset > offset;
    input->start = lines_without_comments(input->start, input->options->comment);
    return true;
}

/* An empty text file is an empty table. Files of these kinds have a header or an end even with no rows. */
static bool check_not_empty(const struct candidate *input, struct error *err)
{
    struct bytes start;
    if (!byte_stream_peek(*input->stream, 1, &start, err))
        return false;
    if (start.size || !is_named(input, "*.@(zip|tar|tgz|gz|zst|bz2|xz|xlsx|xlsm|xml)"))
        return true;
    lines_refuse_truncated("it has no bytes", err);
    return error_wrap(err, "%s", input->name);
}

bool detect_source(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                   struct source **out, struct error *err)
{
    struct candidate input = {stream, (*stream)->name, options, .batch_bytes = batch_bytes};
    if (!check_not_empty(&input, err) || !byte_stream_decompress(stream, err) ||
        !byte_stream_peek(*stream, SAMPLE_BYTES, &input.start, err))
        return false;
    enum file_format format = 0;
    while (format < FILE_CSV && !is_format(&input, format))
        if (++format == FILE_FIXED && !prepare_text(&input, err))
            return false;
    if (format > FILE_XLSX)
        detect_warn_of_unused(options, *stream, format);
    return formats[format].open(&input, out, err);
}
