/* The machine's OpenCL devices. Each keeps one context for the life of the process. */
#pragma once

#include "daemon/config.h"

#include <stdatomic.h>
#include <stdbool.h>

#define MAX_DEVICES 16
#define SOFT_FLOAT64_COST 64 /* the instructions of one operation, on a device with no float64 */

/* Fixed once the device is open, so any thread may read it. */
struct device {
    int index;
    char id[16]; /* gpu0, cpu0, ... */
    char name[128], platform[128], driver[128];
    uint64_t identity; /* a hash of those three, and of vendor_paths where that matters */
    bool is_gpu;
    bool shares_host_memory; /* kernels can work on host memory in place */
    bool has_fp64;
    bool has_sub_groups;
    bool has_few_registers; /* 128 words for a work-item at most, as on Intel's GPUs */
    char uuid[33]; /* in hexadecimal, if it can import memory from a descriptor; otherwise empty */
    bool has_byte_dot;  /* it multiplies bytes faster than floats */
    unsigned ptx_level; /* NVIDIA's compute capability, as 90; 0 where inline PTX does not run */
    uint64_t compute_units, max_group_size, local_bytes;
    uint64_t memory_bytes, max_buffer_bytes, alignment_bytes;
    uint64_t budget_bytes;
    double usual_gflops, usual_gbps;                /* guesses, for what has not been timed */
    atomic_bool flushes_denormals, knows_denormals; /* of float32; its first job finds out */
    struct driver *driver_state;                    /* private to daemon/device/ */
};

struct devices {
    int count;
    struct device *list[MAX_DEVICES]; /* GPUs first */
};

/* Opens every device that works, and fails only when none does. They go on using `config`. */
int devices_open(struct devices *devices, const struct config *config, struct gc_error *err);
void devices_close(struct devices *devices);

/* True once a command has ended abnormally, after which the context cannot be trusted. */
bool device_is_lost(const struct device *device);

struct program_counts {
    uint64_t hits, loaded, compiled; /* found in memory, found on disk, and neither */
};
struct program_counts device_program_counts(const struct device *device);
