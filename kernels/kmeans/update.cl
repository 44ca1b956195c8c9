/* Each centroid moves to the weighted mean of its points (A). To give the same bits every time, the
 * points are first sorted by label, stably; a cluster is then summed in pieces of PIECE points, in
 * float64, so that one large cluster is as parallel as many small ones. Under cosine the points are
 * taken as unit vectors, by their `scales`. With `live`, other clusters stay as they are. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options ACROSS DEPTH GROUP MEAN_GROUP PIECE RUN_TOTALS VECTOR WEIGHTED

#if !FP64
typedef float64 vector;
#define load_vector load_a_64
#elif GPU
typedef WIDE(double, VECTOR) vector;
DEFINE_LOAD(load_vector, A, double, VECTOR, FETCH_ALIGNED)
#else
typedef WIDE(double, VECTOR) vector;
DEFINE_LOAD(load_vector, A, double, VECTOR, FETCH_UNALIGNED)
#endif

struct two {
    float64 x, y;
} __attribute__((aligned(16)));

INLINE struct two add_two(struct two a, float64 x, float64 y)
{
    return (struct two){f64_add(a.x, x), f64_add(a.y, y)};
}

INLINE float64 add_square(float64 total, float64 x)
{
    return f64_add(total, f64_mul(x, x));
}

/* A group takes one run of rows. ranks[i] = how many earlier rows of the run have i's label, and
 * histograms[run][label] = how many have it. Its tasks are to clear k histograms and then to rank
 * its rows, and a launch does those from `from` up to `to`. */
kernel GROUP_OF(GROUP) void rank_labels(global const long *restrict labels, ulong n, ulong k,
                                        ulong run_rows, volatile global uint *histograms,
                                        global uint *restrict ranks, ulong from, ulong to)
{
    local uint seen[GROUP] __attribute__((aligned(16)));
    const uint id = get_local_id(0);
    const ulong first = get_group_id(0) * run_rows + sub_sat(from, k);
    const ulong end = min(get_group_id(0) * run_rows + sub_sat(to, k), n);
    histograms += get_group_id(0) * k;
    for (ulong label = from + id; label < min(to, k); label += GROUP)
        histograms[label] = 0;
    for (ulong start = first; start < end; start += GROUP) {
        const bool present = start + id < end;
        const uint label = seen[id] = present ? labels[start + id] : UINT_MAX;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const uint before = present ? histograms[label] : 0;
        uint4 earlier = 0; /* counted down, as a true lane is -1 */
#pragma unroll 4
        for (uint four = 0; four < id / 4; four++)
            earlier += as_uint4(((local uint4 *)seen)[four] == label);
        for (uint other = id / 4 * 4; other < id; other++)
            earlier.x -= seen[other] == label;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (present) {
            ranks[start + id] = before - (earlier.x + earlier.y + earlier.z + earlier.w);
            atomic_inc(histograms + label);
        }
    }
}

/* offsets[run][label] = the label's rows in earlier runs. One work-item per label. */
kernel void count_labels(global const uint *restrict histograms, ulong k, ulong runs,
                         global uint *restrict offsets, global long *restrict counts, ulong first,
                         ulong end)
{
    const ulong label = first + get_global_id(0);
    if (label >= end)
        return;
    uint total = 0;
#pragma unroll 16
    for (ulong run = 0; run < runs; run++) {
        offsets[run * k + label] = total;
        total += histograms[run * k + label];
    }
    counts[label] = total;
}

/* starts[label] = the rows and the pieces of all earlier labels, for labels up to k. One group,
 * which goes on from starts[from] as far as starts[to]. */
kernel GROUP_OF(GROUP) void place_labels(global const long *restrict counts, ulong from, ulong to,
                                         global uint2 *restrict starts)
{
    local uint2 shares[GROUP];
    const uint id = get_local_id(0);
    const ulong each = (to - from + GROUP - 1) / GROUP;
    const ulong first = from + id * each, end = min(first + each, to);
#define SIZE(label) (uint2)(counts[label], (counts[label] + PIECE - 1) / PIECE)
    uint2 total = 0;
    for (ulong label = first; label < end; label++)
        total += SIZE(label);
    shares[id] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = from ? starts[from] : 0;
    if (first == 0)
        starts[0] = 0;
    for (uint other = 0; other < id; other++)
        total += shares[other];
    for (ulong label = first; label < end; label++) {
        total += SIZE(label);
        starts[label + 1] = total;
    }
}

kernel void sort_rows(global const long *restrict labels, ulong first, ulong end, ulong k,
                      ulong run_rows, global const uint *restrict offsets,
                      global const uint *restrict ranks, global const uint2 *restrict starts,
                      global uint *restrict order)
{
    const ulong i = first + get_global_id(0);
    if (i < end)
        order[starts[labels[i]].x + offsets[(uint)i / (uint)run_rows * k + labels[i]] + ranks[i]] =
            i;
}

