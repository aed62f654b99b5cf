/* Masks a row that the state kept from before a --mask was given. */
#pragma once

#include "row/compiled_rules.h"

/* For one thread. */
struct remasker;

/* `stored_settings` is rules_to_json() of the rules that the rows were kept under, or NULL. Gives NULL if
 * those had every mask that the rules have now. The rules outlive it. */
struct remasker *remasker_new(const struct compiled_rules *compiled, const json_t *stored_settings);
void remasker_free(struct remasker *self); /* accepts NULL */

/* Replaces *row, which is JSON or empty. The new one lasts until the next call. */
bool remasker_apply(struct remasker *self, struct bytes *row, struct error *err);
