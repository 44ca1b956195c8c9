/* What the daemon has learnt about one device. */
#pragma once

#include "daemon/tuning/ceilings.h"
#include "daemon/tuning/checks.h"
#include "daemon/tuning/tuning.h"

struct profile {
    struct checks checks;
    struct ceilings ceilings;
    struct tuning tuning;
    struct step_times step_times;
};
