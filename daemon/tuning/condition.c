#include "daemon/tuning/condition.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    const char *at;
    condition_lookup *lookup;
    const void *context;
};

static bool is_in_name(char c)
{
    return isalpha((unsigned char)c) || c == '_';
}

static bool take(struct parser *p, const char *token)
{
    while (*p->at == ' ')
        p->at++;
    if (*p->at != *token)
        return false;
    const size_t length = strlen(token);
    if (strncmp(p->at, token, length) != 0 || (is_in_name(*token) && is_in_name(p->at[length])))
        return false;
    p->at += length;
    return true;
}

static double either(struct parser *p);

static double operand(struct parser *p)
{
    if (take(p, "always"))
        return 1;
    if (take(p, "not"))
        return operand(p) == 0;
    if (take(p, "floor"))
        return floor(operand(p));
    if (take(p, "ceil"))
        return ceil(operand(p));
    if (take(p, "(")) {
        const double value = either(p);
        const bool is_closed = take(p, ")");
        assert(is_closed);
        return value;
    }
    if (isdigit((unsigned char)*p->at))
        return strtod(p->at, (char **)&p->at);
    char name[32] = "";
    for (size_t i = 0; i + 1 < sizeof name && is_in_name(*p->at); i++)
        name[i] = *p->at++;
    const double value = p->lookup(p->context, name);
    assert(!isnan(value));
    return value;
}

static double product(struct parser *p)
{
    for (double value = operand(p);;)
        if (take(p, "*"))
            value *= operand(p);
        else if (take(p, "/"))
            value /= operand(p);
        else
            return value;
}

static double sum(struct parser *p)
{
    double value = product(p);
    while (take(p, "+"))
        value += product(p);
    return value;
}

static double comparison(struct parser *p)
{
    const double left = sum(p);
    return take(p, "<=")   ? left <= sum(p)
           : take(p, ">=") ? left >= sum(p)
           : take(p, "<")  ? left < sum(p)
           : take(p, ">")  ? left > sum(p)
                           : left;
}

static double both(struct parser *p)
{
    double value = comparison(p);
    while (take(p, "and"))
        value = comparison(p) != 0 && value != 0;
    return value;
}

static double either(struct parser *p)
{
    double value = both(p);
    while (take(p, "or"))
        value = both(p) != 0 || value != 0;
    return value;
}

bool condition_holds(const char *text, condition_lookup *lookup, const void *context)
{
    struct parser p = {text, lookup, context};
    const double value = either(&p);
    assert(!*p.at);
    return value != 0;
}
