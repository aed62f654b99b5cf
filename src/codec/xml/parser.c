#include "codec/xml/parser.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "codec/lines.h"
#include "codec/xml/budget.h"
#include "json/value.h"

enum { READ_BYTES = 64 * 1024, DECLARATION_BYTES = 256, BUDGET_BYTES = 96 * 1024 * 1024 };

/* expat before 2.7 recurses once for each entity that refers to another. */
enum { MOST_ENTITIES = 1000 };

/* What starts afresh with each document. */
struct document {
    XML_Parser expat;
    /* Offsets in the document. The stream stays at `skipped`, which is never past the last event, so that
     * what follows the root element can be given to the next parser. */
    uint64_t skipped, last_event, fed;
    bool has_begun, has_ended;
    bool may_lack_entities; /* it has declarations that are not read */
    struct strings entities;
    size_t depth;
};

struct xml_parser {
    struct byte_stream *stream;
    const struct xml_handlers *handlers;
    void *context;
    struct document document;
    uint64_t documents, lines_before;
    size_t budget_bytes;
    bool is_paused, has_failed;
    struct error *err; /* of the call that is running */
    struct buffer tag;
};

const char *xml_attribute(const char **attributes, const char *local_name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(xml_local_name(*attributes), local_name) == 0 && strncmp(*attributes, "xmlns:", 6) != 0)
            return attributes[1];
    return NULL;
}

bool xml_is_true(const char *value)
{
    return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0);
}

static struct bytes declared_encoding(struct bytes start)
{
    start = text_trim(start);
    const char *end = text_starts_with(start, BYTES("<?xml")) ? memchr(start.data, '>', start.size) : NULL;
    const char *at = end ? memmem(start.data, (size_t)(end - start.data), "encoding", 8) : NULL;
    if (!at)
        return (struct bytes){0};
    at += strcspn(at, "\"'>");
    return at < end && *at ? (struct bytes){at + 1, strcspn(at + 1, "\"'>/")} : (struct bytes){0};
}

bool xml_transcode(struct byte_stream **stream, struct error *err)
{
    struct bytes start;
    if (!byte_stream_peek(*stream, DECLARATION_BYTES, &start, err))
        return false;
    struct bytes declared = declared_encoding(start);
    /* A declaration that can be read as ASCII is not in UTF-16, though .NET often writes that it is. */
    if (!declared.size || strncasecmp(declared.data, "utf", 3) == 0)
        return true;
    char *encoding = memory_copy(declared.data, declared.size);
    bool ok = byte_stream_transcode(stream, encoding, err);
    if (!ok && err->kind == ERROR_USAGE) {
        error_put(err, ERROR_INPUT, "%s declares the unknown encoding %s", (*stream)->name, encoding);
        error_put_hint(err, "name its encoding with --encoding; `iconv -l` lists all");
    }
    free(encoding);
    return ok;
}

static void abort_unless(struct xml_parser *self, bool ok)
{
    if (ok || self->has_failed)
        return;
    self->has_failed = true;
    XML_StopParser(self->document.expat, XML_FALSE);
}

void xml_parser_pause(struct xml_parser *parser)
{
    if (!parser->is_paused && !parser->has_failed)
        XML_StopParser(parser->document.expat, XML_TRUE);
    parser->is_paused = true;
}

static bool refuse_entity(struct bytes name, struct error *err)
{
    error_put(err, ERROR_INPUT, "the entity '%.*s' is outside the document, and is never loaded",
              BYTES_ARGS(text_clip(name, 100)));
    return error_hint(err, "if you trust the file, expand its entities first, as with `xmllint --noent`");
}

static bool is_declared(const struct document *document, struct bytes name)
{
    static const char *const predefined[] = {"amp", "lt", "gt", "quot", "apos", NULL};
    for (size_t i = 0; i < document->entities.count; i++)
        if (bytes_equal(name, bytes_of(document->entities.items[i])))
            return true;
    return name.data[0] == '#' || text_find(predefined, name) >= 0;
}

static void on_raw_tag(void *context, const char *text, int size)
{
    buffer_add(&((struct xml_parser *)context)->tag, text, (size_t)size);
}

