#pragma once

#include "client/gcctl/command.h"
#include "client/lib/gcompute.h"

/* The result on one line: arrays as nested lists, but only described if they went to a file. */
void json_print_result(const struct command *command, const gc_value *result);

/* With no line ending. */
void json_print_value(const gc_value *value);