/* sums[piece] = the weighted sum of its rows, then their weight. A work-item takes ACROSS vectors
 * of columns of one piece; there may be more work-items than pieces. */
kernel void sum_pieces(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                       global const float64 *restrict weights,
                       global const float64 *restrict scales, global const uchar *restrict live,
                       global const uint *restrict order, global const uint2 *restrict starts,
                       ulong k, ulong first, ulong end, global float64 *restrict sums)
{
    const uint vectors = columns / VECTOR, items = (vectors + ACROSS - 1) / ACROSS;
    const ulong item = first + get_global_id(0), piece = item / items;
    const uint v0 = item % items * ACROSS;
    if (item >= end || piece >= starts[k].y)
        return;
    uint label = 0;
    for (uint past = k; past - label > 1;) {
        const uint middle = label + (past - label) / 2;
        *(starts[middle].y <= piece ? &label : &past) = middle;
    }
    if (live && !live[label])
        return;
    const uint from = starts[label].x + (piece - starts[label].y) * PIECE;
    const uint count = min((uint)PIECE, starts[label + 1].x - from);

    vector totals[ACROSS] = {0};
    float64 weight = F64(0);
#pragma unroll DEPTH
    for (uint n = 0; n < count; n++) {
        const ulong i = order[from + n];
        const float64 w = WEIGHTED ? weights[i] : F64(1);
        weight = f64_add(weight, w);
        UNROLLED (v, ACROSS) {
            const ulong column = min(v0 + v, vectors - 1) * VECTOR;
            const vector x = SCALED_64(
                load_vector(a + i * rows.row_stride + column * rows.column_stride), scales[i]);
            totals[v] = f64_add(totals[v], WEIGHTED ? f64_mul(w, x) : x);
        }
    }
    sums += piece * (columns + 1);
    UNROLLED (v, ACROSS)
        if (v0 + v < vectors)
            WIDE(vstore, VECTOR)(totals[v], v0 + v, sums);
    if (v0 == 0)
        sums[columns] = weight;
}

#ifdef RUN_TOTALS
DEFINE_LOAD(load_eight, A, double, 8, FETCH_UNALIGNED)
DEFINE_LOAD(load_double, A, double, 1, FETCH_UNALIGNED)

/* The same sums with no sort, for a CPU and row-major points in few clusters. A work-item reads one
 * run of k * PIECE rows straight through, and each cluster's rows in it are a piece. */
kernel GROUP_OF(1) void sum_runs(global const STORED(A) *restrict a, struct rows rows,
                                 ulong columns, global const double *restrict weights,
                                 global const double *restrict scales,
                                 global const long *restrict labels, global uint2 *restrict starts,
                                 ulong k, ulong first, global double *restrict sums)
{
    const ulong run = first + get_group_id(0), runs = (rows.count + k * PIECE - 1) / (k * PIECE);
    const ulong vectors = (columns + 7) / 8, end = min((run + 1) * k * PIECE, rows.count);
    double8 totals[RUN_TOTALS];
    double weight[RUN_TOTALS];
    for (ulong n = 0; n < k * vectors; n++)
        totals[n] = weight[n] = 0;
    for (ulong i = run * k * PIECE; i < end; i++) {
        global const STORED(A) *row = a + i * columns;
        const double w = WEIGHTED ? weights[i] : 1;
        double8 *to = totals + labels[i] * vectors;
        weight[labels[i]] += w;
        /* The last vector may reach into the next rows; those lanes are never used. */
        if (vectors * 8 <= (rows.count - i) * columns)
            for (ulong v = 0; v < vectors; v++) {
                LOOK_AHEAD(row + v * 8);
                to[v] += w * SCALED(load_eight(row + v * 8), scales[i]);
            }
        else
            for (ulong column = 0; column < columns; column++)
                LANE(double, *to, column) += w * SCALED(load_double(row + column), scales[i]);
    }
    for (ulong label = 0; label < k; label++) {
        global double *piece = sums + (label * runs + run) * (columns + 1);
        for (ulong column = 0; column < columns; column++)
            piece[column] = LANE(double, totals[label * vectors], column);
        piece[columns] = weight[label];
    }
    for (ulong label = 0; run == 0 && label <= k; label++)
        starts[label] = (uint2)(0, label * runs);
}
#endif

/* A group takes `span` columns of one cluster. changes[group] = how far they moved, squared, and
 * the cluster's weight; with none it stays where it is. When the points come in several lots,
 * `carried` takes the totals and weights from each to the next. */
