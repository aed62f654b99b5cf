/* Text made from the tables of commands, options and exit statuses. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "cli/options/tables.h"

void help_overview(struct buffer *out);

enum help_length {
    HELP_SHORT, /* describes the common options, and only names the others */
    HELP_FULL,
};

void help_command(enum command command, enum help_length length, struct buffer *out);

/* With the versions of the libraries in use. */
void help_version(struct buffer *out);

/* `snapcdc help TOPIC`: a command, an option, or man, reference, bash, zsh or fish. */
bool help_topic(const char *topic, struct buffer *out, struct error *err);
