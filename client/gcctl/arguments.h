/* Fills a request from the command line. */
#pragma once

#include "client/gcctl/command.h"
#include "client/lib/gcompute.h"

/* The files that a request's arrays came from. They must outlive it. Zero it to start. */
struct input_files {
    int count;
    struct file_array arrays[GC_MAX_INPUTS];
};

/* Returns an exit status. */
enum exit_status arguments_set(struct command *command, gc_request *request,
                               struct input_files *files, struct gc_error *err);
