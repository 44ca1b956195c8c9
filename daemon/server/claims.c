#include "daemon/server/claims.h"

#include <assert.h>

void claims_add(struct claims *claims, struct claim claim)
{
    assert(claims->count < (int)COUNT_OF(claims->list));
    claims->list[claims->count++] = claim;
}

void claims_add_place(struct claims *claims, const struct gc_place *place, bool writes)
{
    if (place->form == GC_NAMED)
        claims_add(claims, (struct claim){.name = place->name, .writes = writes});
    if (place->form == GC_IN_REGION)
        claims_add(claims, (struct claim){.region = place->region, .writes = writes});
}

static bool same_thing(const struct claim *a, const struct claim *b)
{
    if (a->name && b->name)
        return !*a->name || !*b->name || strcmp(a->name, b->name) == 0;
    return !a->name && !b->name && a->region == b->region;
}

bool claims_conflict(const struct claims *a, const struct claims *b)
{
    for (const struct claim *x = a->list; x < a->list + a->count; x++)
        for (const struct claim *y = b->list; y < b->list + b->count; y++)
            if ((x->writes || y->writes) && same_thing(x, y))
                return true;
    return false;
}
