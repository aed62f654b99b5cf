/* Protobuf's descriptors as plain structs, and the call of the module that makes them with libprotobuf. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Numbered as in descriptor.proto. */
enum proto_type {
    PROTO_DOUBLE = 1,
    PROTO_FLOAT,
    PROTO_INT64,
    PROTO_UINT64,
    PROTO_INT32,
    PROTO_FIXED64,
    PROTO_FIXED32,
    PROTO_BOOL,
    PROTO_STRING,
    PROTO_GROUP,
    PROTO_MESSAGE,
    PROTO_BYTES,
    PROTO_UINT32,
    PROTO_ENUM,
    PROTO_SFIXED32,
    PROTO_SFIXED64,
    PROTO_SINT32,
    PROTO_SINT64,
};

/* What a field is when a record lacks it. */
enum proto_label {
    PROTO_IMPLICIT, /* its type's zero */
    PROTO_OPTIONAL, /* null */
    PROTO_REQUIRED, /* an error */
    PROTO_REPEATED, /* empty */
};

/* A number and its name, or for a field, its index. Lists of these are sorted by number. */
struct proto_number {
    int32_t number;
    uint32_t index;
    struct bytes name;
};

struct proto_enum {
    bool is_null;                      /* google.protobuf.NullValue */
    const struct proto_number *values; /* the first name of each number */
    uint32_t count;
};

struct proto_field {
    struct bytes name; /* terminated */
    int32_t number;
    enum proto_type type;
    enum proto_label label;
    int32_t oneof; /* its index, or -1 */
    const struct proto_message *message;
    const struct proto_enum *values;
};

/* Of a message that is not read as an object of its fields. */
enum proto_meaning {
    MEANING_NONE,
    MEANING_TIMESTAMP,
    MEANING_DURATION,
    MEANING_DATE,
    MEANING_TIME_OF_DAY,
    MEANING_DECIMAL_TEXT,
    MEANING_DECIMAL_BYTES,
    MEANING_FIELD_MASK,
    MEANING_WRAPPER,  /* its only field */
    MEANING_DOCUMENT, /* likewise, for Struct and ListValue, which have no fixed type */
    MEANING_VALUE,    /* the one of its fields that is set */
};

struct proto_message {
    const char *name; /* in full */
    uint32_t index;   /* among the descriptors' messages */
    bool is_map_entry;
    enum proto_meaning meaning; /* the module leaves it MEANING_NONE */
    const struct proto_field *fields;
    const struct proto_number *by_number;
    uint32_t field_count, oneof_count;
    const struct proto_message **nested; /* only for a message of the schema's own file */
    uint32_t nested_count;
};

struct proto_source {
    const char *name; /* as imports give it */
    struct bytes content;
    bool is_serialized; /* a FileDescriptorProto, and not .proto text */
};

struct proto_descriptors {
    struct proto_message file;       /* whose `nested` are the file's own messages */
    struct proto_message **messages; /* those, the ones inside them, and all that they use */
    uint32_t message_count;
};

typedef void *proto_allocator(void *context, size_t size);

struct protobuf_calls {
    /* The first source is the schema, and the rest may be imported; of two with one name, the first counts.
     * So may google/protobuf's files. All of *out comes from allocate(). Any failure is ERROR_INPUT. */
    bool (*describe)(const struct proto_source *sources, size_t count, proto_allocator *allocate,
                     void *context, struct proto_descriptors *out, struct error *err);
};
