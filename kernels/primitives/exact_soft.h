/* exact_one, exact_two and exact_several of exact.h, on a device with no float64. The rows are of
 * floats or narrower, so no sum leaves the range. SUBGROUP is 1. */

static float64 exact_distance(global const STORED(A) * a, global const STORED(B) * b,
                              struct pair_of_sets p, ulong i, ulong j)
{
    struct sums s = {F64(0), F64(0), F64(0)};
    for (ulong k = 0; k < p.columns; k++) {
        const float64 x = load_a(a + i * p.a.row_stride + k * p.a.column_stride);
        const float64 y = load_b(b + j * p.b.row_stride + k * p.b.column_stride);
        s.total = take_64(s.total, x, y);
        if (METRIC == COSINE)
            s.aa = f64_fma(x, x, s.aa), s.bb = f64_fma(y, y, s.bb);
    }
    if (METRIC != COSINE)
        return finish(s.total);
    const float64 lengths = f64_mul(f64_sqrt(s.aa), f64_sqrt(s.bb));
    return f64_equal(lengths, F64(0)) ? F64(1) : finish(f64_div(s.total, lengths));
}

#define exact_one(a, b, p, i, j, out) (*(out) = exact_distance(a, b, p, i, *(j)))
#define exact_two(a, b, p, i, j, out)                                                              \
    (exact_one(a, b, p, i, j, out), exact_one(a, b, p, i, (j) + 1, (out) + 1))
#define exact_several(a, b, p, i, j, out)                                                          \
    for (int each = 0; each < SEVERAL; each++)                                                     \
    (out)[each] = exact_distance(a, b, p, i, (j)[each])
