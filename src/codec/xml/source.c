/* Like JSON's, XML's rows are nested and have no declared columns. So they are transcoded to JSON Lines,
 * and JSON's codec decodes them. */
#include "codec/xml/source.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/json/source.h"
#include "codec/rows_path.h"
#include "codec/xml/row.h"

enum { PIECE_BYTES = 64 * 1024, MOST_NAME_BYTES = 100, SAMPLE_ELEMENTS = 100000 };

/* Looks for the outermost element that comes twice running, to suggest it as --rows-at. */
struct path_guess {
    struct buffer path;                    /* to the last element that started */
    size_t name_at[XML_LIMIT_NESTING + 1]; /* in `path`, by depth */
    size_t path_depth;
    struct buffer best;
    size_t best_depth; /* 0 until an element has repeated */
    size_t elements;
};

struct xml_stream {
    struct byte_stream stream;
    struct byte_stream *inner;
    struct xml_parser *parser;
    bool ended;
    struct buffer json; /* not yet given out from `given` on */
    size_t given;
    struct xml_row row;

    /* Outside rows. */
    const char *path; /* NULL if there is no --rows-at */
    size_t depth;
    size_t path_at[XML_LIMIT_NESTING + 1]; /* by depth: how much of the path leads there, or OFF_PATH */
    bool has_rows, has_parent,
        has_other_children; /* in this document; other children are those of the parent that are no rows */
    struct path_guess guess;
};

static void guess_note(struct path_guess *guess, size_t depth, const char *name)
{
    if (guess->elements > SAMPLE_ELEMENTS)
        return;
    guess->elements++;
    struct bytes local = text_clip(bytes_of(xml_local_name(name)), MOST_NAME_BYTES);
    size_t at = guess->name_at[depth];
    bool repeats =
        depth && depth < guess->path_depth &&
        bytes_equal(local, (struct bytes){guess->path.data + at, guess->name_at[depth + 1] - at - 1});
    guess->path.size = at;
    buffer_add_bytes(&guess->path, local);
    if (repeats ? !guess->best_depth || depth < guess->best_depth : !guess->best_depth && depth < 2)
        buffer_set(&guess->best, buffer_bytes(&guess->path));
    if (repeats && (!guess->best_depth || depth < guess->best_depth))
        guess->best_depth = depth;
    buffer_add_char(&guess->path, '.');
    guess->name_at[depth + 1] = guess->path.size;
    guess->path_depth = depth + 1;
}

static bool refuse_path(struct xml_stream *self, struct error *err)
{
    if (self->path)
        error_put(err, ERROR_INPUT, "a document has no element at %s", self->path);
    else
        error_put(err, ERROR_INPUT, "it is XML, which needs --rows-at");
    return error_hint(err, "name the repeated element from the root down, perhaps --rows-at %s%s",
                      buffer_string(&self->guess.best),
                      self->path ? "; and check that the source did not answer with an error" : "");
}

/* A path may give a name with or without its prefix. */
static size_t follow(const struct xml_stream *self, const char *name)
{
    size_t from = self->path_at[self->depth];
    if (!self->path || from == OFF_PATH)
        return OFF_PATH;
    size_t at = rows_path_follow(self->path, from, bytes_of(xml_local_name(name)));
    return at != OFF_PATH ? at : rows_path_follow(self->path, from, bytes_of(name));
}

static bool is_parent(const struct xml_stream *self, size_t at)
{
    if (at == OFF_PATH || !self->depth)
        return false;
    for (const char *rest = self->path + at; *rest; rest += 1 + (rest[0] == '\\' && rest[1]))
        if (*rest == '.')
            return false;
    return true;
}

static bool on_start(void *context, const char *name, const char **attributes, struct error *err)
{
    struct xml_stream *self = context;
    xml_row_note_namespaces(&self->row, attributes);
    if (self->row.depth)
        return xml_row_start(&self->row, attributes, err);
    size_t at = follow(self, name);
    if (at != OFF_PATH && !self->path[at]) {
        self->has_rows = true;
        return xml_row_start(&self->row, attributes, err);
    }
    guess_note(&self->guess, self->depth, name);
    if (!self->path && self->guess.elements > SAMPLE_ELEMENTS)
        return refuse_path(self, err);
    self->has_other_children |= is_parent(self, self->path_at[self->depth]);
    self->path_at[++self->depth] = at;
    self->has_parent |= is_parent(self, at);
    return true;
}

/* A document with no rows is an empty table only if the rows' parent is there and has no elements. Otherwise
 * a mistyped path, or an error in place of the data, would delete every row. */
static bool end_document(struct xml_stream *self, struct error *err)
{
    if (!self->has_rows && (!self->has_parent || self->has_other_children))
        return refuse_path(self, err);
    self->has_rows = self->has_parent = self->has_other_children = false;
    self->guess.elements = self->guess.best_depth = 0;
    return true;
}

static bool on_end(void *context, const char *name, struct error *err)
{
    struct xml_stream *self = context;
    if (!self->row.depth)
        self->depth--;
    else if (!xml_row_end(&self->row, name, &self->json, err))
        return false;
    if (self->json.size >= PIECE_BYTES)
        xml_parser_pause(self->parser);
    return self->depth || self->row.depth || end_document(self, err);
}

static bool on_text(void *context, struct bytes text, struct error *err)
{
    struct xml_stream *self = context;
    return !self->row.depth || xml_row_text(&self->row, text, err);
}

static bool fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct xml_stream *self = (struct xml_stream *)stream;
    for (*got = 0; *got < size && (!self->ended || self->given < self->json.size);) {
        if (self->given == self->json.size) {
            self->given = self->json.size = 0;
            if (!xml_parser_run(self->parser, &self->ended, err))
                return false;
        }
        size_t count = MIN_OF(size - *got, self->json.size - self->given);
        if (count)
            memcpy(to + *got, self->json.data + self->given, count);
        self->given += count;
        *got += count;
    }
    return true;
}

static void close_stream(struct byte_stream *stream)
{
    struct xml_stream *self = (struct xml_stream *)stream;
    xml_parser_free(self->parser);
    xml_row_free(&self->row);
    buffer_free(&self->json);
    buffer_free(&self->guess.path);
    buffer_free(&self->guess.best);
    byte_stream_close(self->inner);
}

bool xml_source_open(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                     struct source **out, struct error *err)
{
    static const struct xml_handlers handlers = {on_start, on_end, on_text};
    struct xml_stream *self = memory_new(1, sizeof *self);
    self->stream = byte_stream_derived(*stream);
    self->stream.fill = fill;
    self->stream.close = close_stream;
    self->inner = *stream;
    self->parser = xml_parser_new(*stream, &handlers, self);
    self->row.options = options;
    self->path = options->rows_at;
    *stream = &self->stream;
    return json_source_open_rows(*stream, batch_bytes, out, err);
}
