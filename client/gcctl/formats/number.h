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

/* The usual cell, several times faster than strtod: up to 15 digits, with no groups or exponent.
 * Both sides of its one division are exact, so it rounds correctly. */
bool number_parse_short(const char *text, char decimal, double *value);

/* With `exact`, it keeps all the digits of a 64-bit integer. */
bool number_parse(const char *text, char decimal, bool exact, long double *value);

/* Whether it is a number under either mark. */
bool is_number(const char *text);
