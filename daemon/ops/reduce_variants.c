/* The variants of reduce. They differ in how the first pass is laid out and how teams merge. */
#include "daemon/ops/reduce_variants.h"
#include "daemon/ops/reduce_pass.h"
#include "kernels.h"

#define PLAIN_GROUP 64
#define TEAM_GROUP 256
#define TEAM_LOCAL_BYTES (UINT64_C(88) * TEAM_GROUP) /* the largest summary, for each work-item */
#define SHORT_ROW 6
#define CPU_LANES 16
#define CPU_TILE_VECTORS 64
#define CPU_ITEM_SLABS 256

/* Cuts the axis into enough parts to make `wanted_teams` teams, with no tally past its limit and
 * none with fewer than `least` values. `granule` rows give each tally `per_granule` values. */
static void cut_parts(struct pass *pass, uint64_t granule, uint64_t per_granule, uint64_t least,
                      uint64_t wanted_teams)
{
    const uint64_t parts = ceil_div(wanted_teams, pass->outer * pass->tiles.value);
    const uint64_t granules = ceil_div(ceil_div(pass->length, granule), parts);
    const uint64_t most = TALLY_LIMIT / per_granule;
    pass->part_rows = granule * min_u64(max_u64(granules, ceil_div(least, per_granule)), most);
    pass->parts = divisor_of(ceil_div(pass->length, pass->part_rows));
}

static void define_loads(struct reduction *r, uint64_t vector, uint64_t depth)
{
    program_define(&r->program, "VECTOR", vector);
    program_define(&r->program, "ALONG", vector > 1 && r->pass.inner == 1);
    program_define(&r->program, "DEPTH", depth);
    program_define(&r->program, "TRADES",
                   r->merge == MERGE_WARP && r->pass.inner > 1 && vector > 1 &&
                       r->pass.down >= vector && r->pass.across * vector <= 32);
}

static void finish_teams(struct run *run, struct reduction *r, uint64_t vector, uint64_t depth)
{
    define_loads(r, vector, depth);
    reduction_finish(run, r, "reduce_teams", r->group_size,
                     r->group_size / ((uint64_t)r->pass.across * r->pass.down));
}

/* The textbook layout: a whole group, or with no merge one work-item, to each part of a slice. */
static void textbook_pass(struct run *run, struct reduction *r)
{
    r->merge = *(const enum merge *)run->variant->detail;
    if (r->merge == MERGE_SUB_GROUP && run->device->ptx_level)
        r->merge = MERGE_WARP;
    r->group_size = r->merge == MERGE_NONE ? PLAIN_GROUP : TEAM_GROUP;
    r->pass.across = 1;
    r->pass.down = r->merge == MERGE_NONE ? 1 : TEAM_GROUP;
    r->pass.tiles = divisor_of(r->pass.inner);
    cut_parts(&r->pass, r->pass.down, 1, r->merge == MERGE_NONE ? TALLY_LIMIT : 4,
              8 * run->device->compute_units);
    finish_teams(run, r, 1, 2);
}

static void run_textbook(struct run *run)
{
    reduction_run(run, &kernel_reduce_teams, textbook_pass);
}

enum { WIDE_GROUPS, WIDE_DEPTH, WIDE_LEAST };

static void wide_pass(struct run *run, struct reduction *r)
{
    struct pass *pass = &r->pass;
    const bool along = pass->inner == 1;
    /* Across columns every lane needs a tally of its own, and more than four spill. */
    const uint64_t widest = min_u64(16 / r->element_bytes, along ? 16 : 4);
    const uint64_t vector = along && pass->outer == 1
                                ? widest
                                : pow2_dividing(along ? pass->length : pass->inner, widest);
    const uint64_t columns = along ? 1 : pass->inner / vector;
    const uint64_t rows_a_load = along ? vector : 1, loads = pass->length / rows_a_load;
    const uint64_t depth = run->knobs[WIDE_DEPTH] * (vector * r->element_bytes < 16 ? 2 : 1);

    /* A short axis gets fewer work-items, so that merging does not outweigh reading. */
    const uint64_t across = columns <= 64 ? columns : 32;
    const uint64_t down = min_u64(
        TEAM_GROUP / across, floor_pow2(loads / ceil_div(run->knobs[WIDE_LEAST], rows_a_load)));
    pass->down = (uint32_t)down;
    pass->across = down == 1 ? 1 : (uint32_t)across;
    pass->tiles = divisor_of(ceil_div(columns, pass->across));
    const bool fits_warps = run->device->ptx_level && across <= 32 && across == floor_pow2(across);
    r->merge = down == 1 ? MERGE_NONE : fits_warps ? MERGE_WARP : MERGE_TREE;
    r->group_size = TEAM_GROUP;

    const uint64_t group_teams = TEAM_GROUP / (pass->across * down);
    cut_parts(pass, down * rows_a_load, rows_a_load, 64,
              group_teams * run->knobs[WIDE_GROUPS] * run->device->compute_units);
    if (!along || pass->outer == 1 || pass->length > SHORT_ROW || r->maps_output) {
        finish_teams(run, r, vector, depth);
        return;
    }
    define_loads(r, vector, run->knobs[WIDE_DEPTH]);
    program_define(&r->program, "LENGTH", pass->length);
    reduction_finish(run, r, "reduce_short_rows", TEAM_GROUP, TEAM_GROUP * run->knobs[WIDE_DEPTH]);
}

static void run_wide(struct run *run)
{
    reduction_run(run, &kernel_reduce_teams, wide_pass);
}

/* How many rows make one long row that is a whole number of vectors. Their lanes must be merged,
 * which a short axis does not repay if a row fills a vector by itself. */
