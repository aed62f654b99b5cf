#include "source/archive_file.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/xlsx/source.h"
#include "source/detect.h"
#include "source/unsupported.h"

enum { MOST_ARCHIVE_DEPTH = 4, MOST_PATH_BYTES = 500 };

/* Its codec and its name are used until the whole source closes. */
struct archive_part {
    char *name;
    struct source *source;
};

struct archive_file {
    struct source source;
    const struct input_options *options;
    size_t batch_bytes;
    struct byte_stream *stream;
    struct archive_reader *reader; /* NULL after the end */
    struct byte_stream *member;    /* of the last part, until that ends */
    struct archive_part *parts;
    size_t count, capacity;
};

static const char *base_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}

/* What archivers, desktops, office programs and Spark leave beside the data. */
static bool is_metadata(const char *path)
{
    static const char *const names[] = {"._*",
                                        ".DS_Store",
                                        "Thumbs.db",
                                        "desktop.ini",
                                        "~$*",
                                        ".~lock.*",
                                        "_SUCCESS",
                                        ".*.crc",
                                        "_started_*",
                                        "_committed_*",
                                        "_metadata",
                                        "_common_metadata",
                                        "*:Zone.Identifier",
                                        ".gitkeep",
                                        NULL};
    return strstr(path, "__MACOSX/") || detect_name_matches(base_name(path), names);
}

static bool is_wanted(const struct archive_file *self, const char *path)
{
    static const char *const notes[] = {"readme",      "readme.txt", "readme.md",
                                        "readme.htm*", "readme.pdf", NULL};
    const struct strings *patterns = &self->options->members;
    if (is_metadata(path))
        return false;
    if (!patterns->count || self->stream->archive_depth) {
        bool is_note = detect_name_matches(base_name(path), notes);
        if (is_note)
            log_info("%s: %s is not read as data", self->stream->name, path);
        return !is_note;
    }
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], path, FNM_CASEFOLD) == 0 ||
            fnmatch(patterns->items[i], base_name(path), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool open_part(struct archive_file *self, const struct archive_member *member, struct error *err)
{
    struct buffer name = {0};
    buffer_format(&name, "%s:", self->stream->name);
    text_add_printable(&name, text_clip(bytes_of(member->path), MOST_PATH_BYTES));
    self->parts = memory_grow(self->parts, &self->capacity, self->count + 1, sizeof *self->parts);
    struct archive_part *part = &self->parts[self->count++];
    *part = (struct archive_part){.name = memory_string(buffer_string(&name))};
    buffer_free(&name);
    /* Passing over a link could drop the rows of the file that it stands for. */
    if (member->type == MEMBER_LINK) {
        error_put(err, ERROR_INPUT, "%s is a link, which is never followed", part->name);
        return error_hint(err, "archive the file itself, or choose the data files with --members");
    }
    self->member = archive_reader_stream(self->reader, part->name);
    return detect_source(&self->member, self->options, self->batch_bytes, &part->source, err);
}

static bool open_next_part(struct archive_file *self, struct error *err)
{
    struct archive_member member;
    do {
        if (!archive_reader_next(self->reader, &member, err))
            return false;
    } while (member.path && (member.type == MEMBER_OTHER || !is_wanted(self, member.path)));
    if (member.path)
        return open_part(self, &member, err);
    archive_reader_close(self->reader);
    self->reader = NULL;
    return self->count || error_set(err, ERROR_INPUT, "%s holds no data file%s", self->stream->name,
                                    self->options->members.count ? " that matches --members" : "");
}

/* A member's checksum is verified only when its last byte is read. */
static bool end_part(struct archive_file *self, struct error *err)
{
    struct bytes rest;
    do {
        if (!byte_stream_peek(self->member, self->batch_bytes, &rest, err))
            return false;
        byte_stream_skip(self->member, rest.size);
    } while (rest.size);
    byte_stream_close(self->member);
    self->member = NULL;
    return true;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct archive_file *self = (struct archive_file *)source;
    while (self->reader && !batch->codec) {
        struct source *part = self->member ? self->parts[self->count - 1].source : NULL;
        if (part ? !part->next(part, batch, err) || (!batch->codec && !end_part(self, err))
                 : !open_next_part(self, err))
            return false;
    }
    return true;
}

static void source_close(struct source *source)
{
    struct archive_file *self = (struct archive_file *)source;
    for (size_t i = 0; i < self->count; i++)
        if (self->parts[i].source)
            self->parts[i].source->close(self->parts[i].source);
    byte_stream_close(self->member);
    archive_reader_close(self->reader);
    for (size_t i = 0; i < self->count; i++)
        free(self->parts[i].name);
    free(self->parts);
    free(self);
}

/* Office documents are zip archives too, and are told by the parts that they have. */
static bool inspect_zip(struct archive_reader *reader, const char *name, bool *is_workbook, struct error *err)
{
    struct archive_member member;
    while (archive_reader_next(reader, &member, err)) {
        if (!member.path)
            return archive_reader_rewind(reader, err);
        if (!unsupported_check_member(name, member.path, err))
            return false;
        *is_workbook |= strcasecmp(member.path, "xl/workbook.xml") == 0 ||
                        strcasecmp(member.path, "[Content_Types].xml") == 0;
    }
    return false;
}

bool archive_file_open(struct byte_stream *stream, enum archive_kind kind,
                       const struct input_options *options, size_t batch_bytes, struct source **out,
                       struct error *err)
{
    struct archive_reader *reader = NULL;
    bool is_workbook = false;
    if (stream->archive_depth >= MOST_ARCHIVE_DEPTH)
        return error_set(err, ERROR_INPUT, "%s is past the limit of %d archives inside one another",
                         stream->name, MOST_ARCHIVE_DEPTH);
    if (!archive_reader_open(stream, kind, &reader, err) ||
        (kind == ARCHIVE_KIND_ZIP && !inspect_zip(reader, stream->name, &is_workbook, err))) {
        archive_reader_close(reader);
        return false;
    }
    if (is_workbook) {
        detect_warn_of_unused(options, stream, FILE_XLSX);
        return xlsx_source_open((struct xlsx_package){reader, stream}, options, batch_bytes, out, err);
    }
    struct archive_file *self = memory_new(1, sizeof *self);
    *self = (struct archive_file){
        {.next = source_next, .close = source_close}, options, batch_bytes, stream, .reader = reader};
    *out = &self->source;
    return true;
}
