#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/module.h"
#include "base/text.h"
#include "io/zip_end.h"

// clang-format off
#define LIBRARY_FUNCTIONS(F) \
    F(archive_read_new) F(archive_read_free) F(archive_read_support_format_tar) \
    F(archive_read_support_format_zip_seekable) F(archive_read_set_seek_callback) F(archive_read_open) \
    F(archive_read_next_header) F(archive_read_header_position) F(archive_read_data) F(archive_error_string) \
    F(archive_entry_pathname) F(archive_entry_filetype) F(archive_entry_hardlink) F(archive_entry_size) \
    F(archive_entry_is_encrypted) F(archive_entry_sparse_count)
// clang-format on

enum {
    READ_BYTES = 64 * 1024,
    TAR_BLOCK_BYTES = 512,
    TAR_END_BYTES = 2 * TAR_BLOCK_BYTES,
    TAR_CHECKSUM_AT = 148,
    TAR_CHECKSUM_BYTES = 8,
    TAR_MAGIC_AT = 257,
    MOST_MEMBERS = 50000,
};

struct archive_reader {
    struct {
        LIBRARY_FUNCTIONS(MODULE_FUNCTION_POINTER)
    } call;
    struct byte_stream *stream;
    enum archive_kind kind;
    locale_t utf8; /* libarchive gives paths in the thread's encoding; or 0 if the system has no C.UTF-8 */
    struct archive *archive;
    struct archive_entry *entry;
    uint64_t members; /* met so far */

    struct buffer input;  /* what libarchive was last given */
    uint64_t offset;      /* of the next input */
    struct error failure; /* of a callback, which libarchive cannot carry */

    int zip_fd;
    uint64_t zip_bytes, zip_members;
    uint64_t tar_data_end; /* the offset after the last byte that is not zero */
};

struct member_stream {
    struct byte_stream stream;
    struct archive_reader *reader;
    uint64_t stated_bytes, given_bytes;
    bool is_counted;
};

bool archive_starts_zip(struct bytes start)
{
    return text_starts_with(start, BYTES("PK\3")) || text_starts_with(start, BYTES("PK\5\6"));
}

/* The oldest tar format has no magic text, but every header has a checksum, in which the checksum's own field
 * counts as spaces. */
bool archive_starts_tar(struct bytes start)
{
    if (start.size > TAR_MAGIC_AT && (text_starts_with(bytes_from(start, TAR_MAGIC_AT), BYTES("ustar\0")) ||
                                      text_starts_with(bytes_from(start, TAR_MAGIC_AT), BYTES("ustar  \0"))))
        return true;
    if (start.size < TAR_BLOCK_BYTES || start.data[TAR_BLOCK_BYTES - 1])
        return false;
    unsigned long sum = 0;
    for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
        sum += i - TAR_CHECKSUM_AT < TAR_CHECKSUM_BYTES ? ' ' : (unsigned char)start.data[i];
    return strtoul(start.data + TAR_CHECKSUM_AT, NULL, 8) == sum;
}

static bool read_zip(struct archive_reader *self, struct error *err)
{
    size_t size = self->offset < self->zip_bytes ? MIN_OF(self->zip_bytes - self->offset, READ_BYTES) : 0;
    char *to = buffer_reserve(&self->input, size);
    self->input.size = size;
    return file_read_at(self->zip_fd, self->stream->name, self->offset, to, size, err);
}

static bool read_tar(struct archive_reader *self, struct error *err)
{
    if (!byte_stream_read(self->stream, READ_BYTES, &self->input, err))
        return false;
    size_t size = self->input.size;
    while (size && !self->input.data[size - 1])
        size--;
    if (size)
        self->tar_data_end = self->offset + size;
    return true;
}

static bool read_input(struct archive_reader *self, struct error *err)
{
    self->input.size = 0;
    bool ok = self->kind == ARCHIVE_KIND_ZIP ? read_zip(self, err) : read_tar(self, err);
    self->offset += self->input.size;
    return ok;
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **data)
{
    struct archive_reader *self = context;
    (void)archive;
    if (self->failure.kind != ERROR_NONE || !read_input(self, &self->failure))
        return ARCHIVE_FATAL;
    *data = self->input.data;
    return (la_ssize_t)self->input.size;
}

