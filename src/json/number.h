/* Exact decimal numbers, as text.
 *
 * Each number has one canonical spelling: plain decimal with no plus sign, no
 * needless zero and no "-0". Only when that would take more than 400 zeros of
 * padding is it D.DDDeN. Row hashes and keys depend on this. */
#pragma once

#include "base/arena.h"
#include "json/value.h"

/* Reads JSON's number grammar; false on anything else, or on an exponent of over 18 digits.
 * *out borrows `text` if
 * that is canonical already, and otherwise lives in the arena. */
bool number_from_json(struct bytes text, struct arena *arena, struct value *out);

struct value number_from_int64(int64_t number, struct arena *arena);

/* The shortest decimal that reads back the same. NaN and the infinities become text. */
struct value number_from_double(double number, struct arena *arena);
struct value number_from_float(float number, struct arena *arena);

/* A big-endian two's complement integer times 10^-scale, as Avro and Connect store decimals.
 * False if it is too long to convert quickly. */
bool number_from_unscaled(struct bytes integer, int32_t scale, struct arena *arena, struct value *out);

/* These take canonical text. */
int number_compare(struct bytes a, struct bytes b);

/* Keeps `places` decimal places; halves go away from zero. */
struct value number_round(struct bytes number, unsigned places, struct arena *arena);
