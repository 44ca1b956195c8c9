#include "daemon/tuning/benchmark.h"

#include "daemon/tuning/candidate.h"
#include "daemon/tuning/roofline.h"
#include "daemon/tuning/self_test.h"

#include <math.h>

#define FEWEST_TUNING_RUNS 7 /* with fewer, no gap could be told from noise */

struct benchmark {
    struct job *job;
    struct run *run;
    struct profile *profile;
    struct comparison comparison;
    uint64_t started_ns, budget_ns;
    int count;
    struct candidate candidates[MAX_VARIANTS], *chosen;
    struct candidate current, rival; /* tune's */
};

static bool has_time(const struct benchmark *t, double fraction)
{
    return run_ok(t->run) &&
           (!t->budget_ns || (double)(now_ns() - t->started_ns) < fraction * (double)t->budget_ns);
}

static void add_candidate(struct benchmark *t, const struct variant *variant)
{
    struct job *job = t->job;
    struct candidate *c = &t->candidates[t->count++];
    const char *obstacle = variant_obstacle(variant, &job->plan, job->device);
    *c = (struct candidate){variant, .status = CHECK_UNSUPPORTED, .error = NAN};
    tuning_knobs(&t->profile->tuning, &job->plan, variant, c->knobs);
    if (variant == job->call.variant) {
        memcpy(c->knobs, job->call.knobs, sizeof c->knobs);
        t->chosen = c;
    }
    if (obstacle) {
        gc_append(c->reason, sizeof c->reason, "%s", obstacle);
    } else if (c == t->chosen) {
        c->status = CHECK_OK;
    } else if (run_ok(t->run)) {
        const struct check check = self_test_job(t->run, job, variant, c->knobs);
        if (run_ok(t->run))
            checks_add(&t->profile->checks, job->device, job->op, &check);
        c->status = check.status;
        gc_append(c->reason, sizeof c->reason, "%s", check.reason);
    }
}

/* It adds none if a name is wrong. */
static void add_candidates(struct benchmark *t)
{
    const struct family *family = t->job->op->family;
    const struct gc_span asked = t->job->benchmark.variants;
    AUTO_FREE char *names = asked.length ? strndup(asked.start, asked.length) : NULL;
    bool is_asked[MAX_VARIANTS] = {0};
    for (char *rest = NULL, *name = names ? strtok_r(names, ", ", &rest) : NULL; name;
         name = strtok_r(NULL, ", ", &rest)) {
        if (!family_variant(family, name)) {
            run_fail(t->run, GC_ERR_INVALID, "variants: %s has no variant '%.32s'",
                     t->job->op->method->name, name);
            return;
        }
        for (int i = 0; family->variants[i]; i++)
            is_asked[i] |= strcmp(family->variants[i]->name, name) == 0;
    }
    for (int i = 0; family->variants[i]; i++)
        if (!names || is_asked[i] || family->variants[i] == t->job->call.variant)
            add_candidate(t, family->variants[i]);
}

/* The plain variant, unless it is left out or the driver gets it wrong. */
static struct candidate *find_reference(struct benchmark *t)
{
    for (struct candidate *c = t->candidates; c < t->candidates + t->count; c++)
        if (strcmp(c->variant->name, "plain") == 0 && c->status == CHECK_OK)
            return c;
    return t->chosen;
}

/* Round by round, so that whatever else the machine does falls on all alike. */
static void time_all(struct benchmark *t)
{
    t->run->total = (uint64_t)t->job->benchmark.runs + 1;
    for (int i = 0; i < t->count; i++)
        if (t->candidates[i].status == CHECK_OK)
            candidate_warm_up(&t->comparison, &t->candidates[i]);
    for (int round = 0; round < t->job->benchmark.runs && (round == 0 || has_time(t, 0.25));
         round++) {
        t->run->done++;
        for (int i = 0; i < t->count; i++)
            candidate_time(&t->comparison, &t->candidates[(i + round) % t->count]);
    }
}

static void pack_knobs(struct gc_pack *pack, const char *key, const struct candidate *c)
{
    gc_pack_map(pack, key);
    for (int i = 0; i < MAX_KNOBS && c->variant->knobs[i].name; i++)
        gc_pack_uint(pack, c->variant->knobs[i].name, c->knobs[i]);
    gc_pack_end(pack);
}

static void pack_candidate(const struct benchmark *t, const struct candidate *c)
{
    struct gc_pack *pack = &t->job->reply;
    const double median_us = candidate_median_us(c);
    const struct roofline roofline =
        roofline_of(&t->profile->ceilings, &t->job->plan, c->runs ? c->variant : NULL, &c->remarks);
    gc_pack_map(pack, NULL);
    gc_pack_text(pack, "name", c->variant->name);
    gc_pack_text(pack, "status", check_status_names[c->status]);
    gc_pack_text(pack, "reason", c->status == CHECK_OK ? NULL : c->reason);
    pack_knobs(pack, "knobs", c);
    gc_pack_int(pack, "runs", c->runs);
    gc_pack_figure(pack, "min_us", c->runs ? c->times_us[0] : NAN);
    gc_pack_figure(pack, "median_us", median_us);
    gc_pack_figure(pack, "max_us", c->runs ? c->times_us[c->runs - 1] : NAN);
    gc_pack_figure(pack, "max_error", c->error);
    gc_pack_figure(pack, "gbps", roofline.bytes / median_us / 1e3);
    gc_pack_figure(pack, "gflops", roofline.flops / median_us / 1e3);
    roofline_pack(pack, &roofline, median_us);
    gc_pack_list(pack, "beats");
    for (const struct candidate *other = t->candidates; other < t->candidates + t->count; other++)
        if (candidate_is_faster(c, other))
            gc_pack_text(pack, NULL, other->variant->name);
    gc_pack_end(pack);
    gc_pack_end(pack);
}

