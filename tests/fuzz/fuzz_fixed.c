/* The fixed-width reader must give one result wherever batches are cut. */
#include "../unit/transcript.h"
#include "base/log.h"

/* The size picks the options, so that any text is a seed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *widths[] = {"a:3", "b:5", ":1", "c:40"};
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    struct input_options options = {
        .widths = {widths, 1 + size % 4},
        .skip_lines = size % 7 ? -1 : 1,
        .comment = size % 3 ? NULL : "#",
        .footer_lines = size % 5 == 0,
        .footer_counts_rows = size % 25 == 0,
    };
    struct buffer result =
        transcribe_twice((struct bytes){(const char *)data, size}, &options, 1 + size % 97);
    buffer_free(&result);
    return 0;
}