static uint64_t rows_folded(uint64_t length, uint64_t inner)
{
    return inner > CPU_TILE_VECTORS || (inner >= CPU_LANES && length < TALLY_LIMIT)
               ? 1
               : CPU_LANES / pow2_dividing(inner, CPU_LANES);
}

static bool has_small_slabs(uint64_t outer, uint64_t length, uint64_t inner)
{
    return outer >= CPU_LANES && inner < CPU_LANES && length * inner <= TALLY_LIMIT;
}

static void lanes_pass(struct run *run, struct reduction *r)
{
    struct pass *pass = &r->pass;
    r->merge = MERGE_NONE;
    r->group_size = PLAIN_GROUP;
    if (has_small_slabs(pass->outer, pass->length, pass->inner)) {
        pass->parts = pass->tiles = divisor_of(1);
        r->program.source = &kernel_reduce_slabs;
        program_define(&r->program, "BLOCK", CPU_ITEM_SLABS);
        program_define(&r->program, "MOST_CELLS", TALLY_LIMIT);
        reduction_finish(run, r, "reduce_slabs", 1, CPU_ITEM_SLABS);
        return;
    }
    pass->down = (uint32_t)rows_folded(pass->length, pass->inner);
    pass->tiles =
        divisor_of(ceil_div(pass->inner * pass->down, (uint64_t)CPU_TILE_VECTORS * CPU_LANES));
    cut_parts(pass, pass->down, 1, 256, run->knobs[0] * run->device->compute_units);
    program_define(&r->program, "TILE_VECTORS", CPU_TILE_VECTORS);
    reduction_finish(run, r, "reduce_lanes", 1, 1);
}

static void run_lanes(struct run *run)
{
    reduction_run(run, &kernel_reduce_lanes, lanes_pass);
}

/* With only a few values to each lane, merging the lanes costs more than the lanes save. */
static bool lanes_suit(const struct plan *plan, const struct device *device)
{
    const struct reduce_view view = reduce_view_of(&plan->args->reduce);
    const uint64_t folded = rows_folded(view.length, view.inner);
    return has_small_slabs(view.outer, view.length, view.inner) || folded == 1 ||
           view.length >= 4 * folded;
}

static const char *shuffle_lacks(const struct plan *plan, const struct device *device)
{
    return device->ptx_level || device->has_sub_groups ? NULL : "the device has no sub-groups";
}

static void check_collectives(struct run *run)
{
    static const float values[] = {1.5F, 1.5F, 1.5F, 1, 1.5F, 4.6F};
    const struct program program = {&kernel_reduce_collectives, .newest_language = true};
    float got[2];
    struct buffer *in = run_scratch(run, sizeof values), *out = run_scratch(run, sizeof got);
    run_write(run, in, 0, values, sizeof values);
    RUN_LAUNCH(run, &program, "check_collectives", 1, 3, {ARG_BUFFER(in), ARG_BUFFER(out)});
    run_read(run, got, out, 0, sizeof got);
    if (got[0] != 4.5F || got[1] != values[5])
        run_fail(run, GC_ERR_DEVICE,
                 "work_group_reduce_add of 1.5, 1.5, 1.5 gave %g, and work_group_reduce_max of 1, "
                 "1.5, 4.6 gave %g",
                 got[0], got[1]);
}

#define TEXTBOOK(how)                                                                              \
    .run = run_textbook, .detail = &(const enum merge){how}, .group_size = TEAM_GROUP,             \
    .local_bytes = TEAM_LOCAL_BYTES

const struct variant *const reduce_variants[] = {
    &(const struct variant){
        .name = "wide",
        .help = "for GPUs: 16-byte loads, several in flight, and teams shaped to the array",
        .run = run_wide,
        .knobs = {[WIDE_GROUPS] = {"groups", {4, 2, 3, 5, 6, 8, 16, 32}},
                  [WIDE_DEPTH] = {"depth", {4, 2, 8}},
                  [WIDE_LEAST] = {"least", {16, 8, 32}}},
        .automatic = AUTO_ON_GPU,
        .group_size = TEAM_GROUP,
        .local_bytes = TEAM_LOCAL_BYTES,
    },
    &(const struct variant){
        .name = "lanes",
        .help = "for CPUs: one run of memory to each core, in vectors of 16",
        .run = run_lanes,
        .knobs = {{"parts", {8, 2, 32, 128}}},
        .automatic = AUTO_ON_CPU,
        .suits = lanes_suit,
        .lacks = needs_cpu,
    },
    &(const struct variant){
        .name = "plain",
        .help = "one work-item for each run of up to 1024 values",
        .run = run_textbook,
        .detail = &(const enum merge){MERGE_NONE},
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
    },
    &(const struct variant){
        .name = "interleaved",
        .help = "a tree in local memory whose stride doubles",
        TEXTBOOK(MERGE_INTERLEAVED),
    },
    &(const struct variant){
        .name = "tree",
        .help = "a tree in local memory whose stride halves",
        TEXTBOOK(MERGE_TREE),
    },
    &(const struct variant){
        .name = "shuffle",
        .help = "exchanges within warps or sub-groups",
        TEXTBOOK(MERGE_SUB_GROUP),
        .lacks = shuffle_lacks,
        .feature = "sub-group functions",
    },
    &(const struct variant){
        .name = "builtin",
        .help = "the driver's work_group_reduce functions",
        TEXTBOOK(MERGE_WORK_GROUP),
        .feature = "work_group_reduce functions",
        .extra_check = check_collectives,
    },
    NULL,
};
