/* Masks a row that the state kept from before a --mask was given. */
#pragma once

#include "row/compiled_rules.h"

/* Whether the rules have a mask that rows kept under `stored_settings`, which is rules_to_json() or NULL,
 * did not get. */
bool remask_is_needed(const struct compiled_rules *compiled, const json_t *stored_settings);

/* Whether such a mask is on a column that the stored keys were made from. */
bool remask_reaches_key(const struct compiled_rules *compiled, const json_t *stored_settings);

/* For one thread. */
struct remasker;

/* NULL unless remask_is_needed(). The rules outlive it. */
struct remasker *remasker_new(const struct compiled_rules *compiled, const json_t *stored_settings);
void remasker_free(struct remasker *self); /* accepts NULL */

/* Replaces *row, which is JSON or empty. The new one lasts until the next call. */
bool remasker_apply(struct remasker *self, struct bytes *row, struct error *err);
