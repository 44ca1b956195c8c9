#include "daemon/ops/probe.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#define PROBE_BYTES (4 * MIB)

int probe_init(struct probe *probe, struct gc_error *err)
{
    *probe = (struct probe){.memory = calloc(1, PROBE_BYTES)};
    return probe->memory ? 0 : gc_fail_memory(err);
}

void probe_fini(struct probe *probe)
{
    free(probe->memory);
}

static void *take(struct probe *probe, uint64_t size_bytes)
{
    void *memory = (char *)probe->memory + probe->used_bytes;
    probe->used_bytes += round_up(size_bytes, sizeof(double));
    assert(probe->used_bytes <= PROBE_BYTES);
    return memory;
}

float *probe_input(struct probe *probe, struct gc_array *array, struct gc_layout layout)
{
    layout.dtype = GC_FLOAT32;
    unsigned short seed[3] = {1, 2, (unsigned short)probe->used_bytes};
    float *values = take(probe, gc_layout_bytes(&layout));
    for (uint64_t i = 0; i < gc_layout_count(&layout); i++)
        values[i] = (float)(erand48(seed) * 5 - 2);
    *array = (struct gc_array){{GC_INLINE, .data = values}, layout};
    return values;
}

double *probe_expect(struct probe *probe, int output, uint64_t count)
{
    return probe->expected[output] = take(probe, count * sizeof(double));
}

int probe_compare(const struct probe *probe, int output, const char *name,
                  const struct gc_layout *layout, const void *data, struct gc_error *err)
{
    const double *expected = probe->expected[output];
    for (uint64_t i = 0; expected && i < gc_layout_count(layout); i++) {
        const double got = (double)gc_dtype_read(layout->dtype, data, i);
        if (!(fabs(got - expected[i]) <= probe->tolerance * (1 + fabs(expected[i]))))
            return gc_fail(err, GC_ERR_DEVICE, "%s[%" PRIu64 "] came out as %.9g, not %.9g", name,
                           i, got, expected[i]);
    }
    return 0;
}
