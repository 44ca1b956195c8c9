#include "client/gcctl/studies/study.h"

#include <unistd.h>

static const struct study {
    const char *name, *question;
    void (*run)(struct report *report);
} studies[] = {
    {"centroid", "Why does caching the centroid in local memory gain nothing?", study_centroid},
    {"box", "How does the device compare with a vectorised loop, for sum, min and max?", study_box},
    {"bricks", "Do loads from bricks coalesce, and do bricks repay the reblock?", study_bricks},
    {"shuffle", "Are warp shuffles faster than a tree in local memory?", study_shuffle},
    {"collectives", "Can the driver's work_group_reduce functions be trusted?", study_collectives},
};

float *study_values(struct report *report, size_t count)
{
    float *values =
        report->err->code ? NULL : gc_shared_alloc(report->client, count * sizeof *values);
    if (!values && !report->err->code)
        gc_error_set(report->err, GC_ERR_INTERNAL, "%s", gc_error_message(report->client));
    uint64_t state = count;
    for (size_t i = 0; values && i < count; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        values[i] = (float)(state >> 40) * 0x1p-24F;
    }
    return values;
}

struct gc_text study_array_name(void)
{
    struct gc_text name = {""};
    gc_append(name.text, sizeof name.text, "study.%d", getpid());
    return name;
}

void study_set_into(gc_request *request, const char *output)
{
    gc_set_into(request, output, study_array_name().text);
    gc_set_bool(request, "temporary", true);
}

void study_drop_array(struct report *report)
{
    gc_request *request = report_request(report, "drop");
    gc_set_text(request, "name", study_array_name().text);
    gc_call(request);
}

gc_request *study_comparison(struct report *report, const char *method, int64_t runs)
{
    const struct argument *given = command_argument(report->command, "runs");
    if (given && !report->err->code && parse_integer(given->text, &runs, report->err) < 0)
        gc_error_prefix(report->err, "--runs");
    gc_request *request = report_request(report, "compare");
    gc_set_text(request, "method", method);
    gc_set_int(request, "runs", runs);
    return request;
}

const gc_value *study_show(struct report *report, gc_request *comparison, const char *heading)
{
    const gc_value *result = report_job(report, comparison);
    if (result && !gc_text(gc_get(result, "roofline.bound")))
        gc_error_set(
            report->err, GC_ERR_BUSY,
            "the device's ceilings are not known: the daemon is busy, or measure_ceilings is off");
    if (report->err->code)
        return NULL;
    report_heading(report, "%s, on %s", heading, gc_text(gc_get(result, "device_name")));
    report_result(report, result, comparison_print);
    return result;
}

struct gc_text study_verdict(const gc_value *comparison, const char *name, const char *other_name)
{
    const gc_value *a = comparison_variant(comparison, name),
                   *b = comparison_variant(comparison, other_name);
    struct gc_text out = {""};
    if (!a || !b)
        gc_append(out.text, sizeof out.text, "%s does not run on this device",
                  a ? other_name : name);
    else if (variant_beats(a, b))
        gc_append(out.text, sizeof out.text, "%s was %.2f times as fast as %s", name,
                  median_us(b) / median_us(a), other_name);
    else if (variant_beats(b, a))
        gc_append(out.text, sizeof out.text, "%s took %.2f times as long as %s", name,
                  median_us(a) / median_us(b), other_name);
    else
        gc_append(out.text, sizeof out.text, "there %s between %s and %s",
                  has_runs_enough(a) ? "was no difference" : "were too few runs to choose", name,
                  other_name);
    return out;
}

static void list_studies(void)
{
    puts("--runs N sets how often each variant is timed.\n");
    for (size_t i = 0; i < COUNT_OF(studies); i++)
        printf("  q%zu, %-13s%s\n", i + 1, studies[i].name, studies[i].question);
}

static enum exit_status run_study(const struct command *command, gc_client *client,
                                  struct gc_error *err)
{
    const char *word = command->tool_word ? command->tool_word : "";
    for (size_t i = 0; i < COUNT_OF(studies); i++) {
        if (strcasecmp(word, studies[i].name) != 0 &&
            strcasecmp(word, (char[]){'q', (char)('1' + i), 0}) != 0)
            continue;
        if (call_connect(command, client, err) != EXIT_DONE)
            return EXIT_NO_DAEMON;
        struct report report = report_begin(command, client, err);
        if (!command->json)
            puts(studies[i].question);
        studies[i].run(&report);
        return report_end(&report);
    }
    gc_error_set(err, GC_ERR_INVALID, "name a study:");
    for (size_t i = 0; i < COUNT_OF(studies); i++)
        gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "", studies[i].name);
    return EXIT_USAGE;
}

const struct tool tool_study = {"study", "NAME",
                                "answer a classic question about kernels, on this device",
                                run_study, list_studies};
