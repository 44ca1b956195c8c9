#pragma once

#include "daemon/ops/op.h"

extern const struct variant *const reduce_variants[];