static la_int64_t on_seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    struct archive_reader *self = context;
    (void)archive;
    uint64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self->offset : self->zip_bytes;
    uint64_t target = base + (uint64_t)offset;
    if (target > INT64_MAX)
        return ARCHIVE_FATAL;
    self->offset = target;
    return (la_int64_t)target;
}

static bool refuse(const char *name, const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s is damaged or cut short (%.*s)", name,
              BYTES_ARGS(text_trim(bytes_of(cause ? cause : "it cannot be unpacked"))));
    return error_hint(err, "export or copy it again");
}

/* After a call to libarchive has failed. */
static bool fail(struct archive_reader *self, const char *name, struct error *err)
{
    const char *cause = self->call.archive_error_string(self->archive);
    if (self->failure.kind != ERROR_NONE) {
        *err = self->failure;
        return false;
    }
    if (!cause || !strstr(cause, "Unsupported ZIP compression"))
        return refuse(name, cause, err);
    error_put(err, ERROR_INPUT, "%s: %s", name, cause);
    return error_hint(err, "unpack it yourself, as with --exec 'unzip -p FILE'");
}

bool archive_reader_rewind(struct archive_reader *reader, struct error *err)
{
    reader->call.archive_read_free(reader->archive);
    reader->archive = memory_checked(reader->call.archive_read_new());
    reader->offset = reader->members = 0;
    if (reader->kind == ARCHIVE_KIND_ZIP) {
        reader->call.archive_read_support_format_zip_seekable(reader->archive);
        reader->call.archive_read_set_seek_callback(reader->archive, on_seek);
    } else {
        reader->call.archive_read_support_format_tar(reader->archive);
    }
    return reader->call.archive_read_open(reader->archive, reader, NULL, on_read, NULL) == ARCHIVE_OK ||
           fail(reader, reader->stream->name, err);
}

static bool refuse_many_members(const struct archive_reader *self, struct error *err)
{
    return error_set(err, ERROR_INPUT, "%s is over the limit of 50,000 members", self->stream->name);
}

static bool open_zip(struct archive_reader *self, struct error *err)
{
    const char *name = self->stream->name;
    if (!byte_stream_as_file(self->stream, &self->zip_fd, err) ||
        !zip_end_read(self->zip_fd, name, &self->zip_bytes, &self->zip_members, err))
        return false;
    if (!self->zip_members)
        return error_set(err, ERROR_INPUT, "%s is an empty zip archive", name);
    return self->zip_members <= MOST_MEMBERS || refuse_many_members(self, err);
}

bool archive_reader_open(struct byte_stream *stream, enum archive_kind kind, struct archive_reader **out,
                         struct error *err)
{
    static const char *const names[] = {LIBRARY_FUNCTIONS(MODULE_FUNCTION_NAME) NULL};
    struct archive_reader *self = memory_new(1, sizeof *self);
    self->stream = stream;
    self->kind = kind;
    self->zip_fd = -1;
    self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    byte_stream_limit_expansion(stream);
    if (!module_load_library("libarchive.so.13", "libarchive13", names, &self->call, err) ||
        (kind == ARCHIVE_KIND_ZIP && !open_zip(self, err)) || !archive_reader_rewind(self, err)) {
        archive_reader_close(self);
        return false;
    }
    *out = self;
    return true;
}

void archive_reader_close(struct archive_reader *reader)
{
    if (!reader)
        return;
    if (reader->archive)
        reader->call.archive_read_free(reader->archive);
    if (reader->zip_fd >= 0)
        close(reader->zip_fd);
    if (reader->utf8)
        freelocale(reader->utf8);
    buffer_free(&reader->input);
    free(reader);
}

/* libarchive ends quietly where a tar archive is cut between two members, and at the first block of zeros. */
static bool check_tar_end(struct archive_reader *self, struct error *err)
{
    const char *name = self->stream->name;
    uint64_t end = (uint64_t)self->call.archive_read_header_position(self->archive);
    while (self->input.size && self->tar_data_end <= end)
        if (!read_input(self, err))
            return false;
    if (self->tar_data_end > end)
        return refuse(name, "data follows the end of the tar archive", err);
    return (self->offset >= end + TAR_END_BYTES && self->offset % TAR_BLOCK_BYTES == 0) ||
           refuse(name, "the blocks that end a tar archive are missing", err);
}

