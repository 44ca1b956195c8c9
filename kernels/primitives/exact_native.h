/* exact_one, exact_two, exact_several and the slabs of exact.h, on a device that has float64. */

typedef WIDE(double, VECTOR) vector;
#if GPU
#define FETCH FETCH_ALIGNED
#else
#define FETCH FETCH_UNALIGNED
#endif
DEFINE_LOAD(load_a_vector, A, double, VECTOR, FETCH)
DEFINE_LOAD(load_b_vector, B, double, VECTOR, FETCH)

INLINE double subgroup_get_double(double value, uint lane)
{
    const uint2 words = as_uint2(value);
    return as_double((uint2)(subgroup_get(words.x, lane), subgroup_get(words.y, lane)));
}

INLINE double subgroup_join(vector totals, double total)
{
    UNROLLED (lane, VECTOR)
        total = JOIN(total, LANE(double, totals, lane));
#pragma unroll
    for (uint apart = 1; apart < SUBGROUP; apart *= 2) {
        const double other = subgroup_get_double(total, SUBGROUP_LANE ^ apart);
        total = JOIN(total, other);
    }
    return total;
}

/* Defines `name`, which sets out[n] to the sums for row i of A and row j[n] of B. Several at once
 * overlap their loads. With VECTOR above 1 both sets are row-major. */