/* In an attribute, expat drops an unknown entity without telling any handler. */
static bool check_attribute_entities(struct xml_parser *self)
{
    self->tag.size = 0;
    XML_SetDefaultHandlerExpand(self->document.expat, on_raw_tag);
    XML_DefaultCurrent(self->document.expat);
    XML_SetDefaultHandlerExpand(self->document.expat, NULL);
    for (const char *at = buffer_string(&self->tag); (at = strchr(at, '&')); at++) {
        struct bytes name = {at + 1, strcspn(at + 1, ";")};
        if (!is_declared(&self->document, name))
            return refuse_entity(name, self->err);
    }
    return true;
}

static bool note_event(struct xml_parser *self)
{
    self->document.last_event = (uint64_t)XML_GetCurrentByteIndex(self->document.expat);
    return !self->has_failed;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct xml_parser *self = context;
    struct document *document = &self->document;
    document->has_begun = true;
    if (!note_event(self))
        return;
    if (++document->depth > XML_LIMIT_NESTING)
        abort_unless(self, error_set(self->err, ERROR_INPUT, "nesting is deeper than the limit of %d levels",
                                     XML_LIMIT_NESTING));
    else
        abort_unless(self, (!document->may_lack_entities || !*attributes || check_attribute_entities(self)) &&
                               self->handlers->start(self->context, name, attributes, self->err));
}

static void on_end(void *context, const char *name)
{
    struct xml_parser *self = context;
    if (!note_event(self))
        return;
    abort_unless(self, !self->handlers->end || self->handlers->end(self->context, name, self->err));
    if (--self->document.depth)
        return;
    self->document.has_ended = true;
    self->document.last_event += (uint64_t)XML_GetCurrentByteCount(self->document.expat);
    self->lines_before += self->has_failed ? 0 : XML_GetCurrentLineNumber(self->document.expat) - 1;
    xml_parser_pause(self);
}

static void on_text(void *context, const char *text, int size)
{
    struct xml_parser *self = context;
    if (note_event(self) && self->handlers->text)
        abort_unless(self,
                     self->handlers->text(self->context, (struct bytes){text, (size_t)size}, self->err));
}

static void on_declaration(void *context, const char *version, const char *encoding, int standalone)
{
    (void)version, (void)encoding, (void)standalone;
    ((struct xml_parser *)context)->document.has_begun = true;
}

static int on_unread_declarations(void *context)
{
    struct document *document = &((struct xml_parser *)context)->document;
    document->has_begun = document->may_lack_entities = true;
    return XML_STATUS_OK;
}

static void on_entity(void *context, const char *name, int is_parameter, const char *value, int size,
                      const char *base, const char *system_id, const char *public_id, const char *notation)
{
    (void)is_parameter, (void)value, (void)size, (void)base, (void)system_id, (void)public_id, (void)notation;
    struct xml_parser *self = context;
    strings_add(&self->document.entities, bytes_of(name));
    abort_unless(self, self->document.entities.count <= MOST_ENTITIES ||
                           error_set(self->err, ERROR_INPUT, "it is over the limit of 1,000 entities"));
}

static void on_skipped_entity(void *context, const char *name, int is_parameter)
{
    struct xml_parser *self = context;
    abort_unless(self, is_parameter || refuse_entity(bytes_of(name), self->err));
}

static int on_outside_entity(XML_Parser expat, const char *entities, const char *base, const char *system_id,
                             const char *public_id)
{
    (void)entities, (void)base, (void)public_id;
    struct xml_parser *self = XML_GetUserData(expat);
    abort_unless(self, refuse_entity(bytes_of(system_id), self->err));
    return XML_STATUS_ERROR;
}

static void free_document(struct document *document)
{
    XML_ParserFree(document->expat);
    strings_free(&document->entities);
    *document = (struct document){0};
}

/* People's files have white space before the declaration, and a Ctrl-Z or a byte-order mark between
 * documents. expat allows neither. */
static bool begin_document(struct xml_parser *self, struct error *err)
{
    for (;;) {
        struct bytes next;
        if (!byte_stream_peek(self->stream, 1, &next, err))
            return false;
        if (!next.size || !next.data[0] || !strchr(" \t\r\n\x1a", next.data[0]))
            break;
        self->lines_before += next.data[0] == '\n';
        byte_stream_skip(self->stream, 1);
    }
    XML_Parser expat = memory_checked(XML_ParserCreate_MM("UTF-8", &xml_budget_allocator, NULL));
    self->document.expat = expat;
    XML_SetUserData(expat, self);
    XML_SetElementHandler(expat, on_start, on_end);
    XML_SetCharacterDataHandler(expat, on_text);
    XML_SetXmlDeclHandler(expat, on_declaration);
    XML_SetNotStandaloneHandler(expat, on_unread_declarations);
    XML_SetEntityDeclHandler(expat, on_entity);
    XML_SetSkippedEntityHandler(expat, on_skipped_entity);
    XML_SetExternalEntityRefHandler(expat, on_outside_entity);
    return true;
}