static bool check_end(struct archive_reader *self, struct error *err)
{
    if (self->kind == ARCHIVE_KIND_TAR)
        return check_tar_end(self, err);
    return self->members == self->zip_members ||
           refuse(self->stream->name, "its zip directory lists a member that cannot be found", err);
}

bool archive_reader_next(struct archive_reader *reader, struct archive_member *member, struct error *err)
{
    *member = (struct archive_member){0};
    locale_t before = uselocale(reader->utf8);
    int status = reader->call.archive_read_next_header(reader->archive, &reader->entry);
    const char *cause = reader->call.archive_error_string(reader->archive);
    /* A path in an unknown encoding does no harm to the data. */
    bool ok = status == ARCHIVE_OK || (status == ARCHIVE_WARN && cause && strstr(cause, "converted"));
    const char *path = ok ? reader->call.archive_entry_pathname(reader->entry) : NULL;
    uselocale(before);
    if (status == ARCHIVE_EOF)
        return check_end(reader, err);
    if (!ok)
        return fail(reader, reader->stream->name, err);
    mode_t type = reader->call.archive_entry_filetype(reader->entry);
    bool is_link = type == AE_IFLNK || reader->call.archive_entry_hardlink(reader->entry);
    member->path = path ? path : "(unnamed)";
    member->type = is_link ? MEMBER_LINK : type == AE_IFREG ? MEMBER_FILE : MEMBER_OTHER;
    /* A damaged mode must not hide a file's rows. */
    if (member->type == MEMBER_OTHER && reader->kind == ARCHIVE_KIND_ZIP &&
        reader->call.archive_entry_size(reader->entry) > 0)
        return refuse(reader->stream->name, "a folder has content", err);
    return ++reader->members <= MOST_MEMBERS || refuse_many_members(reader, err);
}

bool archive_reader_find(struct archive_reader *reader, const char *path, bool *found, struct error *err)
{
    struct archive_member member;
    *found = false;
    if (!archive_reader_rewind(reader, err))
        return false;
    while (archive_reader_next(reader, &member, err)) {
        *found = member.path && strcasecmp(member.path + (member.path[0] == '/'), path) == 0;
        if (*found || !member.path)
            return true;
    }
    return false;
}

/* The stated size is counted before any of it is read, so that a zip bomb is refused at once. What a tar
 * archive holds was counted when it was decompressed, except for the holes of a sparse file. */
static bool count_member(struct member_stream *self, struct error *err)
{
    struct archive_reader *reader = self->reader;
    self->is_counted = true;
    if (reader->call.archive_entry_is_encrypted(reader->entry)) {
        error_put(err, ERROR_INPUT, "%s is encrypted, which is not supported", self->stream.name);
        return error_hint(err, "decrypt it first");
    }
    bool expands = reader->kind == ARCHIVE_KIND_ZIP || reader->call.archive_entry_sparse_count(reader->entry);
    return !expands || byte_stream_count_unpacked(&self->stream, self->stated_bytes, err);
}

static bool member_fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct member_stream *self = (struct member_stream *)stream;
    struct archive_reader *reader = self->reader;
    if (!self->is_counted && !count_member(self, err))
        return false;
    la_ssize_t read = 1;
    for (*got = 0; read && *got < size; *got += (size_t)read) {
        read = reader->call.archive_read_data(reader->archive, to + *got, size - *got);
        if (read < 0)
            return fail(reader, stream->name, err);
    }
    self->given_bytes += *got;
    return (read ? self->given_bytes <= self->stated_bytes : self->given_bytes == self->stated_bytes) ||
           refuse(stream->name, "its size is not the stated one", err);
}

struct byte_stream *archive_reader_stream(struct archive_reader *reader, const char *name)
{
    struct member_stream *self = memory_new(1, sizeof *self);
    self->stream = byte_stream_derived(reader->stream);
    self->stream.name = name;
    self->stream.archive_depth++;
    self->stream.fill = member_fill;
    self->reader = reader;
    self->stated_bytes = (uint64_t)reader->call.archive_entry_size(reader->entry);
    return &self->stream;
}
