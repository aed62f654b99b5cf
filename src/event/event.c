#include "event/event.h"

const char *const op_names[] = {"new", "changed", "deleted", "identical", NULL};
