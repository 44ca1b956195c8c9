/* What the words in a text table's first lines suggest that they are. */
#pragma once

#include "client/gcctl/formats/text/rows.h"

/* Moves past what introduces a line of names, such as "#", "//", "Columns:" or PCD's "FIELDS". */
struct cursor words_after_lead_in(struct cursor cursor);

/* Whether the cell is a unit, or a rule under a name. */
bool word_is_unit(const char *cell);

/* Whether the cell is likelier to stand for a value, as "?" and "<0.5" do, than to be a name. */
bool word_is_placeholder(const char *cell);
