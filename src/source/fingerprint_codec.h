/* Gives each row of another codec its fingerprint, and hides the columns that only that needs. */
#pragma once

#include "codec/source.h"
#include "database/fingerprint.h"

/* Copies the rule. The inner codec has a shape, and outlives the result. */
struct codec *fingerprint_codec_new(const struct codec *inner, const struct fingerprint_rule *rule);
void fingerprint_codec_free(struct codec *codec); /* accepts NULL */
