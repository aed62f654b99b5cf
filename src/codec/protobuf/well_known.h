/* The messages that stand for one value: google.protobuf's, google.type's and Confluent's decimal. */
#pragma once

#include "base/arena.h"
#include "codec/protobuf/descriptor.h"
#include "row/columns.h"
#include "json/value.h"

/* MEANING_NONE unless it has a known name and that type's own fields. */
enum proto_meaning well_known_meaning(const struct proto_message *message);

/* For any meaning but MEANING_NONE and MEANING_WRAPPER. */
struct type well_known_type(enum proto_meaning meaning);

/* Replaces the object of such a message's fields with what it stands for. A date or a time of day that is
 * partial or does not exist stays an object. A failure is ERROR_INPUT. */
bool well_known_convert(enum proto_meaning meaning, struct arena *arena, struct value *value,
                        struct error *err);
