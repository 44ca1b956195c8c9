/* What a tool has to say: results, and findings drawn from them. With --json they make one map of
 * `results` and `findings`. After the first failure, nothing more is asked or said. */
#pragma once

#include "client/gcctl/call.h"

#include <jansson.h>

#define MAX_REPORT_REQUESTS 64

struct report {
    const struct command *command;
    gc_client *client;
    struct gc_error *err;
    json_t *findings;
    int result_count, request_count;
    gc_request *requests[MAX_REPORT_REQUESTS];
};

struct report report_begin(const struct command *command, gc_client *client, struct gc_error *err);
enum exit_status report_end(struct report *report);

/* A request, for the command's device if it is a job. It and its result last until report_end. */
gc_request *report_request(struct report *report, const char *method);

/* Both give NULL once anything has failed. The second shows progress. */
const gc_value *report_call(struct report *report, gc_request *request);
const gc_value *report_job(struct report *report, gc_request *request);

/* `print` shows the result to people. */
void report_result(struct report *report, const gc_value *result, void (*print)(const gc_value *));

void report_heading(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_finding(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);
