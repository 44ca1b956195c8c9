/* What the daemon has learnt about one device. */
#pragma once

#include "daemon/jobs/trust.h"
#include "daemon/profile/ceilings.h"
#include "daemon/profile/tuning.h"

struct profile {
    struct trust trust;
    struct ceilings ceilings;
    struct tuning tuning;
};
