/* Rows wait in a queue between the sheet and the batch: at first to find the header among them, and then
 * until it is certain that they are no part of the footer. */
#include "codec/xlsx/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/footer.h"
#include "codec/packed/codec.h"
#include "codec/packed/writer.h"
#include "codec/trailer.h"
#include "codec/xlsx/choice.h"
#include "codec/xlsx/column_types.h"

enum { SAMPLE_ROWS = 60, MOST_FOOTER_ROWS = 1000, LAST_SHEET_ROW = 1048576 };

struct xlsx_source {
    struct source source;
    const struct input_options *options;
    size_t batch_bytes;
    char *name; /* with the sheet's */
    struct archive_reader *archive;
    struct workbook workbook;
    struct sheet_reader *sheet; /* NULL once it has ended */

    struct queued_row *first, *last, *spare;
    size_t queued_rows, queued_bytes;
    uint64_t last_number; /* of the last row that was read */

    struct sheet_header header;
    struct column_types types;
    bool needs_codec;      /* the types have changed */
    struct codec **codecs; /* one for each state of the types; the last is in use */
    size_t codec_count, codec_capacity;
    struct packed_writer writer;
    uint64_t rows;
    bool had_sum;   /* the last row that was packed */
    bool announced; /* a sheet with no rows still has columns to show */
};

static void free_row(struct queued_row *queued)
{
    if (queued)
        sheet_row_free(&queued->row);
    free(queued);
}

static void drop_first(struct xlsx_source *self)
{
    free_row(self->spare);
    self->spare = self->first;
    self->first = self->first->next;
    self->queued_rows--;
    self->queued_bytes -= self->spare->row.size_bytes;
}

static bool is_skipped(const struct input_options *options, const struct sheet_row *row)
{
    return (int64_t)row->number <= options->skip_lines ||
           (options->comment && !row->columns[0] && row->values[0].kind == VALUE_TEXT &&
            text_starts_with(value_bytes(&row->values[0]), bytes_of(options->comment)));
}

/* Queues a row, unless it is to be skipped or the sheet ends. */
static bool read_ahead(struct xlsx_source *self, struct error *err)
{
    struct queued_row *queued = self->spare = self->spare ? self->spare : memory_new(1, sizeof *queued);
    if (!sheet_next(self->sheet, &queued->row, err))
        return false;
    if (!queued->row.number) {
        sheet_close(self->sheet);
        self->sheet = NULL;
        return true;
    }
    self->last_number = queued->row.number;
    if (is_skipped(self->options, &queued->row))
        return true;
    self->spare = queued->next = NULL;
    *(self->first ? &self->last->next : &self->first) = queued;
    self->last = queued;
    self->queued_rows++;
    self->queued_bytes += queued->row.size_bytes;
    return true;
}

static void pack_cell(struct xlsx_source *self, const struct value *value)
{
    bool has_text = value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER;
    if (value->kind == VALUE_NULL)
        packed_refuse(&self->writer, UNCOMPUTED_CAUSE);
    else if (has_text && input_spells_null(self->options, value_bytes(value)))
        packed_add_null(&self->writer);
    else
        packed_add_value(&self->writer, value);
}

static void pack_row(struct xlsx_source *self, const struct sheet_row *row, struct buffer *out)
{
    const struct sheet_header *header = &self->header;
    size_t packed = 0;
    char cause[100] = "";
    packed_begin_row(&self->writer, out, row->number);
    for (size_t i = 0; i < row->count; i++) {
        const struct value *value = &row->values[i];
        size_t column = (size_t)row->columns[i] - header->first_column;
        if (column < header->columns.count) {
            for (; packed < column; packed++)
                packed_add_null(&self->writer);
            pack_cell(self, value);
            packed++;
        } else if (value->kind != VALUE_TEXT || text_trim(value_bytes(value)).size) {
            snprintf(cause, sizeof cause, "cell %s%" PRIu64 " has a value, but its column has no name",
                     sheet_column_letters(row->columns[i]).text, row->number);
        }
    }
    if (sheet_header_repeats(header, row))
        strcpy(cause, "the header is repeated");
    for (; *cause && packed < header->columns.count; packed++)
        packed_add_null(&self->writer);
    if (*cause)
        packed_refuse(&self->writer, cause);
    packed_end_row(&self->writer);
    self->rows++;
    self->had_sum = row->has_sum;
}

/* The totals row of an Excel table need not have a label. A sum in every row is an ordinary column. */
static bool is_total(const struct xlsx_source *self, const struct sheet_row *row)
{
    return (row->has_sum && self->rows && !self->had_sum) ||
           trailer_is_likely(row->values, row->count, self->header.columns.count);
}

static void release_workbook(struct xlsx_source *self)
{
    while (self->first)
        drop_first(self);
    free_row(self->spare);
    sheet_close(self->sheet);
    workbook_free(&self->workbook);
    archive_reader_close(self->archive);
    self->spare = NULL;
    self->sheet = NULL;
    self->archive = NULL;
}

