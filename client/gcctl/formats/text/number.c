#include "client/gcctl/formats/text/number.h"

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

/* Stops at a digit that would overflow. */
static const char *add_digits(const char *text, uint64_t *whole)
{
    for (; *text >= '0' && *text <= '9' && *whole < UINT64_MAX / 10; text++)
        *whole = 10 * *whole + (uint64_t)(*text - '0');
    return text;
}

bool number_parse_short(const char *text, char decimal, long double *value)
{
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const bool negative = *text == '-';
    uint64_t whole = 0;
    const char *mark = add_digits(text + negative, &whole), *fraction = mark + (*mark == decimal);
    char *end = (char *)add_digits(fraction, &whole);
    unsigned long places = (unsigned long)(end - fraction);
    if (mark == text + negative && !places)
        return false;
    if (*end == 'e' && (end[1] == '+' || end[1] == '-'))
        places -= (unsigned long)strtol(end + 1, &end, 10);
    if (*end || places >= COUNT_OF(tens))
        return false;
    const double divisor = negative ? -tens[places] : tens[places];
    if (whole < UINT64_C(1000000000000000)) { /* a double holds 15 digits, and is faster */
        *value = (double)(int64_t)whole / divisor;
        return true;
    }
    *value = (long double)whole / divisor;
    /* Rounding again gives the nearest double, unless this lies halfway between two. */
    const long double mirrored = 2 * *value - (double)*value;
    return mirrored == *value || mirrored != (double)mirrored;
}

bool number_parse(const char *text, char decimal, bool exact, long double *value)
{
    const char group = decimal == '.' ? ',' : '.';
    char plain[MAX_LENGTH];
    if (decimal != '.' || strpbrk(text, ",dDxX")) {
        if (strlen(text) >= sizeof plain || strpbrk(text, "xX") ||
            (strchr(text, group) && !is_grouped(text, group)))
            return false;
        /* Fortran's D exponent comes with a mark or a sign, unlike the identifier 1d5. */
        const char *exponents = strpbrk(text, ".,+-") ? "dD" : "";
        char *to = plain;
        for (; *text; text++)
            if (*text != group)
                *to++ = (char)(*text == decimal ? '.' : strchr(exponents, *text) ? 'e' : *text);
        *to = 0;
        text = plain;
    }
    char *end;
    errno = 0;
    *value = exact ? strtold(text, &end) : strtod(text, &end);
    if (errno == ERANGE && isinf(*value)) /* a number, but one that no dtype holds */
        *value = copysignl(LDBL_MAX, *value);
    return end > text && *end == 0;
}

int number_truth(const char *text)
{
    static const char *const words[] = {"False", "True", "FALSE", "TRUE", "false", "true"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (*text == *words[i] && strcmp(text, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}

bool is_missing(const char *text, char decimal, char *const *more)
{
    static const char *const usual[] = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (*text == *usual[i] && strcmp(text, usual[i]) == 0)
            return true;
    for (long double value, mark; *more; more++)
        if (strcmp(text, *more) == 0 ||
            (number_parse(*more, '.', true, &mark) && number_parse(text, decimal, true, &value) &&
             value == mark))
            return true;
    return false;
}

enum cell_kind cell_kind(const char *text, char *const *missing)
{
    long double value;
    if (number_parse(text, '.', false, &value) || number_parse(text, ',', false, &value))
        return text[strspn(text, "+-" DIGITS)] ? CELL_REAL : CELL_WHOLE;
    return !*text ? CELL_EMPTY : is_missing(text, '.', missing) ? CELL_MISSING : CELL_WORD;
}
