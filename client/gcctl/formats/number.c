#include "client/gcctl/formats/number.h"

#include "proto/util.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define MAX_LENGTH 400

/* Whether the digits before the fraction are groups of three, set off by `mark`. */
static bool is_grouped(const char *text, char mark)
{
    text += *text == '+' || *text == '-';
    const size_t leading = strspn(text, DIGITS);
    if (leading == 0 || leading > 3 || *text == '0' || text[leading] != mark)
        return false;
    for (text += leading; *text == mark; text += 4)
        if (strspn(text + 1, DIGITS) != 3)
            return false;
    return *text == 0 || (strchr(".,", *text) && !strchr(text, mark));
}

enum mark_hint number_hint(const char *text)
{
    const char *first = strpbrk(text, ".,");
    if (!first)
        return HINT_NONE;
    const bool is_point = *first == '.';
    if (!is_grouped(text, *first))
        return is_point ? HINT_POINT : HINT_COMMA;
    if (strpbrk(first + 1, ".,"))
        return is_point ? HINT_COMMA : HINT_POINT;
    return is_point ? HINT_POINT_OR_GROUP : HINT_COMMA_OR_GROUP;
}

bool number_parse_short(const char *text, char decimal, double *value)
{
    static const double tens[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const bool negative = *text == '-';
    const char *mark = NULL;
    int64_t whole = 0;
    size_t digits = 0;
    for (text += negative; *text; text++) {
        if (*text == decimal && !mark)
            mark = text;
        else if (*text >= '0' && *text <= '9' && ++digits < COUNT_OF(tens))
            whole = 10 * whole + (*text - '0');
        else
            return false;
    }
    *value = (negative ? -(double)whole : (double)whole) / tens[mark ? text - mark - 1 : 0];
    return digits > 0;
}

bool number_parse(const char *text, char decimal, bool exact, long double *value)
{
    const char group = decimal == '.' ? ',' : '.';
    char plain[MAX_LENGTH];
    if (decimal != '.' || strchr(text, group)) {
        if (strlen(text) >= sizeof plain || (strchr(text, group) && !is_grouped(text, group)))
            return false;
        char *to = plain;
        for (; *text; text++)
            if (*text != group)
                *to++ = (char)(*text == decimal ? '.' : *text);
        *to = 0;
        text = plain;
    }
    char *end;
    errno = 0;
    *value = exact ? strtold(text, &end) : strtod(text, &end);
    if (errno == ERANGE && isinf(*value)) /* a number, but one that no dtype holds */
        *value = copysignl(LDBL_MAX, *value);
    return end > text && *end == 0 && !memchr(text, 'x', (size_t)(end - text)) &&
           !memchr(text, 'X', (size_t)(end - text));
}

bool is_number(const char *text)
{
    long double value;
    return number_parse(text, '.', false, &value) || number_parse(text, ',', false, &value);
}
