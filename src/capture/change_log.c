#include "capture/change_log.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

#define REPORT_EXTENSION "report.json"

enum { SEQ_DIGITS = 12 };

char *change_log_path(const char *dir, const struct plan_summary *summary, const char *extension)
{
    return memory_format("%s/%s-%0*" PRIu64 ".%s", dir, summary->stream, SEQ_DIGITS, summary->seq, extension);
}

char *change_log_draft_path(const char *dir, const char *stream)
{
    return memory_format("%s/.%s.part", dir, stream);
}

bool change_log_report(const char *dir, const struct plan_summary *summary, const struct report *report,
                       struct error *err)
{
    char *path = change_log_path(dir, summary, REPORT_EXTENSION),
         *draft = change_log_draft_path(dir, summary->stream);
    struct buffer text = {0};
    json_t *versioned = report_to_json(report);
    json_object_set_new(versioned, "log_version", json_integer(CHANGE_LOG_VERSION));
    json_doc_write(&text, versioned);
    buffer_add_char(&text, '\n');
    bool ok = file_replace(path, draft, buffer_bytes(&text), err);
    buffer_free(&text);
    free(draft);
    free(path);
    return ok;
}

bool change_log_is_report(const char *path)
{
    return fnmatch("*-[0-9]*." REPORT_EXTENSION, path, 0) == 0;
}

uint64_t change_log_last_seq(const char *dir, const char *stream)
{
    DIR *listing = opendir(dir);
    int64_t last = 0, seq;
    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct bytes rest = bytes_of(entry->d_name), name, digits;
        if (bytes_take(&rest, strlen(stream) + 1, &name) && name.data[name.size - 1] == '-' &&
            memcmp(name.data, stream, name.size - 1) == 0 && bytes_take(&rest, SEQ_DIGITS, &digits) &&
            rest.data[0] == '.' && text_to_int64(digits, &seq))
            last = MAX_OF(last, seq);
    }
    closedir(listing);
    return (uint64_t)last;
}