kernel GROUP_OF(MEAN_GROUP) void move_centroids(
    global const float64 *restrict sums, global const uint2 *restrict starts, uint k, ulong columns,
    uint span, global const REAL *restrict old, global REAL *restrict moved,
    global struct two *restrict changes, global struct two *restrict carried,
    global const uchar *restrict live, uint is_first, uint first_group)
{
    local struct two parts[MEAN_GROUP];
    local float64 shares[MEAN_GROUP];
    const uint id = get_local_id(0), group = first_group + get_group_id(0), label = group % k;
    const uint left = group / k * span, right = min(left + span, (uint)columns);
    const bool stays = live && !live[label];
    const uint from = starts[label].y, to = stays ? from : starts[label + 1].y,
               width = min(span, (uint)MEAN_GROUP);
    /* Work-items that the columns leave over share the pieces, if there are many. */
    const uint depth = clamp((to - from) / 4, 1U, MEAN_GROUP / width);
    float64 share = F64(0), weight = F64(0);
    for (uint first = left; first < right; first += width) {
        const ulong column = first + id % width, cell = label * columns + column;
        const bool is_used = column < right && id / width < depth;
        struct two own = {0};
#pragma unroll 8
        for (ulong piece = is_used ? from + id / width : to; piece < to; piece += depth)
            own = add_two(own, sums[piece * (columns + 1) + column],
                          sums[piece * (columns + 1) + columns]);
        parts[id] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_used && id < width) {
            struct two total = is_first || stays ? (struct two){0} : carried[cell];
            for (uint part = 0; part < depth; part++)
                total = add_two(total, parts[part * width + id].x, parts[part * width + id].y);
            if (carried)
                carried[cell] = total;
            weight = total.y;
            const REAL mean = moved[cell] =
                f64_less(F64(0), weight) ? F64_AS(COMPUTE, f64_div(total.x, weight)) : old[cell];
            share = add_square(share, f64_sub(F64(mean), F64(old[cell])));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    shares[id] = share;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > 0)
        return;
    for (uint other = 1; other < width; other++)
        share = f64_add(share, shares[other]);
    changes[group] = (struct two){share, stays ? changes[group].y : weight};
}

/* Under cosine, makes each centroid that has moved a unit vector, and mends its `changes`. With
 * none of those, all have moved. One that has no direction stays where it was. */
kernel void normalise_centroids(global const REAL *old, global REAL *moved, uint k, ulong columns,
                                uint spans, global struct two *restrict changes, ulong first,
                                ulong end)
{
    const ulong label = first + get_global_id(0);
    if (label >= end)
        return;
    old += label * columns, moved += label * columns;
    REAL largest = 0;
    float64 squares = F64(0), share = F64(0);
    for (uint span = 0; changes && span < spans; span++)
        share = f64_add(share, changes[span * k + label].x), changes[span * k + label].x = F64(0);
    if (changes && f64_equal(share, F64(0)))
        return;
    for (ulong c = 0; c < columns; c++)
        largest = fmax(largest, fabs(moved[c]));
    for (ulong c = 0; c < columns; c++)
        squares = add_square(squares, f64_div(F64(moved[c]), F64(largest)));
    const float64 length = f64_sqrt(squares);
    share = F64(0);
    for (ulong c = 0; c < columns; c++) {
        const REAL was = old[c],
                   unit =
                       largest == 0
                           ? was
                           : F64_AS(COMPUTE, f64_div(f64_div(F64(moved[c]), F64(largest)), length));
        moved[c] = unit;
        share = add_square(share, f64_sub(F64(unit), F64(was)));
    }
    if (changes)
        changes[label].x = share;
}

#define LEAST_WEIGHT                                                                               \
    f64_ldexp(F64(1), -870) /* under which a cluster's weighted points would underflow */

/* A group adds up the changes of one problem, which has k of all the clusters. If there is a
 * flag `needs_host`, it sets that for a live problem with an empty cluster or a sum out of range.
 */
kernel GROUP_OF(MEAN_GROUP) void total_changes(global const struct two *restrict changes, uint k,
                                               uint all, uint spans, uint first_problem,
                                               global struct movement *restrict movements,
                                               global const uchar *restrict live,
                                               global uint *needs_host)
{
    local struct two shares[MEAN_GROUP];
    const uint id = get_local_id(0), problem = first_problem + get_group_id(0);
    struct two own = {0}; /* the movement, and the empty clusters */
    for (uint span = 0; span < spans; span++)
#pragma unroll 8
        for (uint label = id; label < k; label += MEAN_GROUP) {
            const struct two change = changes[(ulong)span * all + problem * k + label];
            const bool is_empty = f64_equal(change.y, F64(0));
            own = add_two(own,
                          !is_empty && f64_less(change.y, LEAST_WEIGHT) ? F64(INFINITY) : change.x,
                          F64(span == 0 && is_empty ? 1.0f : 0.0f));
        }
    shares[id] = own;
    for (uint half_way = MEAN_GROUP / 2; half_way > 0; half_way /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < half_way)
            shares[id] = own = add_two(own, shares[id + half_way].x, shares[id + half_way].y);
    }
    if (id == 0)
        movements[problem] = (struct movement){f64_bits(own.x), f64_to_long(own.y)};
    if (id == 0 && needs_host && live[problem * k] &&
        (f64_less(F64(0), own.y) || !f64_is_finite(own.x)))
        atomic_or(needs_host, 1);
}

