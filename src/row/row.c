#include "row/row.h"

#include <stdatomic.h>

uint64_t shape_new_id(void)
{
    static atomic_uint_fast64_t last;
    return ++last;
}
