#pragma once

#include "client/gcctl/command.h"

/* Of whatever the command names, or else of gcctl. It comes from the field tables. */
void help_print(const struct command *command);