static void pack_candidates(const struct benchmark *t)
{
    struct gc_pack *pack = &t->job->reply;
    const struct candidate *end = t->candidates + t->count, *best = NULL;
    gc_pack_text(pack, "method", t->job->op->method->name);
    gc_pack_list(pack, "variants");
    for (const struct candidate *c = t->candidates; c < end; c++) {
        pack_candidate(t, c);
        if (c->runs && (!best || candidate_median_us(c) < candidate_median_us(best)))
            best = c;
    }
    gc_pack_end(pack);
    int level = 0;
    gc_pack_list(pack, "fastest");
    for (const struct candidate *c = t->candidates; best && c < end; c++)
        if (c->runs && !candidate_is_faster(best, c) && ++level)
            gc_pack_text(pack, NULL, c->variant->name);
    gc_pack_end(pack);
    gc_pack_text(pack, "winner", level == 1 ? best->variant->name : NULL);
}

/* The rival values replace the current ones if they are right, and clearly faster. */
static bool try_value(struct benchmark *t, int knob, uint64_t value)
{
    t->current.runs = 0;
    t->rival = t->current;
    t->rival.knobs[knob] = value;
    candidate_warm_up(&t->comparison, &t->rival);
    const int runs = (int)max_u64(t->job->benchmark.runs, FEWEST_TUNING_RUNS);
    for (int round = 0; round < runs && t->rival.status == CHECK_OK; round++) {
        candidate_time(&t->comparison, &t->rival);
        candidate_time(&t->comparison, &t->current);
        if (round >= 2 && t->rival.times_us[0] > t->current.times_us[round])
            break;
    }
    if (!run_ok(t->run) || !candidate_is_faster(&t->rival, &t->current))
        return false;
    t->current = t->rival;
    return true;
}

/* Times the result beside what it replaces, since the machine may have changed since the first
 * timing. */
static void time_again(struct benchmark *t)
{
    t->current.runs = t->rival.runs = 0;
    for (int round = 0; round < FEWEST_TUNING_RUNS && run_ok(t->run); round++) {
        candidate_time(&t->comparison, &t->current);
        candidate_time(&t->comparison, &t->rival);
    }
}

/* One knob at a time, until none helps or the time is spent. */
static void tune(struct benchmark *t)
{
    struct job *job = t->job;
    const struct knob *knobs = t->chosen->variant->knobs;
    uint64_t tried = 0;
    int last_better = 0, knob = 0;
    t->current = *t->chosen;
    do {
        const uint64_t held = t->current.knobs[knob];
        for (int i = 0; i < MAX_KNOB_VALUES && knobs[knob].values[i] && has_time(t, 1); i++)
            if (knobs[knob].values[i] != held && ++tried &&
                try_value(t, knob, knobs[knob].values[i]))
                last_better = knob;
        knob = (knob + 1) % MAX_KNOBS;
    } while (knob != last_better);
    const bool finished = has_time(t, 1);
    t->rival = *t->chosen;
    if (memcmp(t->current.knobs, t->chosen->knobs, sizeof t->current.knobs) != 0)
        time_again(t);
    else
        t->current = *t->chosen;

    struct gc_error err;
    if (run_ok(t->run) && tried &&
        tuning_keep(&t->profile->tuning, &job->plan, t->current.variant, t->current.knobs, &err) <
            0)
        run_warn(t->run, "the result applies now, but will not outlast the daemon: %s",
                 err.message);
    gc_pack_map(&job->reply, "tuned");
    gc_pack_text(&job->reply, "variant", t->current.variant->name);
    pack_knobs(&job->reply, "knobs", &t->current);
    gc_pack_figure(&job->reply, "median_us", candidate_median_us(&t->current));
    pack_knobs(&job->reply, "knobs_before", t->chosen);
    gc_pack_figure(&job->reply, "median_us_before", candidate_median_us(&t->rival));
    gc_pack_uint(&job->reply, "candidates", tried);
    gc_pack_bool(&job->reply, "finished", finished);
    gc_pack_end(&job->reply);
}

void benchmark_run(struct job *job, struct run *run, struct profile *profile,
                   struct account *account)
{
    AUTO_FREE struct benchmark *t = calloc(1, sizeof *t);
    if (!t) {
        (void)gc_fail_memory(run->err);
        return;
    }
    t->job = job;
    t->run = run;
    t->profile = profile;
    add_candidates(t);
    if (!t->count)
        return;

    run->counts_rounds = true;
    comparison_begin(&t->comparison, job, run, find_reference(t));
    t->started_ns = now_ns();
    t->budget_ns = (uint64_t)job->benchmark.budget_ms * 1000000;
    time_all(t);
    pack_candidates(t);
    if (job->method == &gc_method_tune && t->chosen->status == CHECK_OK)
        tune(t);
    comparison_end(&t->comparison);
    account->took_us = candidate_median_us(t->chosen);
    account->remarks.passes = t->chosen->remarks.passes;
}
