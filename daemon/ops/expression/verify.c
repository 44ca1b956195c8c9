#include "daemon/ops/expression/verify.h"

#include "daemon/ops/expression/reckon.h"
#include "daemon/tuning/test_case.h"

#include <inttypes.h>
#include <math.h>

#define SAMPLES 48
#define TRIALS 5
#define BUDGET 3000000 /* of nodes reckoned, for each target */
#define PAGE_BYTES 4096
#define PAGES 256
#define FIELD_RUNS 32
#define FIELD_RUN 16384 /* cells */
#define FIELD_SAMPLE ((uint64_t)MOST_FUSED_FIELDS * FIELD_RUNS * FIELD_RUN)

struct verifier {
    struct reckoner reckoner;
    struct run *run;
    const struct launched *l;
    struct page {
        const struct buffer *buffer;
        uint64_t number;
        char bytes[PAGE_BYTES];
    } pages[PAGES];
};

static long double read_element(struct verifier *v, const struct buffer *buffer,
                                const struct gc_layout *layout, uint64_t cell)
{
    const uint64_t offset = test_stored_index(layout, cell) * gc_dtype_size(layout->dtype),
                   number = offset / PAGE_BYTES;
    struct page *page = &v->pages[((uintptr_t)buffer + number) * 0x9e3779b97f4a7c15 >> 56];
    if (page->buffer != buffer || page->number != number)
        run_read(v->run, page->bytes, buffer, number * PAGE_BYTES,
                 min_u64(PAGE_BYTES, gc_layout_bytes(layout) - number * PAGE_BYTES));
    page->buffer = buffer, page->number = number;
    return gc_dtype_read(layout->dtype, page->bytes + offset % PAGE_BYTES, 0);
}

static long double fetch(void *context, const struct node *node, uint64_t cell)
{
    struct verifier *v = context;
    const struct gc_layout layout = source_layout(node, v->l->inputs);
    for (int i = 0; i < v->l->code->source_count; i++)
        if (v->l->code->sources[i] == node)
            return read_element(v, v->l->sources[i], &layout, cell);
    v->reckoner.is_doubtful = true; /* the code had no need of it */
    return 0;
}

/* Of the first tile, which has some of each part that is done at once. */
static long double reckon_total(struct verifier *v, const struct target *target, long double *size)
{
    const enum gc_reduce_op op = target->node->reduction.op;
    const uint64_t each = shape_count(&v->l->pass->domain),
                   all = shape_count(&target->cells->shape);
    long double total = op == GC_SUM ? 0 : op == GC_MIN ? INFINITY : -INFINITY;
    const uint64_t *grid = v->l->tiled.grid, *tile = v->l->tiled.tile;
    const uint64_t planes = min_u64(tile[0], grid[0]), rows = min_u64(tile[1], grid[1]),
                   row = min_u64(tile[2], grid[2]);
    for (uint64_t first = 0; first < all; first += each)
        for (uint64_t n = 0; n < planes * rows * row && v->reckoner.budget > 0; n++) {
            const uint64_t cell = (n / row / rows * grid[1] + n / row % rows) * grid[2] + n % row;
            const long double x = reckon(&v->reckoner, target->cells, first + cell);
            total = op == GC_SUM                                         ? total + x
                    : isnan(x) || (op == GC_MIN ? x < total : x > total) ? x
                                                                         : total;
            *size += op == GC_SUM ? fabsl(x) : 0;
        }
    return total;
}

/* `cell` is UINT64_MAX for a total. A cell whose trials disagree wildly says nothing. */
static bool agrees(struct verifier *v, const struct target *target, uint64_t cell, long double got,
                   long double *want)
{
    struct reckoner *r = &v->reckoner;
    long double spread = 0, size = 0;
    r->is_doubtful = false;
    for (r->trial = 0; r->trial < TRIALS; r->trial++) {
        const long double x =
            cell == UINT64_MAX ? reckon_total(v, target, &size) : reckon(r, target->cells, cell);
        *want = r->trial ? *want : x;
        if (x == got || (isnan(x) && isnan(got)))
            return true;
        spread = fmaxl(spread, x == *want || (isnan(x) && isnan(*want)) ? 0
                               : isfinite(x - *want)                    ? fabsl(x - *want)
                                                                        : INFINITY);
    }
    return r->is_doubtful || r->budget <= 0 || isinf(spread) || size > 0x1p1020L ||
           fabsl(got - *want) <= 8 * spread + 1e-11L * size;
}

