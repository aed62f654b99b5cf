/* The shortest decimal that reads back as the same finite binary float, in JSON's grammar.
 * C has no such call; C++ does. */
#pragma once

#include <stddef.h>

enum { SHORTEST_MAX_BYTES = 32 };

/* Each returns the size of what it wrote. */
size_t shortest_double(double number, char *to);
size_t shortest_float(float number, char *to);
