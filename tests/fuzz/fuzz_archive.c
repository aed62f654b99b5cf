/* Detection, decompression and archives, on any bytes. */
#include "../unit/transcript.h"
#include "base/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    struct buffer result = transcribe((struct bytes){(const char *)data, size},
                                      &(struct input_options){.skip_lines = -1}, BATCH_BYTES);
    buffer_free(&result);
    return 0;
}
