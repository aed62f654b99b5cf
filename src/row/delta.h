/* An event's `diff`: the compared columns that differ, each as {"from","to"}. */
#pragma once

#include "row/editor.h"

/* `before` is a published row as JSON; the other two are the new row's slots. */
bool delta_write(struct editor *editor, const struct layout *layout, struct bytes before,
                 const struct value *published, const struct value *compared, struct buffer *out,
                 struct error *err);
