/* XML from a byte stream, on expat, within limits on nesting and memory.
 *
 * Nothing outside the stream is ever loaded. A document that uses an entity from outside is refused, since
 * its text would be missing. Several documents may follow one another. For one thread at a time. */
#pragma once

#include "io/byte_stream.h"

enum { XML_LIMIT_NESTING = 64 };

/* Names come as written, with any prefix. `attributes` holds each name and then its value, and ends in NULL.
 * Text may come in pieces. A handler that fails ends the parsing, and the parser adds the place. */
struct xml_handlers {
    bool (*start)(void *context, const char *name, const char **attributes, struct error *err);
    bool (*end)(void *context, const char *name, struct error *err);
    bool (*text)(void *context, struct bytes text, struct error *err); /* may be NULL, as may `end` */
};

struct xml_parser;

/* Turns the encoding that the stream's XML declaration names into UTF-8, as byte_stream_transcode() does. */
bool xml_transcode(struct byte_stream **stream, struct error *err);

/* Borrows its arguments. The stream is UTF-8, whatever it declares. */
struct xml_parser *xml_parser_new(struct byte_stream *stream, const struct xml_handlers *handlers,
                                  void *context);
void xml_parser_free(struct xml_parser *parser); /* accepts NULL */

/* Calls the handlers until one pauses the parser or the stream ends. */
bool xml_parser_run(struct xml_parser *parser, bool *ended, struct error *err);

/* For a handler: makes xml_parser_run() return after this tag. */
void xml_parser_pause(struct xml_parser *parser);

/* A name without its prefix. */
static inline const char *xml_local_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (*at == ':')
            return at + 1;
    return name;
}

/* The value of the first attribute with that local name, or NULL. */
const char *xml_attribute(const char **attributes, const char *local_name);

/* Whether an attribute's value, which may be NULL, is XML Schema's true. */
bool xml_is_true(const char *value);
