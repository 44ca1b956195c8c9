/* Requests, as gcctl makes them. */
#pragma once

#include "client/gcctl/command.h"
#include "client/lib/gcompute.h"

/* Starts the user's own daemon, if the command allows it and none is listening. */
enum exit_status call_connect(const struct command *command, gc_client *client,
                              struct gc_error *err);

/* NULL on failure. A job shows its progress on a terminal, or wherever `insists`. */
const gc_value *call_job(gc_client *client, gc_request *request, bool insists,
                         struct gc_error *err);
const gc_value *call_method(gc_client *client, gc_request *request, struct gc_error *err);

enum exit_status exit_status_for(int code);