static void end_document(struct xml_parser *self)
{
    byte_stream_skip(self->stream, self->document.last_event - self->document.skipped);
    free_document(&self->document);
    self->documents++;
}

static bool add_place(const struct xml_parser *self, struct error *err)
{
    return error_wrap(err, "%s line %" PRIu64, self->stream->name,
                      self->lines_before + XML_GetCurrentLineNumber(self->document.expat));
}

static bool explain(const struct xml_parser *self, enum XML_Error code, struct error *err)
{
    switch (code) {
    case XML_ERROR_NO_ELEMENTS:
    case XML_ERROR_UNCLOSED_TOKEN:
    case XML_ERROR_PARTIAL_CHAR:
    case XML_ERROR_UNCLOSED_CDATA_SECTION:
        return lines_refuse_truncated("it ends before the XML document does", err);
    case XML_ERROR_NO_MEMORY:
        return error_set(err, ERROR_INPUT, "its names and declarations are over the limit of 96 MiB");
    case XML_ERROR_AMPLIFICATION_LIMIT_BREACH:
        return error_set(err, ERROR_INPUT, "its entities expand past the limit of 100 times its size");
    default:
        error_put(err, ERROR_INPUT, "not valid XML at column %lu: %s",
                  XML_GetCurrentColumnNumber(self->document.expat) + 1, XML_ErrorString(code));
        return error_hint(err, "in text, write & as &amp; and < as &lt;; if the file is not in the encoding "
                               "that it declares, pass --encoding");
    }
}

/* expat scans an unfinished tag again with each piece, so the pieces grow with the tag. */
static bool feed(struct xml_parser *self, struct error *err)
{
    struct document *document = &self->document;
    byte_stream_skip(self->stream, document->last_event - document->skipped);
    document->skipped = document->last_event;
    size_t pending = document->fed - document->skipped;
    if (pending > LIMIT_ROW_BYTES) {
        error_put(err, ERROR_INPUT, "a tag or a comment is over the limit of 16 MiB");
        return add_place(self, err);
    }
    struct bytes piece;
    if (!byte_stream_peek(self->stream, pending + MAX_OF(pending, READ_BYTES), &piece, err))
        return false;
    piece = bytes_from(piece, pending);
    document->fed += piece.size;
    XML_Parse(document->expat, piece.data, (int)piece.size, !piece.size);
    return true;
}

bool xml_parser_run(struct xml_parser *parser, bool *ended, struct error *err)
{
    struct document *document = &parser->document;
    parser->err = err;
    xml_budget_use(&parser->budget_bytes);
    *ended = false;
    if (document->has_ended)
        end_document(parser);
    bool resumes = parser->is_paused && document->expat;
    if (!document->expat && !begin_document(parser, err))
        return false;
    for (parser->is_paused = false; !parser->is_paused; resumes = false) {
        if (resumes)
            XML_ResumeParser(document->expat);
        else if (!feed(parser, err))
            return false;
        if (parser->has_failed)
            return add_place(parser, err);
        enum XML_Error code = XML_GetErrorCode(document->expat);
        /* Only comments follow the last document. */
        *ended = code == XML_ERROR_NO_ELEMENTS && parser->documents && !document->has_begun;
        if (code != XML_ERROR_NONE)
            return *ended || explain(parser, code, err) || add_place(parser, err);
    }
    return true;
}

struct xml_parser *xml_parser_new(struct byte_stream *stream, const struct xml_handlers *handlers,
                                  void *context)
{
    struct xml_parser *self = memory_new(1, sizeof *self);
    *self = (struct xml_parser){stream, handlers, context, .budget_bytes = BUDGET_BYTES};
    return self;
}

void xml_parser_free(struct xml_parser *parser)
{
    if (!parser)
        return;
    free_document(&parser->document);
    buffer_free(&parser->tag);
    free(parser);
}
