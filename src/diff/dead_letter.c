#include "diff/dead_letter.h"

#include "base/text.h"
#include "json/parse.h"
#include "json/write.h"

enum { MESSAGE_OVERHEAD_BYTES = 512, WORST_ESCAPE_BYTES = 6 };

static void add_member(struct buffer *out, const char *before, struct bytes text)
{
    struct buffer safe = {0};
    text_add_printable(&safe, text);
    buffer_add_string(out, before);
    json_write_text(out, buffer_bytes(&safe));
    buffer_free(&safe);
}

static void add_row(struct buffer *out, struct bytes raw, bool is_text)
{
    buffer_add_string(out, is_text ? ",\"row\":" : ",\"row\":null,\"row_base64\":\"");
    if (is_text) {
        json_write_text(out, raw);
    } else {
        text_add_base64(out, raw);
        buffer_add_char(out, '"');
    }
}

void dead_letter_write(const struct dead_letter *letter, size_t limit_bytes, struct buffer *out)
{
    bool is_text = json_valid_utf8(letter->raw);
    size_t start = out->size;
    add_member(out, "{\"stream\":", bytes_of(letter->stream));
    add_member(out, ",\"snapshot\":", bytes_of(letter->snapshot));
    add_member(out, ",\"place\":", letter->place);
    add_member(out, ",\"cause\":", letter->cause);
    if (letter->masked)
        buffer_add_string(out, ",\"masked\":true");
    if (letter->masked && !letter->raw.size) {
        buffer_add_string(out, ",\"row\":null}");
        return;
    }
    size_t head_end = out->size, used = head_end - start + MESSAGE_OVERHEAD_BYTES;
    size_t room = limit_bytes > used ? limit_bytes - used : 0;
    add_row(out, letter->raw, is_text);
    if (limit_bytes && out->size - head_end > room) {
        out->size = head_end;
        add_row(out, text_clip(letter->raw, room / WORST_ESCAPE_BYTES), is_text);
        buffer_add_string(out, ",\"clipped\":true");
    }
    buffer_add_char(out, '}');
}
