/* What the host and the kernels of kmeans share. */
#pragma once

#include "kernels/primitives/args.h"

/* A point of the sample that may be tried as a centre. */
struct trial {
    uint32_t point;
    float least_cost; /* it is passed over if its cost has fallen below this */
    float unseen;     /* the share of its cost that stands for other points */
};

struct choosing {
    uint32_t points, candidates, trials, wanted;
    float least_total; /* under which the sample no longer stands for the points */
};

/* What one iteration has done to one problem. */
struct movement {
    uint64_t moved_bits; /* of a float64: the sum of the squares, or infinity if a sum has left the
                            range */
    uint64_t empty_clusters;
};

/* Of one problem, while the device decides on convergence. */
struct standing {
    uint64_t tolerance_bits; /* of a float64: the most that a problem moves as it converges */
    uint32_t iterations, has_converged;
};

#define SHORTLIST_OTHERS 4
#define SHORTLIST_BYTES 64

#define SHORT_ROWS_GROUP 256
#define SCREENED_RUN 8      /* centroids that a batch's screen takes at once */
#define PADDED_CENTROIDS 32 /* to a multiple of which a problem's are padded */
