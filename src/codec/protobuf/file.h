/* A .proto file from a registry, compiled. Safe to share between threads. */
#pragma once

#include "codec/avro/schema.h"

struct proto_file;

/* Each text is .proto text, or a FileDescriptorProto in base64. `references` has the text of each import,
 * and `names` its name. A schema that is not valid is ERROR_INPUT, and a missing module ERROR_SYSTEM. */
bool proto_file_compile(struct bytes text, const struct strings *names, const struct strings *references,
                        struct proto_file **out, struct error *err);
void proto_file_free(struct proto_file *file); /* accepts NULL */

/* Takes Confluent's message indexes off *data, and gives the schema of the message that they lead to, which
 * lives as long as the file. A failure is ERROR_INPUT. */
bool proto_file_select(struct proto_file *file, struct bytes *data, const struct schema **schema,
                       struct error *err);
