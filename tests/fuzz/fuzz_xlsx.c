/* The workbook reader must give one result wherever batches are cut.
 *
 * A changed zip archive would only fail its checksum. So an input is the text of the parts, with a form feed
 * after each, and is zipped here. One that is a zip archive already is read as it is. */
#include <zlib.h>

#include "../unit/transcript.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/archive.h"

static const struct {
    const char *path, *otherwise;
} parts[] = {
    {"xl/worksheets/sheet1.xml", "<a/>"},
    {"xl/sharedStrings.xml", "<a/>"},
    {"xl/styles.xml", "<a/>"},
    {"xl/workbook.xml", "<a><sheet name='S' id='1'/></a>"},
    {"xl/_rels/workbook.xml.rels", "<a><Relationship Id='1' Type='worksheet' Target='worksheets/sheet1.xml'/>"
                                   "<Relationship Id='2' Type='sharedStrings' Target='sharedStrings.xml'/>"
                                   "<Relationship Id='3' Type='styles' Target='styles.xml'/></a>"},
};

static void add_number(struct buffer *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++, number >>= 8)
        buffer_add_char(out, (char)number);
}

/* The fields that a local header and a directory entry share, for a stored file. */
static void add_fields(struct buffer *out, const char *path, struct bytes data)
{
    add_number(out, 10, 10);
    add_number(out, crc32_z(0, (const Bytef *)data.data, data.size), 4);
    add_number(out, data.size, 4);
    add_number(out, data.size, 4);
    add_number(out, strlen(path), 4);
}

static void zip_parts(struct bytes rest, struct buffer *zip)
{
    struct buffer directory = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *end = rest.size ? memchr(rest.data, '\f', rest.size) : NULL;
        struct bytes data = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
        rest = bytes_from(rest, data.size + (end != NULL));
        data = data.size ? data : bytes_of(parts[i].otherwise);
        buffer_add_bytes(&directory, BYTES("PK\1\2\0\0"));
        add_fields(&directory, parts[i].path, data);
        add_number(&directory, 0, 10);
        add_number(&directory, zip->size, 4);
        buffer_add_string(&directory, parts[i].path);
        buffer_add_string(zip, "PK\3\4");
        add_fields(zip, parts[i].path, data);
        buffer_add_string(zip, parts[i].path);
        buffer_add_bytes(zip, data);
    }
    size_t directory_at = zip->size;
    buffer_add_bytes(zip, buffer_bytes(&directory));
    buffer_add_bytes(zip, BYTES("PK\5\6\0\0\0\0"));
    add_number(zip, COUNT_OF(parts), 2);
    add_number(zip, COUNT_OF(parts), 2);
    add_number(zip, directory.size, 4);
    add_number(zip, directory_at, 6);
    buffer_free(&directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *names[] = {"a", "b", "c"};
    struct bytes input = {(const char *)data, size};
    struct buffer zip = {0};
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    if (archive_starts_zip(input))
        buffer_set(&zip, input);
    else
        zip_parts(input, &zip);
    struct input_options options = {
        .skip_lines = size % 7 ? -1 : 1,
        .columns = {names, size % 5 ? 0 : 3},
        .footer_lines = size % 3 == 0,
        .footer_counts_rows = size % 9 == 0,
    };
    struct buffer result = transcribe_twice(buffer_bytes(&zip), &options, 1 + size % 97);
    buffer_free(&result);
    buffer_free(&zip);
    return 0;
}