#define DEFINE_SUMS(name, count)                                                                   \
    INLINE void name(global const STORED(A) * a, global const STORED(B) * b,                       \
                     struct pair_of_sets p, ulong i, const ulong *j, struct sums *out)             \
    {                                                                                              \
        const uint whole = (uint)p.columns / VECTOR * VECTOR;                                      \
        const ulong a_step = VECTOR > 1 ? 1 : p.a.column_stride;                                   \
        const ulong b_step = VECTOR > 1 ? 1 : p.b.column_stride;                                   \
        a += i * p.a.row_stride;                                                                   \
        vector totals[count] = {0}, aa = 0, bb[count] = {0};                                       \
        double total[count] = {0}, a2 = 0, b2[count] = {0};                                        \
        _Pragma("unroll 4") for (uint k = SUBGROUP_LANE * VECTOR; k < whole;                       \
                                 k += SUBGROUP * VECTOR)                                           \
        {                                                                                          \
            const vector x = load_a_vector(a + k * a_step);                                        \
            aa = fma(x, x, aa);                                                                    \
            UNROLLED (n, count) {                                                                  \
                const vector y = load_b_vector(b + j[n] * p.b.row_stride + k * b_step);            \
                totals[n] = TAKE(totals[n], x, y);                                                 \
                bb[n] = fma(y, y, bb[n]);                                                          \
            }                                                                                      \
        }                                                                                          \
        for (uint k = whole; !GPU && k < p.columns; k++) {                                         \
            const double x = load_a(a + k);                                                        \
            a2 = fma(x, x, a2);                                                                    \
            UNROLLED (n, count) {                                                                  \
                const double y = load_b(b + j[n] * p.b.row_stride + k);                            \
                total[n] = TAKE(total[n], x, y);                                                   \
                b2[n] = fma(y, y, b2[n]);                                                          \
            }                                                                                      \
        }                                                                                          \
        UNROLLED (n, count) {                                                                      \
            out[n] = (struct sums){subgroup_join(totals[n], total[n])};                            \
            if (METRIC == COSINE) {                                                                \
                out[n].aa = subgroup_join(aa, a2);                                                 \
                out[n].bb = subgroup_join(bb[n], b2[n]);                                           \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_SUMS(sums_of_one, 1)
DEFINE_SUMS(sums_of_two, 2)
DEFINE_SUMS(sums_of_several, SEVERAL)

INLINE double distance_of(struct sums s)
{
    if (METRIC == COSINE && (s.aa == 0 || s.bb == 0))
        return 1;
    return finish(METRIC == COSINE ? s.total / (sqrt(s.aa) * sqrt(s.bb)) : s.total);
}

INLINE bool are_in_range(struct sums s)
{
    return !MAY_LEAVE_RANGE ||
           (METRIC == COSINE ? IS_IN_RANGE(s.aa) && IS_IN_RANGE(s.bb) : IS_IN_RANGE(s.total));
}

/* The two factors of column k's product. */
INLINE double2 factors(global const STORED(A) * a, global const STORED(B) * b,
                       struct pair_of_sets p, ulong i, ulong j, ulong k)
{
    const double x = load_a(a + i * p.a.row_stride + k * p.a.column_stride);
    const double y = load_b(b + j * p.b.row_stride + k * p.b.column_stride);
    return IS_PRODUCT ? (double2)(x, y) : (double2)(x - y);
}

INLINE double2 largest_factors(global const STORED(A) * a, global const STORED(B) * b,
                               struct pair_of_sets p, ulong i, ulong j)
{
    double2 largest = 0;
    for (ulong k = SUBGROUP_LANE; k < p.columns; k += SUBGROUP)
        largest = fmax(largest, fabs(factors(a, b, p, i, j, k)));
    for (uint apart = 1; apart < SUBGROUP; apart *= 2)
        largest = fmax(largest, (double2)(subgroup_get_double(largest.x, SUBGROUP_LANE ^ apart),
                                          subgroup_get_double(largest.y, SUBGROUP_LANE ^ apart)));
    return largest;
}

/* The distance again, with the factors scaled by powers of two so that their largest are near 1. */
static double rescaled_distance(global const STORED(A) * a, global const STORED(B) * b,
                                struct pair_of_sets p, ulong i, ulong j)
{
    const double2 largest = largest_factors(a, b, p, i, j);
    if (largest.x == 0 || largest.y == 0)
        return METRIC == COSINE;
    const int x_power = clamp(ilogb(largest.x), -1022, 1022);
    const int y_power = clamp(ilogb(largest.y), -1022, 1022);
    const double2 scales = {ldexp(1.0, -x_power), ldexp(1.0, -y_power)};
    struct sums s = {0};
    for (ulong k = SUBGROUP_LANE; k < p.columns; k += SUBGROUP) {
        const double2 f = factors(a, b, p, i, j, k) * scales;
        s = (struct sums){fma(f.x, f.y, s.total), fma(f.x, f.x, s.aa), fma(f.y, f.y, s.bb)};
    }
    s = (struct sums){subgroup_join(0, s.total), subgroup_join(0, s.aa), subgroup_join(0, s.bb)};
    if (METRIC == COSINE || s.total == 0)
        return distance_of(s);
    const double distance = ldexp(distance_of(s), x_power + (METRIC == EUCLIDEAN ? 0 : y_power));
    return distance == 0 ? copysign(TOO_SMALL, s.total) : distance;
}

/* Defines `name`, which sets out[n] to the distance from row i of A to row j[n] of B. One that
 * float64 cannot hold comes out infinite or denormal. */
#define DEFINE_EXACT(name, sums_of, count)                                                         \
    INLINE void name(global const STORED(A) * a, global const STORED(B) * b,                       \
                     struct pair_of_sets p, ulong i, const ulong *j, double *out)                  \
    {                                                                                              \
        struct sums sums[count];                                                                   \
        sums_of(a, b, p, i, j, sums);                                                              \
        UNROLLED (n, count)                                                                        \
            out[n] = are_in_range(sums[n]) ? distance_of(sums[n])                                  \
                                           : rescaled_distance(a, b, p, i, j[n]);                  \
    }

DEFINE_EXACT(exact_one, sums_of_one, 1)
DEFINE_EXACT(exact_two, sums_of_two, 2)
DEFINE_EXACT(exact_several, sums_of_several, SEVERAL)

/* For rows that are too long for one launch: adds some of their columns to the sums so far. */
INLINE void add_slab(global const STORED(A) * a, global const STORED(B) * b, struct pair_of_sets p,
                     ulong i, ulong j, struct sums *all)
{
    struct sums s;
    sums_of_one(a, b, p, i, &j, &s);
    if (MAY_LEAVE_RANGE && METRIC != COSINE && s.total == 0 &&
        rescaled_distance(a, b, p, i, j) != 0)
        s.total = TOO_SMALL;
    if (MAY_LEAVE_RANGE && METRIC == COSINE && (s.aa == 0 || s.bb == 0)) {
        const double2 largest = largest_factors(a, b, p, i, j);
        s.aa = fmax(s.aa, largest.x > 0 ? TOO_SMALL : 0);
        s.bb = fmax(s.bb, largest.y > 0 ? TOO_SMALL : 0);
    }
    *all = (struct sums){JOIN(all->total, s.total), all->aa + s.aa, all->bb + s.bb};
}

/* Those are not rescaled. Sums that are out of range rank first instead, to be refused. */
INLINE double distance_of_slabs(struct sums s)
{
    if (are_in_range(s) || (METRIC == COSINE ? s.aa == 0 || s.bb == 0 : s.total == 0))
        return distance_of(s);
    return METRIC == DOT ? INFINITY : TOO_SMALL;
}
