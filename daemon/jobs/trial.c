#include "daemon/jobs/trial.h"

#include "daemon/jobs/contest.h"
#include "daemon/profile/roofline.h"

#include <math.h>

#define MAX_VARIANTS 12
#define FEWEST_DUEL_RUNS 7 /* with fewer, no gap could be told from noise */

struct trial {
    struct job *job;
    struct run *run;
    struct profile *profile;
    struct contest contest;
    uint64_t started_ns, budget_ns;
    int count;
    struct contender field[MAX_VARIANTS], *chosen;
    struct contender holder, challenger; /* tune's */
};

static bool has_time(const struct trial *t, double fraction)
{
    return run_ok(t->run) &&
           (!t->budget_ns || (double)(now_ns() - t->started_ns) < fraction * (double)t->budget_ns);
}

static void enter(struct trial *t, const struct variant *variant)
{
    struct job *job = t->job;
    struct contender *c = &t->field[t->count++];
    const char *obstacle = variant_obstacle(variant, &job->plan, job->device);
    const struct verdict *verdict;
    *c = (struct contender){variant, .status = VERDICT_UNSUPPORTED, .error = NAN};
    tuning_knobs(&t->profile->tuning, job->op, &job->plan, variant, c->knobs);
    if (variant == t->run->variant) {
        memcpy(c->knobs, t->run->knobs, sizeof c->knobs);
        t->chosen = c;
    }
    if (obstacle) {
        gc_append(c->reason, sizeof c->reason, "%s", obstacle);
    } else if (run_ok(t->run) && trust_verdict(&t->profile->trust, t->run->queue, job->op, variant,
                                               &verdict, &job->err) == 0) {
        c->status = verdict->status;
        gc_append(c->reason, sizeof c->reason, "%s", verdict->reason);
    }
}

/* The plain variant, unless the driver gets that one wrong. */
static struct contender *find_reference(struct trial *t)
{
    for (struct contender *c = t->field; c < t->field + t->count; c++)
        if (strcmp(c->variant->name, "plain") == 0 && c->status == VERDICT_OK)
            return c;
    return t->chosen;
}

/* Round by round, so that whatever else the machine does falls on all alike. */
static void race(struct trial *t)
{
    t->run->total = (uint64_t)t->job->trial.runs + 1;
    for (int i = 0; i < t->count; i++)
        if (t->field[i].status == VERDICT_OK)
            contest_warm_up(&t->contest, &t->field[i]);
    for (int round = 0; round < t->job->trial.runs && (round == 0 || has_time(t, 0.25)); round++) {
        t->run->done++;
        for (int i = 0; i < t->count; i++)
            contest_time(&t->contest, &t->field[(i + round) % t->count]);
    }
}

static void pack_knobs(struct gc_pack *pack, const char *key, const struct contender *c)
{
    gc_pack_map(pack, key);
    for (int i = 0; i < MAX_KNOBS && c->variant->knobs[i].name; i++)
        gc_pack_uint(pack, c->variant->knobs[i].name, c->knobs[i]);
    gc_pack_end(pack);
}

static void pack_contender(const struct trial *t, const struct contender *c)
{
    struct gc_pack *pack = &t->job->reply;
    const double median_us = contender_median_us(c);
    const struct roofline roofline = roofline_of(&t->profile->ceilings, &t->job->plan,
                                                 c->runs ? c->variant : NULL, c->remarks.passes);
    gc_pack_map(pack, NULL);
    gc_pack_text(pack, "name", c->variant->name);
    gc_pack_text(pack, "status", verdict_names[c->status]);
    gc_pack_text(pack, "reason", c->status == VERDICT_OK ? NULL : c->reason);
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
    for (const struct contender *other = t->field; other < t->field + t->count; other++)
        if (contender_beats(c, other))
            gc_pack_text(pack, NULL, other->variant->name);
    gc_pack_end(pack);
    gc_pack_end(pack);
}

static void pack_field(const struct trial *t)
{
    struct gc_pack *pack = &t->job->reply;
    const struct contender *end = t->field + t->count, *best = NULL;
    gc_pack_text(pack, "method", t->job->op->method->name);
    gc_pack_list(pack, "variants");
    for (const struct contender *c = t->field; c < end; c++) {
        pack_contender(t, c);
        if (c->runs && (!best || contender_median_us(c) < contender_median_us(best)))
            best = c;
    }
    gc_pack_end(pack);
    int level = 0;
    gc_pack_list(pack, "fastest");
    for (const struct contender *c = t->field; best && c < end; c++)
        if (c->runs && !contender_beats(best, c) && ++level)
            gc_pack_text(pack, NULL, c->variant->name);
    gc_pack_end(pack);
    gc_pack_text(pack, "winner", level == 1 ? best->variant->name : NULL);
}

