#include "shard/topic_names.h"

#include <string.h>

#include "base/memory.h"

char *topic_name_state(const char *app, const char *stream)
{
    return memory_format("%s.%s.state", app, stream);
}

char *topic_name_reports(const char *app)
{
    return memory_format("%s.reports", app);
}

char *topic_name_commands(const char *app)
{
    return memory_format("%s.commands", app);
}

char *topic_name_stream_of_state(const char *app, const char *topic)
{
    static const char suffix[] = ".state";
    size_t start = strlen(app) + 1, size = strlen(topic);
    if (size <= start + strlen(suffix) || strncmp(topic, app, start - 1) != 0 || topic[start - 1] != '.' ||
        strcmp(topic + size - strlen(suffix), suffix) != 0)
        return NULL;
    return memory_copy(topic + start, size - start - strlen(suffix));
}
