#include "cli/options/apply_settings.h"

struct apply_options apply_settings(const struct options *options, enum option url)
{
    return (struct apply_options){
        .url = options_text(options, url),
        .table = options_text(options, OPTION_TABLE),
        .hash_column = options_text(options, OPTION_HASH_COLUMN),
        .time_column = options_text(options, OPTION_TIME_COLUMN),
        .history = options_flag(options, OPTION_HISTORY),
        .nul = (enum nul_handling)options_number(options, OPTION_NUL),
        .retry_limit_ms = options_number(options, OPTION_BROKER_TIMEOUT),
    };
}
