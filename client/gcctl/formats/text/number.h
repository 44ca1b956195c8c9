/* Numbers as people write them: with a decimal point or comma, and perhaps grouped in thousands. */
#pragma once

#include <stdbool.h>

/* What a number's spelling says about the decimal mark. */
enum mark_hint {
    HINT_NONE,
    HINT_POINT,
    HINT_COMMA,
    HINT_POINT_OR_GROUP, /* 1.234 */
    HINT_COMMA_OR_GROUP, /* 1,234 */
    HINT_COUNT,
};

enum mark_hint number_hint(const char *text);

/* The usual cell, several times faster than strtod: up to 19 digits, with no groups. Both sides of
 * its one division are exact. */
bool number_parse_short(const char *text, char decimal, long double *value);

/* With `exact`, it keeps all the digits of a 64-bit integer. */
bool number_parse(const char *text, char decimal, bool exact, long double *value);

/* 1 for True, TRUE or true, 0 for False likewise, and otherwise -1. */
int number_truth(const char *text);

enum cell_kind { CELL_EMPTY, CELL_MISSING, CELL_WORD, CELL_WHOLE, CELL_REAL };

/* Whether it is a usual name for a missing value, or one of `more`, which ends with NULL. */
bool is_missing(const char *text, char decimal, char *const *more);

/* Under either decimal mark. */
enum cell_kind cell_kind(const char *text, char *const *missing);
