/* --window and --since: which absent keys a snapshot speaks for.
 *
 * A window value is stored with its key: a tag of the column's name, so that the values of an earlier
 * --window are not mistaken for this one's, and then the value as rank_write() spells it. */
#pragma once

#include "base/buffer.h"
#include "row/rules.h"

enum { WINDOW_VALUE_MAX_BYTES = 64 };

/* As bits, to tell what a snapshot has. */
enum window_kind { WINDOW_OTHER = 0, WINDOW_NUMBER = 1, WINDOW_TIME = 2 };

/* Appends the window value of a cell, or nothing for null. Anything but a number, a time or infinity is
 * ERROR_INPUT. */
bool window_write(const char *column, const struct value *value, const struct convert_options *options,
                  struct arena *arena, struct buffer *out, struct error *err);

enum window_kind window_kind_of(struct bytes window);

/* The --since of a snapshot that has the whole table. */
#define SINCE_ALL "all"

/* The end of a day is on the clocks of --time-zone, as the column's dates are. */
enum window_end { WINDOW_ENDS_AT_INSTANT, WINDOW_ENDS_WITH_DAY };

/* Appends the lowest window value that a snapshot speaks for, or nothing for SINCE_ALL. A duration counts
 * back from `end_ms`. ERROR_INPUT if `since` cannot be read. */
bool window_write_start(const struct rules *rules, const char *since, int64_t end_ms, enum window_end end,
                        struct buffer *out, struct error *err);

/* Whether a stored value is at or above the start. A missing one is not, nor one of another kind. */
bool window_contains(struct bytes start, struct bytes window);
