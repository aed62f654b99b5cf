#include "event/formats/table_cell.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "event/formats/member_changes.h"
#include "json/write.h"

enum {
    VALUE_WIDTH = 40,
    SHARED_BYTES = 12, /* shown of the common prefix of two long values */
    CLIP_BYTES = 1024, /* bounds a run of characters that have no width */
};

void cell_maker_free(struct cell_maker *maker)
{
    arena_free(&maker->arena);
    buffer_free(&maker->text);
    buffer_free(&maker->printable);
    buffer_free(&maker->sides[0]);
    buffer_free(&maker->sides[1]);
}

/* The longest start of `text` that is at most `limit` wide. */
static struct bytes fit(struct bytes text, size_t limit, size_t *width)
{
    size_t size = 0;
    for (*width = 0; size < text.size;) {
        int32_t code;
        utf8proc_ssize_t step =
            utf8proc_iterate((const uint8_t *)text.data + size, (utf8proc_ssize_t)(text.size - size), &code);
        size_t more = step < 0 ? 1 : (size_t)utf8proc_charwidth(code);
        if (*width + more > limit)
            break;
        *width += more;
        size += step < 0 ? 1 : (size_t)step;
    }
    return (struct bytes){text.data, size};
}

static void add_part(struct cell_maker *maker, struct table_cell *cell, struct bytes text, const char *colour)
{
    size_t width;
    bool clipped = false;
    if (maker->options->exact_bytes) {
        fit(text, SIZE_MAX, &width);
    } else {
        maker->printable.size = 0;
        text_add_printable(&maker->printable, text_clip(text, CLIP_BYTES));
        clipped = text.size > CLIP_BYTES;
        text = buffer_bytes(&maker->printable);
        clipped |= fit(text, VALUE_WIDTH, &width).size < text.size;
        if (clipped)
            text = fit(text, VALUE_WIDTH - 1, &width);
    }
    bool painted = colour && maker->options->colour;
    buffer_add_string(&maker->text, painted ? colour : "");
    buffer_add_bytes(&maker->text, text);
    buffer_add_string(&maker->text, clipped ? "…" : "");
    buffer_add_string(&maker->text, painted ? COLOUR_OFF : "");
    cell->width += width + clipped;
}

/* CSV has numbers as text. */
static bool aligns_left(const struct value *value)
{
    if (value->kind != VALUE_TEXT)
        return value->kind != VALUE_NUMBER && value->kind != VALUE_NULL;
    for (uint32_t i = 0; i < value->size; i++) {
        char c = value->text[i];
        if ((c < '0' || c > '9') && c != '.' && c != ',' && (c != '-' || i > 0))
            return true;
    }
    return false;
}

/* Text has no quotes, unless `as_json` is set or its start or end would be invisible. */
static void spell(const struct value *value, bool as_json, struct buffer *out)
{
    out->size = 0;
    if (value->kind != VALUE_TEXT || as_json) {
        json_write(out, value);
        return;
    }
    bool quoted = !value->size || value->text[0] == ' ' || value->text[value->size - 1] == ' ';
    buffer_add_string(out, quoted ? "\"" : "");
    buffer_add_bytes(out, value_bytes(value));
    buffer_add_string(out, quoted ? "\"" : "");
}

static struct table_cell keep(struct cell_maker *maker, struct table_cell cell)
{
    cell.text = arena_copy(&maker->arena, buffer_bytes(&maker->text));
    maker->text.size = 0;
    return cell;
}

struct table_cell table_cell_of(struct cell_maker *maker, const struct value *value, const char *colour)
{
    struct table_cell cell = {.is_left_aligned = aligns_left(value)};
    if (value->kind == VALUE_NULL)
        return cell;
    spell(value, false, &maker->sides[0]);
    add_part(maker, &cell, buffer_bytes(&maker->sides[0]), colour);
    return keep(maker, cell);
}

static void drop_shared_start(struct buffer sides[2])
{
    size_t shared = 0;
    while (shared < sides[0].size && shared < sides[1].size && sides[0].data[shared] == sides[1].data[shared])
        shared++;
    if (shared < VALUE_WIDTH - SHARED_BYTES || (sides[0].size <= VALUE_WIDTH && sides[1].size <= VALUE_WIDTH))
        return;
    struct bytes mark = BYTES("…");
    size_t dropped = text_clip(buffer_bytes(&sides[0]), shared - SHARED_BYTES).size;
    for (int i = 0; i < 2; i++) {
        memmove(sides[i].data + mark.size, sides[i].data + dropped, sides[i].size - dropped);
        memcpy(sides[i].data, mark.data, mark.size);
        sides[i].size -= dropped - mark.size;
    }
}

static void add_change(struct cell_maker *maker, struct table_cell *cell, const struct value *from,
                       const struct value *to)
{
    static const struct value null;
    from = from ? from : &null;
    to = to ? to : &null;
    spell(from, false, &maker->sides[0]);
    spell(to, false, &maker->sides[1]);
    if (bytes_equal(buffer_bytes(&maker->sides[0]), buffer_bytes(&maker->sides[1]))) {
        spell(from, true, &maker->sides[0]);
        spell(to, true, &maker->sides[1]);
    }
    if (!maker->options->exact_bytes)
        drop_shared_start(maker->sides);

    cell->is_left_aligned |= aligns_left(from) || aligns_left(to);
    add_part(maker, cell, buffer_bytes(&maker->sides[0]), COLOUR_RED);
    add_part(maker, cell, BYTES(" -> "), COLOUR_DIM);
    add_part(maker, cell, buffer_bytes(&maker->sides[1]), COLOUR_GREEN);
}

struct table_cell table_cell_change(struct cell_maker *maker, struct bytes column, const struct value *from,
                                    const struct value *to)
{
    struct member_changes members;
    member_changes_find(maker->options, column, from, to, &maker->arena, &members);
    struct table_cell cell = {.is_left_aligned = members.count > 0, .changed = true};
    if (!members.count)
        add_change(maker, &cell, from, to);
    for (size_t i = 0; i < MIN_OF(members.count, MEMBER_CHANGES_KEPT); i++) {
        if (i)
            add_part(maker, &cell, BYTES("; "), NULL);
        add_part(maker, &cell, members.items[i].path, NULL);
        add_part(maker, &cell, BYTES(": "), NULL);
        add_change(maker, &cell, members.items[i].from, members.items[i].to);
    }
    if (members.count > MEMBER_CHANGES_KEPT) {
        char more[32];
        snprintf(more, sizeof more, "; %zu more", members.count - MEMBER_CHANGES_KEPT);
        add_part(maker, &cell, bytes_of(more), NULL);
    }
    return keep(maker, cell);
}
