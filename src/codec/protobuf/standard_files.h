/* The files that Confluent's serializers import without registering them, other than google/protobuf's,
 * which libprotobuf has. Only the names, types and numbers of their fields are here. */
#pragma once

#include "codec/protobuf/descriptor.h"

extern const struct proto_source protobuf_standard_files[];
extern const size_t protobuf_standard_file_count;
