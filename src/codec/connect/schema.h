/* The schema of a Connect envelope. */
#pragma once

#include "codec/avro/schema.h"
#include "json/value.h"

/* A map whose keys are not text is a list of [key, value] in JSON, and of records in Avro. */
#define CONNECT_MAP_ENTRY "MapEntry"

/* Whether a value's "type" member names a Connect type. The rest is not checked. */
bool connect_is_schema(const struct value *value);

/* Compiles it as the Avro schema that Confluent's Avro converter would make of it. */
bool connect_compile(const struct value *value, struct schema **out, struct error *err);
