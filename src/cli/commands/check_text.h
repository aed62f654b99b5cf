/* What `check` found, for people. */
#pragma once

#include "json/doc.h"

/* Appends the settings, topics, groups and ACLs of the object that `check --json` prints. */
void check_describe(const json_t *result, struct buffer *out);
