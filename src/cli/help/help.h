/* Text made from the tables of commands, options and exit statuses. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "cli/options/tables.h"

void help_overview(struct buffer *out);
void help_command(enum command command, struct buffer *out);

/* With the versions of the libraries in use. */
void help_version(struct buffer *out);

/* `snapcdc help TOPIC`: a command, or man, reference, bash, zsh or fish. */
bool help_topic(const char *topic, struct buffer *out, struct error *err);
