/* The XML reader must give one result wherever batches are cut. */
#include "../unit/transcript.h"
#include "base/log.h"

/* The size picks the options, so that any XML file is a seed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *nulls[] = {"b"};
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    struct input_options options = {
        .format = INPUT_XML,
        .rows_at = size % 11 == 0   ? NULL
                   : size % 11 == 1 ? "all"
                                    : "all.row",
        .nulls = {nulls, size % 2},
        .quoted_empty_is_text = size % 3 == 0,
    };
    struct buffer result =
        transcribe_twice((struct bytes){(const char *)data, size}, &options, 1 + size % 97);
    buffer_free(&result);
    return 0;
}
