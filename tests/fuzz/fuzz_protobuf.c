/* The input is message indexes and a message of the schema below. Whatever is accepted must be a value that
 * JSON can hold, and must be read alike as a row. */
#include <stdlib.h>

#include "codec/protobuf/file.h"
#include "codec/protobuf/message.h"
#include "json/parse.h"
#include "json/write.h"

static const char schema_text[] =
    "syntax = 'proto2'; package google; import 'google/protobuf/timestamp.proto';"
    "import 'google/protobuf/duration.proto'; import 'google/protobuf/struct.proto';"
    "import 'google/protobuf/wrappers.proto'; import 'google/protobuf/field_mask.proto';"
    "import 'google/type/date.proto'; import 'google/type/timeofday.proto'; import "
    "'google/type/decimal.proto';"
    "import 'confluent/type/decimal.proto';"
    "message Row { optional Row inner = 1; repeated Row rows = 2; optional string text = 3; repeated sint32 "
    "counts = 4;"
    "  repeated double reals = 5; optional float ratio = 6; optional uint64 huge = 7; optional bytes blob = "
    "8;"
    "  oneof choice { Row first = 9; Grade second = 10; } map<string, Row> by_name = 11;"
    "  map<sint64, bool> by_number = 12; repeated group Part = 13 { required fixed32 x = 1; }"
    "  optional Known known = 14; optional sfixed64 far = 1000; enum Grade { LOW = 1; HIGH = -5; } }"
    "message Known { optional protobuf.Timestamp at = 1; optional protobuf.Duration took = 2;"
    "  optional protobuf.Value value = 3; optional protobuf.BytesValue wrapped = 4; optional "
    "protobuf.FieldMask mask = 5;"
    "  optional type.Date day = 6; optional type.TimeOfDay time = 7; optional type.Decimal rate = 8;"
    "  optional confluent.type.Decimal pay = 9; }";

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check(const struct value *value, const struct row *row, struct arena *arena)
{
    struct buffer text = {0}, again = {0};
    struct json_parser *parser = json_parser_new();
    struct value parsed;
    struct error err;
    json_write(&text, value);
    require(json_parse(parser, buffer_bytes(&text), arena, &parsed, &err));
    for (uint32_t i = 0; i < parsed.size; i++) {
        struct buffer cell = {0};
        again.size = 0;
        json_write(&again, &parsed.members[i].value);
        json_write(&cell, &row->cells[i]);
        require(bytes_equal(buffer_bytes(&cell), buffer_bytes(&again)));
        buffer_free(&cell);
    }
    json_parser_free(parser);
    buffer_free(&text);
    buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    static struct proto_file *file;
    const struct strings none = {0};
    struct error err;
    require(file || proto_file_compile(BYTES(schema_text), &none, &none, &file, &err));

    struct arena arena = {0};
    struct bytes data = arena_copy(&arena, (struct bytes){(const char *)input, size});
    const struct schema *schema;
    struct value value;
    struct row row;
    if (proto_file_select(file, &data, &schema, &err) && proto_decode(schema, data, &arena, &value, &err)) {
        require(proto_decode_row(schema, data, &arena, &row, &err));
        check(&value, &row, &arena);
    }
    arena_free(&arena);
    return 0;
}
