/* The files in a zip or tar archive, as byte streams. Nothing is ever extracted to a path.
 *
 * A cut or damaged archive is ERROR_INPUT, and the message names it. libarchive is loaded when the first
 * archive is opened. For one thread at a time. */
#pragma once

#include "io/byte_stream.h"

enum archive_kind { ARCHIVE_KIND_ZIP, ARCHIVE_KIND_TAR };

enum member_type { MEMBER_FILE, MEMBER_LINK, MEMBER_OTHER /* a folder or a device */ };

struct archive_member {
    const char *path; /* NULL after the last; it lasts until the reader moves */
    enum member_type type;
};

struct archive_reader;

bool archive_starts_zip(struct bytes start);
bool archive_starts_tar(struct bytes start);

/* Borrows the stream until the reader is closed, and turns on its limit on expansion. A zip archive is read
 * from its end, so one that is no plain file is first copied to a temporary one. */
bool archive_reader_open(struct byte_stream *stream, enum archive_kind kind, struct archive_reader **out,
                         struct error *err);
void archive_reader_close(struct archive_reader *reader); /* accepts NULL */

/* Before it gives the end, it checks that the archive is whole. */
bool archive_reader_next(struct archive_reader *reader, struct archive_member *member, struct error *err);

/* For zip only: goes back to before the first member. */
bool archive_reader_rewind(struct archive_reader *reader, struct error *err);

/* For zip only: moves to the member with that path, in any letter case, if there is one. */
bool archive_reader_find(struct archive_reader *reader, const char *path, bool *found, struct error *err);

/* The current member's bytes, whose checksum is verified at their end. It borrows `name`. The caller closes
 * it before the reader moves. */
struct byte_stream *archive_reader_stream(struct archive_reader *reader, const char *name);