/* A group counts one problem's iteration, and ends it if it has converged. If any problem needs the
 * host, all take the iteration back and stop. */
kernel GROUP_OF(MEAN_GROUP) void decide_convergence(
    global const struct movement *restrict movements, global const uint *restrict needs_host,
    uint k, uint columns, uint first_problem, global const REAL *restrict old,
    global REAL *restrict moved, global uchar *live, global struct standing *restrict standings)
{
    const uint id = get_local_id(0), problem = first_problem + get_group_id(0);
    const bool is_live = live[problem * k], is_taken_back = is_live && *needs_host;
    const bool has_converged = f64_at_most(f64_of_bits(movements[problem].moved_bits),
                                           f64_of_bits(standings[problem].tolerance_bits));
    barrier(CLK_GLOBAL_MEM_FENCE);
    const ulong first = (ulong)problem * k * columns;
    for (uint cell = id; is_taken_back && cell < k * columns; cell += MEAN_GROUP)
        moved[first + cell] = old[first + cell];
    for (uint label = id; (is_taken_back || has_converged) && label < k; label += MEAN_GROUP)
        live[problem * k + label] = false;
    if (id == 0 && is_live && !is_taken_back) {
        standings[problem].iterations++;
        standings[problem].has_converged = has_converged;
    }
}

/* The rows of a block, if each problem has n of them, in `blocks` blocks. */
#define BLOCK_PARAMETERS ulong n, ulong blocks, ulong block_rows
#define FOR_ROWS_OF(i, block)                                                                      \
    _Pragma("unroll 8") for (ulong i = (block) / blocks * n + (block) % blocks * block_rows,       \
                             stop = min(i + block_rows, ((block) / blocks + 1) * n);               \
                             i < stop; i++)

/* moments[block][column] = the sum and the sum of squares of a block of rows, less its problem's
 * `origins`, or under cosine as they are. Rows of no weight are left out. */
kernel void sum_moments(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                        global const float64 *restrict weights,
                        global const float64 *restrict scales, global const REAL *restrict origins,
                        BLOCK_PARAMETERS, ulong first, ulong end,
                        global struct two *restrict moments)
{
    const ulong cell = first + get_global_id(0), block = cell / columns;
    if (cell >= end)
        return;
    a += cell % columns * rows.column_stride;
    const float64 origin =
        F64(METRIC == COSINE ? 0 : origins[block / blocks * columns + cell % columns]);
    struct two totals = {0};
    FOR_ROWS_OF(i, block)
    {
        const float64 x = f64_sub(SCALED_64(load_a_64(a + i * rows.row_stride), scales[i]), origin);
        if (!WEIGHTED || f64_less(F64(0), weights[i]))
            totals = add_two(totals, x, f64_mul(x, x));
    }
    moments[cell] = totals;
}

/* sums[block] = the weighted sum of a block of values. One of no weight may have overflowed. */
kernel void sum_blocks(global const float64 *restrict values,
                       global const float64 *restrict weights, BLOCK_PARAMETERS, ulong first,
                       ulong end, global float64 *restrict sums)
{
    const ulong block = first + get_global_id(0);
    if (block >= end)
        return;
    float64 total = F64(0);
    FOR_ROWS_OF(i, block)
    {
        if (!WEIGHTED || f64_less(F64(0), weights[i]))
            total = f64_add(total, WEIGHTED ? f64_mul(weights[i], values[i]) : values[i]);
    }
    sums[block] = total;
}

/* Marks as `live` the clusters that have gained or lost a point since the labels were `summed`. A
 * work-item takes `each` points. */
kernel void mark_changes(global const long *restrict labels, global uint *restrict summed,
                         uint is_first, uint each, ulong first, ulong end,
                         global uchar *restrict live)
{
    for (ulong i = first + get_global_id(0) * each, stop = min(i + each, end); i < stop; i++) {
        if (!is_first && summed[i] == labels[i])
            continue;
        if (!is_first && !(live[summed[i]] && live[labels[i]])) /* writes to one place queue up */
            live[summed[i]] = live[labels[i]] = 1;
        summed[i] = labels[i];
    }
}

/* Each pair is a row and its new label. */
kernel void relabel(global const ulong2 *restrict pairs, ulong first, ulong end,
                    global long *restrict labels)
{
    const ulong n = first + get_global_id(0);
    if (n < end)
        labels[pairs[n].x] = pairs[n].y;
}
