#include "client/gcctl/formats/text/words.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct cursor words_after_lead_in(struct cursor cursor)
{
    static const char *const keywords[] = {"FIELDS ", "ITEM: ATOMS "};
    char start[128];
    snprintf(start, sizeof start, "%.*s",
             (int)min_u64((size_t)(cursor.end - cursor.next), sizeof start - 1), cursor.next);
    const char *text = start + strspn(start, "#%/! \t");
    const size_t word = strcspn(text, ",;| \t\r\n");
    size_t length = word && text[word - 1] == ':' && isblank((unsigned char)text[word]) ? word : 0;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strncmp(text, keywords[i], strlen(keywords[i])) == 0)
            length = strlen(keywords[i]);
    text += length;
    cursor.next += text + strspn(text, " \t") - start;
    return cursor;
}

static bool is_among(const char *cell, const char *list)
{
    char word[16];
    return snprintf(word, sizeof word, " %s ", cell) < (int)sizeof word && strstr(list, word);
}

static bool is_rule(const char *cell)
{
    return strlen(cell) > 3 && !cell[strspn(cell, "-=_")];
}

bool word_is_unit(const char *cell)
{
    return *cell && !word_is_placeholder(cell) &&
           (strchr("([%", *cell) || strpbrk(cell, "/^\xb0") || is_rule(cell) ||
            is_among(cell, " m mm cm km ft s ms min h g kg K Pa kPa N J W V Hz deg rad "));
}

bool word_is_placeholder(const char *cell)
{
    if (!*cell || is_rule(cell))
        return false;
    const bool is_limit = strchr("<>", *cell) && !cell[strspn(cell, "<>= .,0123456789")];
    const bool is_formula_error = *cell == '#' && strpbrk(cell, "!?");
    return is_limit || is_formula_error || !cell[strspn(cell, "?-.*/")] ||
           is_among(cell, " None none missing unknown n.a. n.d. N/a n/d N/D \\N (null) ");
}
