/* Worked questions about GPU kernels, each answered by measurements on the user's own device. */
#pragma once

#include "client/gcctl/comparison.h"
#include "client/gcctl/print.h"
#include "client/gcctl/report.h"

void study_centroid(struct report *report);
void study_box(struct report *report);
void study_bricks(struct report *report);
void study_shuffle(struct report *report);
void study_collectives(struct report *report);

/* Uniform values in [0, 1), always the same ones, in shared memory. NULL once the study
 * has failed. */
float *study_values(struct report *report, size_t count);

/* A study has one resident array, for an output that should stay on the device. It is temporary,
 * so a study that is interrupted leaves nothing behind. */
struct gc_text study_array_name(void);
void study_set_into(gc_request *request, const char *output);
void study_drop_array(struct report *report);

/* A request for `compare` of a job, whose arguments are then set as args.NAME. */
gc_request *study_comparison(struct report *report, const char *method, int64_t runs);

/* Calls it, and shows its table under a heading. */
const gc_value *study_show(struct report *report, gc_request *comparison, const char *heading);

/* Such as "local was 1.3 times as fast as plain". */
struct gc_text study_verdict(const gc_value *comparison, const char *name, const char *other_name);
