#include "client/gcctl/formats/choice.h"

#include <string.h>

bool choice_offer(struct choice *choice, const char *name)
{
    if (strlen(choice->list) + strlen(name) + 2 < sizeof choice->list)
        gc_append(choice->list, sizeof choice->list, "%s%s", choice->listed++ ? ", " : "", name);
    choice->offered++;
    return (!choice->wanted || strcmp(name, choice->wanted) == 0) && choice->matches++ == 0;
}

int choice_end(const struct choice *choice, struct gc_error *err)
{
    if (choice->matches == 1)
        return 0;
    if (!choice->offered)
        return gc_fail(err, GC_ERR_INVALID, "it holds no array of numbers");
    if (choice->wanted)
        gc_error_set(err, GC_ERR_INVALID, "%s named '%.100s'; it holds %s",
                     choice->matches ? "several arrays are" : "no array is", choice->wanted,
                     choice->list);
    else
        gc_error_set(err, GC_ERR_INVALID, "it holds %zu arrays; pick one as FILE:NAME, from %s",
                     choice->offered, choice->list);
    if (choice->listed < choice->offered)
        gc_append(err->message, sizeof err->message, " and %zu more",
                  choice->offered - choice->listed);
    return GC_ERR_INVALID;
}
