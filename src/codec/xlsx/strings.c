#include "codec/xlsx/strings.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "codec/lines.h"
#include "json/value.h"

enum { ESCAPE_BYTES = sizeof "_x000D_" - 1 };

void rich_text_tag(struct rich_text *rich, const char *local_name, bool is_start)
{
    if (strcmp(local_name, "rPh") == 0)
        rich->in_phonetic = is_start;
    rich->in_text = is_start && !rich->in_phonetic && strcmp(local_name, "t") == 0;
}

bool rich_text_add(struct rich_text *rich, struct bytes text, struct error *err)
{
    if (rich->in_text)
        buffer_add_bytes(&rich->text, text);
    return rich->text.size <= LIMIT_ROW_BYTES || lines_refuse_long_row(err);
}

/* The UTF-16 code unit of an escape at the start of terminated text, or -1. */
static int32_t escaped_unit(const char *at)
{
    if (at[0] != '_' || at[1] != 'x')
        return -1;
    for (size_t i = 2; i < ESCAPE_BYTES - 1; i++)
        if (!isxdigit((unsigned char)at[i]))
            return -1;
    return at[ESCAPE_BYTES - 1] == '_' ? (int32_t)strtol(at + 2, NULL, 16) : -1;
}

void rich_text_unescape(struct rich_text *rich)
{
    char *text = buffer_string(&rich->text), *to = strstr(text, "_x");
    if (!to)
        return;
    for (const char *from = to; *from;) {
        int32_t point = escaped_unit(from);
        size_t size = ESCAPE_BYTES;
        int32_t low = point >> 10 == 0xD800 >> 10 ? escaped_unit(from + size) : -1;
        if (low >> 10 == 0xDC00 >> 10) {
            point = 0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF);
            size += ESCAPE_BYTES;
        }
        if (point < 0 || !utf8proc_codepoint_valid(point)) {
            *to++ = *from++;
            continue;
        }
        from += size;
        to += utf8proc_encode_char(point, (utf8proc_uint8_t *)to);
    }
    rich->text.size = (size_t)(to - text);
}

struct strings_reader {
    struct shared_strings *strings;
    struct rich_text rich;
};

static bool add_bound(struct shared_strings *strings, struct error *err)
{
    uint64_t offset = spill_buffer_size(&strings->text);
    return spill_buffer_add(&strings->bounds, (struct bytes){(const char *)&offset, sizeof offset}, err);
}

static bool on_start(void *context, const char *name, const char **attributes, struct error *err)
{
    (void)attributes, (void)err;
    rich_text_tag(&((struct strings_reader *)context)->rich, xml_local_name(name), true);
    return true;
}

static bool on_end(void *context, const char *name, struct error *err)
{
    struct strings_reader *self = context;
    rich_text_tag(&self->rich, xml_local_name(name), false);
    if (!xlsx_is_named(name, "si"))
        return true;
    rich_text_unescape(&self->rich);
    struct bytes text = buffer_bytes(&self->rich.text);
    self->rich.text.size = 0;
    self->strings->count++;
    return spill_buffer_add(&self->strings->text, text, err) && add_bound(self->strings, err);
}

static bool on_text(void *context, struct bytes text, struct error *err)
{
    return rich_text_add(&((struct strings_reader *)context)->rich, text, err);
}

bool shared_strings_read(const struct xlsx_package *package, const char *path, struct shared_strings *strings,
                         struct error *err)
{
    static const struct xml_handlers handlers = {on_start, on_end, on_text};
    struct strings_reader reader = {.strings = strings};
    bool ok = add_bound(strings, err) && xlsx_part_read(package, path, &handlers, &reader, err);
    buffer_free(&reader.rich.text);
    return ok;
}

bool shared_strings_get(struct shared_strings *strings, uint64_t index, struct buffer *out, struct error *err)
{
    uint64_t bounds[2];
    if (index >= strings->count)
        return xlsx_refuse_damage("a cell refers to a shared string that is missing", err);
    if (!spill_buffer_read(&strings->bounds, index * sizeof *bounds, bounds, sizeof bounds, err))
        return false;
    out->size = 0;
    char *to = buffer_reserve(out, bounds[1] - bounds[0]);
    out->size = bounds[1] - bounds[0];
    return spill_buffer_read(&strings->text, bounds[0], to, out->size, err);
}

void shared_strings_free(struct shared_strings *strings)
{
    spill_buffer_free(&strings->text);
    spill_buffer_free(&strings->bounds);
    strings->count = 0;
}
