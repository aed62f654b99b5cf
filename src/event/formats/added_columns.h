/* The columns that flat, csv and parquet add after a row's own. */
#pragma once

#include "event/formats/format.h"

/* Fills the writer's `added`, in order. One with the name of another, or of one in `row`, is ERROR_USAGE. */
bool added_columns_open(struct writer *writer, const struct column_map *row, struct error *err);

/* The value of the writer's added column `index`, in the renderer's arena. The diff is its JSON text. */
struct value added_column_value(struct renderer *renderer, const struct event *event, size_t index);
