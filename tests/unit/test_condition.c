#include "daemon/tuning/condition.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Both names begin as a keyword does. */
static double lookup(const void *context, const char *name)
{
    return strcmp(name, "order") == 0 ? 4 : strcmp(name, "nothing") == 0 ? 0 : NAN;
}

static void test_conditions(void **state)
{
    static const struct {
        const char *text;
        bool holds;
    } cases[] = {
        {"always", true},
        {"nothing", false},
        {"not nothing and order", true},
        {"order <= 4 and order >= 4", true},
        {"order < 4 or order > 4", false},
        {"always or always and nothing", true},
        {"(always or always) and nothing", false},
        {"1 + 2 * order > 9", false},
        {"(1 + 2) * order > 9", true},
        {"order / 2 / 2 <= 1", true},
        {"ceil (order / 3) >= 2 and floor (order / 3) <= 1", true},
        {"2e9 > 1.5 * order", true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (condition_holds(cases[i].text, lookup, NULL) != cases[i].holds)
            fail_msg("%s", cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_conditions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
