#include "boundary/snapshot_time.h"

static const char *const source_names[] = {"unknown", "arrival", "read", "as-of", NULL};

json_t *snapshot_time_to_json(struct snapshot_time time)
{
    if (time.source == TIME_UNKNOWN)
        return json_null();
    return json_pack("{ss sI so*}", "source", source_names[time.source], "ms", (json_int_t)time.ms, "is_date",
                     time.is_date ? json_true() : NULL);
}

struct snapshot_time snapshot_time_from_json(const json_t *json)
{
    int source = text_find(source_names, bytes_of(json_doc_get_string(json, "source")));
    return (struct snapshot_time){.source = source < 0 ? TIME_UNKNOWN : (enum time_source)source,
                                  .ms = json_doc_get_int64(json, "ms"),
                                  .is_date = json_is_true(json_object_get(json, "is_date"))};
}
