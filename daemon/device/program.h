/* What is compiled: an embedded kernel file, with the -D options that specialise it. The build
 * reads the kernel files, and declares each source, kernel and option in kernels.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_source {
    const char *name, *text;
};

#define MAX_BUILD_OPTIONS 32

struct buffer;

struct build_option {
    const char *name;
};

struct kernel_parameter {
    size_t offset; /* in the kernel's struct of arguments */
    size_t size;   /* 0 for a buffer, which may be NULL */
};

struct kernel {
    const char *name;
    unsigned parameter_count;
    const struct kernel_parameter *parameters;
};

/* The type of a pointer to that kernel, or to any other with the same parameters. */
#define KERNEL_LIKE(kernel) __typeof__(&(kernel))

struct program {
    const struct kernel_source *source;
    /* NULL, or text that goes before the source. A cache keeps a copy of its own. */
    const char *generated;
    bool newest_language; /* OpenCL C 2.0 or 3.0, where the device has it, instead of 1.2 */
    bool for_sm_90a;      /* it has instructions that only compute capability 9.0 has */
    int option_count;
    struct option_value {
        const char *name, *text; /* with no text, it is a number */
        uint64_t number;
    } options[MAX_BUILD_OPTIONS];
};

void program_define(struct program *program, struct build_option option, uint64_t value);
/* `text` must outlive every program. */
void program_define_text(struct program *program, struct build_option option, const char *text);

/* Such as " -DA=f32 -DGROUP=64". */
struct options_text {
    char text[32 * MAX_BUILD_OPTIONS];
};
struct options_text program_options(const struct program *program);

/* A copy that a cache may keep, and then its end. False if there is no memory. */
bool program_keep(struct program *kept, const struct program *program);
void program_forget(struct program *kept);

bool program_equals(const struct program *a, const struct program *b);
uint64_t program_hash(const struct program *program);
