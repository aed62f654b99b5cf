#include "shard/topic_names.h"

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
