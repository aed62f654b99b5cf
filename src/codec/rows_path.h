/* The path of --rows-at. A dot goes one level down or matches a dot in a name; `\.` matches only the latter.
 */
#pragma once

#include "base/bytes.h"

#define OFF_PATH SIZE_MAX

/* Given that the path up to `at` leads to some level: how much of it leads into that level's member or child
 * of this name, or OFF_PATH. */
static inline size_t rows_path_follow(const char *path, size_t at, struct bytes name)
{
    for (size_t i = 0; i < name.size; i++, at++) {
        at += path[at] == '\\' && path[at + 1];
        if (!path[at] || path[at] != name.data[i])
            return OFF_PATH;
    }
    return !path[at] ? at : path[at] == '.' ? at + 1 : OFF_PATH;
}
