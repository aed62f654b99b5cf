#include <charconv>

extern "C" {
#include "json/shortest.h"
}

/* The fixed notation would print every digit of a large float, not the fewest. */
template <typename Float> static size_t shortest(Float number, char *to)
{
    char *end = std::to_chars(to, to + SHORTEST_MAX_BYTES, number, std::chars_format::scientific).ptr;
    return static_cast<size_t>(end - to);
}

size_t shortest_double(double number, char *to)
{
    return shortest(number, to);
}

size_t shortest_float(float number, char *to)
{
    return shortest(number, to);
}