/* One cell alone may be an accident of rounding, such as a sum that is exactly 0 on one side. */
static void verify_target(struct verifier *v, int t)
{
    const struct target *target = &v->l->pass->targets[t];
    const bool is_total = target->result < 0 && target->node->kind == NODE_REDUCTION;
    const struct gc_layout layout =
        is_total ? (struct gc_layout){target->node->dtype} : node_layout(target->node);
    const uint64_t count = is_total ? 1 : shape_count(&target->node->shape);
    uint64_t wrong = 0;
    v->reckoner.budget = BUDGET;
    FOR_SAMPLE (cell, count, SAMPLES) {
        long double want = 0;
        const long double got = read_element(v, v->l->targets[t], &layout, cell);
        if (!agrees(v, target, is_total ? UINT64_MAX : cell, got, &want) &&
            ++wrong >= min_u64(count, 2))
            run_fail(v->run, GC_ERR_DEVICE,
                     "a generated program gave %.9Lg for cell %" PRIu64 ", not %.9Lg", got, cell,
                     want);
    }
}

/* Each of some cells that is well inside a bin must have left a count there. */
static void verify_counts(struct verifier *v, int t)
{
    const struct node *node = v->l->pass->targets[t].node;
    const struct gc_layout layout = node_layout(node);
    struct reckoner *r = &v->reckoner;
    const uint64_t count = shape_count(&node->operands[0]->shape);
    r->budget = BUDGET;
    FOR_SAMPLE (cell, count, SAMPLES) {
        long double least = INFINITY, most = -INFINITY;
        r->is_doubtful = false;
        for (r->trial = 0; r->trial < TRIALS; r->trial++) {
            const long double x = reckon(r, node->operands[0], cell),
                              low = reckon(r, node->operands[1], 0);
            const long double width =
                (reckon(r, node->operands[2], 0) - low) / (long double)layout.shape[0];
            const long double slack =
                (fabsl(x) + fabsl(low)) * reckon_slack(node->operands[0]->dtype);
            r->is_doubtful |= !(width > 0 && width < 0x1p999L && isfinite(x));
            least = fminl(least, floorl((x - slack - low) / width));
            most = fmaxl(most, floorl((x + slack - low) / width));
        }
        if (r->is_doubtful || r->budget <= 0 || least != most || least < 0 ||
            least >= (long double)layout.shape[0])
            continue;
        const long double got = read_element(v, v->l->targets[t], &layout, (uint64_t)least);
        if (got < 1 || got > (long double)count)
            run_fail(v->run, GC_ERR_DEVICE, "a generated program counted %.0Lf in bin %.0Lf", got,
                     least);
    }
}

void verify_pass(struct run *run, const struct launched *l)
{
    const int mark = run->scratch_count;
    struct verifier *v = run_host(run, sizeof *v);
    if (!v)
        return;
    v->reckoner.graph = l->graph, v->reckoner.fetch = fetch, v->reckoner.context = v;
    v->run = run, v->l = l;
    for (int t = 0; t < l->pass->target_count && run_ok(run); t++) {
        const struct target *target = &l->pass->targets[t];
        (target->result < 0 && target->node->kind == NODE_HISTOGRAM ? verify_counts
                                                                    : verify_target)(v, t);
    }
    run_release(run, mark);
}

const float *sample_fields(struct run *run, const struct launched *l)
{
    float *sample = run_host(run, FIELD_SAMPLE * sizeof *sample);
    uint64_t used = 0;
    for (int f = 0; f < l->code->fields.count && sample; f++) {
        const int t = l->code->fields.list[f].target;
        const struct gc_layout layout = node_layout(l->pass->targets[t].node);
        const uint64_t count = gc_layout_count(&layout), length = min_u64(count, FIELD_RUN);
        for (uint64_t n = 0; n < FIELD_RUNS; n++, used += length)
            run_read(run, sample + used, l->targets[t],
                     (count - length) * n / (FIELD_RUNS - 1) * sizeof(float),
                     length * sizeof(float));
    }
    return sample;
}

bool verify_fields(struct run *run, const struct launched *l, const float *sample)
{
    const float *want = sample_fields(run, l);
    bool has_values = false;
    for (uint64_t i = 0; i < FIELD_SAMPLE && run_ok(run); i++) {
        has_values |= want[i] != 0;
        if (sample[i] != want[i] && !(isnan(sample[i]) && isnan(want[i])))
            run_fail(run, GC_ERR_DEVICE,
                     "a generated program gave %.9g in one pass, and %.9g a step at a time",
                     sample[i], want[i]);
    }
    return has_values;
}