/* The challenger takes the holder's place if it is right, and clearly faster. */
static bool duel(struct trial *t, int knob, uint64_t value)
{
    t->holder.runs = 0;
    t->challenger = t->holder;
    t->challenger.knobs[knob] = value;
    contest_warm_up(&t->contest, &t->challenger);
    const int runs = (int)max_u64(t->job->trial.runs, FEWEST_DUEL_RUNS);
    for (int round = 0; round < runs && t->challenger.status == VERDICT_OK; round++) {
        contest_time(&t->contest, &t->challenger);
        contest_time(&t->contest, &t->holder);
        if (round >= 2 && t->challenger.times_us[0] > t->holder.times_us[round])
            break;
    }
    if (!run_ok(t->run) || !contender_beats(&t->challenger, &t->holder))
        return false;
    t->holder = t->challenger;
    return true;
}

/* Times the result beside what it replaces, since the machine may have changed since the race. */
static void rematch(struct trial *t)
{
    t->holder.runs = t->challenger.runs = 0;
    for (int round = 0; round < FEWEST_DUEL_RUNS && run_ok(t->run); round++) {
        contest_time(&t->contest, &t->holder);
        contest_time(&t->contest, &t->challenger);
    }
}

/* One knob at a time, until none helps or the time is spent. */
static void tune(struct trial *t)
{
    struct job *job = t->job;
    const struct knob *knobs = t->chosen->variant->knobs;
    uint64_t tried = 0;
    int last_better = 0, knob = 0;
    t->holder = *t->chosen;
    do {
        const uint64_t held = t->holder.knobs[knob];
        for (int i = 0; i < MAX_KNOB_VALUES && knobs[knob].values[i] && has_time(t, 1); i++)
            if (knobs[knob].values[i] != held && ++tried && duel(t, knob, knobs[knob].values[i]))
                last_better = knob;
        knob = (knob + 1) % MAX_KNOBS;
    } while (knob != last_better);
    const bool finished = has_time(t, 1);
    t->challenger = *t->chosen;
    if (memcmp(t->holder.knobs, t->chosen->knobs, sizeof t->holder.knobs) != 0)
        rematch(t);
    else
        t->holder = *t->chosen;

    struct gc_error err;
    if (run_ok(t->run) && tried &&
        tuning_keep(&t->profile->tuning, job->op, &job->plan, t->holder.variant, t->holder.knobs,
                    &err) < 0)
        run_warn(t->run, "the result applies now, but will not outlast the daemon: %s",
                 err.message);
    gc_pack_map(&job->reply, "tuned");
    gc_pack_text(&job->reply, "variant", t->holder.variant->name);
    pack_knobs(&job->reply, "knobs", &t->holder);
    gc_pack_figure(&job->reply, "median_us", contender_median_us(&t->holder));
    pack_knobs(&job->reply, "knobs_before", t->chosen);
    gc_pack_figure(&job->reply, "median_us_before", contender_median_us(&t->challenger));
    gc_pack_uint(&job->reply, "candidates", tried);
    gc_pack_bool(&job->reply, "finished", finished);
    gc_pack_end(&job->reply);
}

void trial_run(struct job *job, struct run *run, struct profile *profile, struct account *account)
{
    AUTO_FREE struct trial *t = calloc(1, sizeof *t);
    if (!t) {
        (void)gc_fail_memory(run->err);
        return;
    }
    t->job = job;
    t->run = run;
    t->profile = profile;
    for (const struct variant *const *variant = job->op->variants; *variant; variant++)
        enter(t, *variant);
    struct timing *timing = queue_timing(run->queue);
    timing_clear(timing);
    timing->phase_ns[PHASE_BUILD] = now_ns() - account->started_ns;

    run->counts_rounds = true;
    contest_begin(&t->contest, job, run, find_reference(t));
    t->started_ns = now_ns();
    t->budget_ns = (uint64_t)job->trial.budget_ms * 1000000;
    race(t);
    pack_field(t);
    if (job->method == &gc_method_tune && t->chosen->status == VERDICT_OK)
        tune(t);
    contest_end(&t->contest);
    account->took_us = contender_median_us(t->chosen);
    account->remarks.passes = t->chosen->remarks.passes;
}
