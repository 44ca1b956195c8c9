#include "client/gcctl/report.h"

#include "client/gcctl/json.h"

#include <assert.h>
#include <stdarg.h>

#define LINE_WIDTH 96

struct report report_begin(const struct command *command, gc_client *client, struct gc_error *err)
{
    if (command->json)
        fputs("{\"results\": [", stdout);
    return (struct report){command, client, err, json_array()};
}

enum exit_status report_end(struct report *report)
{
    if (report->command->json) {
        fputs("], \"findings\": ", stdout);
        json_dumpf(report->findings, stdout, 0);
        puts("}");
    }
    json_decref(report->findings);
    while (report->request_count)
        gc_request_free(report->requests[--report->request_count]);
    return exit_status_for(report->err->code);
}

gc_request *report_request(struct report *report, const char *method)
{
    assert(report->request_count < MAX_REPORT_REQUESTS);
    const struct argument *device = command_argument(report->command, "device");
    gc_request *request = report->requests[report->request_count++] =
        gc_request_new(report->client, method);
    if (device && gc_method_find(method)->is_job)
        gc_set_text(request, "device", device->text);
    return request;
}

const gc_value *report_call(struct report *report, gc_request *request)
{
    return report->err->code ? NULL : call_method(report->client, request, report->err);
}

const gc_value *report_job(struct report *report, gc_request *request)
{
    return report->err->code ? NULL
                             : call_job(report->command, report->client, request, report->err);
}

void report_result(struct report *report, const gc_value *result, void (*print)(const gc_value *))
{
    if (result && report->command->json) {
        fputs(report->result_count++ ? ", " : "", stdout);
        json_print_value(result);
    } else if (result && print) {
        print(result);
    }
    fflush(stdout);
}

static void print_wrapped(const char *lead, const char *text)
{
    for (bool first = true; *text; first = false) {
        size_t length = strlen(text);
        const char *space = length > LINE_WIDTH ? memrchr(text, ' ', LINE_WIDTH + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        printf("%*s%.*s\n", (int)strlen(lead), first ? lead : "", (int)length, text);
        text += length + (space != NULL);
    }
    fflush(stdout);
}

void report_heading(struct report *report, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!report->command->json && !report->err->code) {
        putchar('\n');
        print_wrapped("", text);
    }
}

void report_finding(struct report *report, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gc_make_printable(text);
    if (!report->err->code && report->command->json)
        json_array_append_new(report->findings, json_string(text));
    else if (!report->err->code)
        print_wrapped("- ", text);
}