/* The rows that are still queued are the footer. */
static bool finish(struct xlsx_source *self, struct error *err)
{
    struct buffer footer = {0};
    for (const struct queued_row *at = self->first; at; at = at->next)
        for (size_t i = 0; i < at->row.count; i++)
            buffer_format(&footer, "%.*s\t", BYTES_ARGS(value_bytes(&at->row.values[i])));
    bool ok = !self->options->footer_counts_rows ||
              footer_check(self->name, buffer_bytes(&footer), self->rows, err);
    buffer_free(&footer);
    if (self->last_number == LAST_SHEET_ROW)
        log_warning("%s ends at the last row that a sheet can have; check that no rows were cut off",
                    self->name);
    release_workbook(self);
    return ok;
}

static struct codec *current_codec(struct xlsx_source *self)
{
    if (self->needs_codec || !self->codec_count) {
        char *place = memory_format("%s row", self->name);
        struct codec *codec = packed_codec_new(&self->header.columns, place);
        packed_codec_shape(codec)->caseless = true;
        self->codecs =
            memory_grow(self->codecs, &self->codec_capacity, self->codec_count + 1, sizeof(void *));
        self->codecs[self->codec_count++] = codec;
        self->needs_codec = false;
        free(place);
    }
    return self->codecs[self->codec_count - 1];
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct xlsx_source *self = (struct xlsx_source *)source;
    uint64_t footer_rows = (uint64_t)self->options->footer_lines;
    batch->first = self->writer.last_number + 1;
    buffer_reserve(&batch->data, 0);
    while (self->archive && batch->data.size < self->batch_bytes) {
        const struct sheet_row *row = self->first ? &self->first->row : NULL;
        uint64_t rows_below = row ? self->last_number - row->number : 0;
        if (row && rows_below >= footer_rows && (rows_below || !self->sheet)) {
            self->needs_codec |= column_types_update(&self->types, &self->header, row, self->options);
            if (self->needs_codec && batch->data.size)
                break;
            batch->codec = current_codec(self);
            if (!rows_below && !self->options->footer_given && is_total(self, row))
                trailer_warn(self->name);
            pack_row(self, row, &batch->data);
            drop_first(self);
        } else if (self->queued_rows > MOST_FOOTER_ROWS || self->queued_bytes > 2 * (size_t)LIMIT_ROW_BYTES) {
            return error_set(err, ERROR_INPUT, "%s: the footer is over the limit of 1,000 rows or 32 MiB",
                             self->name);
        } else if (!(self->sheet ? read_ahead(self, err) : finish(self, err))) {
            return false;
        }
    }
    if (!batch->data.size && !self->announced && self->header.columns.count)
        batch->codec = current_codec(self);
    self->announced = true;
    return true;
}

static void source_close(struct source *source)
{
    struct xlsx_source *self = (struct xlsx_source *)source;
    release_workbook(self);
    columns_free(&self->header.columns);
    column_types_free(&self->types);
    for (size_t i = 0; i < self->codec_count; i++)
        packed_codec_free(self->codecs[i]);
    free(self->codecs);
    free(self->name);
    free(self);
}

static bool open_sheet(struct xlsx_source *self, const char *file, struct error *err)
{
    const struct workbook_sheet *sheet;
    const char *path;
    if (!xlsx_choose_sheet(&self->workbook, self->options->sheet, &sheet, err))
        return false;
    self->name = sheet ? memory_format("%s sheet %s", file, sheet->name) : memory_string(file);
    return !sheet ||
           (workbook_sheet_path(&self->workbook, sheet, &path, err) &&
            (path || error_set(err, ERROR_INPUT, "%s is a chart or a macro, and has no cells", self->name)) &&
            sheet_open(&self->workbook, path, &self->sheet, err));
}

static bool read_header(struct xlsx_source *self, struct error *err)
{
    const struct input_options *options = self->options;
    while (self->sheet && self->queued_rows < SAMPLE_ROWS && self->queued_bytes < LIMIT_ROW_BYTES)
        if (!read_ahead(self, err))
            return false;
    if (!sheet_header_find(self->first, options, &self->header, err))
        return error_wrap(err, "%s", self->name);
    uint64_t above = MAX_OF(self->header.row_number, (uint64_t)MAX_OF(options->skip_lines, 0));
    if (!self->sheet && self->last_number && self->last_number < above + (uint64_t)options->footer_lines) {
        error_put(err, ERROR_INPUT, "%s has fewer rows than --skip-lines and --skip-footer leave out",
                  self->name);
        return error_hint(err, "export it again, or lower them");
    }
    while (self->first && self->first->row.number <= self->header.row_number)
        drop_first(self);
    return true;
}

bool xlsx_source_open(struct xlsx_package package, const struct input_options *options, size_t batch_bytes,
                      struct source **out, struct error *err)
{
    struct xlsx_source *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = source_next, .close = source_close};
    self->options = options;
    self->batch_bytes = batch_bytes;
    self->archive = package.archive;
    if (!workbook_read(package, &self->workbook, err) || !open_sheet(self, package.stream->name, err) ||
        !read_header(self, err)) {
        source_close(&self->source);
        return false;
    }
    *out = &self->source;
    return true;
}
