/* Requests, as gcctl makes them. */
#pragma once

#include "client/gcctl/command.h"
#include "client/lib/gcompute.h"

/* Starts the user's own daemon, if the command allows it and none is listening. */
enum exit_status call_connect(const struct command *command, gc_client *client,
                              struct gc_error *err);

/* On a terminal, or with --progress. */
bool wants_progress(const struct command *command);

/* Both give NULL on failure. The first shows progress. */
const gc_value *call_job(const struct command *command, gc_client *client, gc_request *request,
                         struct gc_error *err);
const gc_value *call_method(gc_client *client, gc_request *request, struct gc_error *err);

enum exit_status exit_status_for(int code);
