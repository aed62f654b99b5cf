/* A database may give two more kinds of type a precision, so that a copy of its table has the same limits.
 * For TYPE_TEXT it is the most characters. For TYPE_INT32 it is SMALLINT_DIGITS, which means 16 bits. */
#pragma once

enum { SMALLINT_DIGITS = 5 };
