/* Page-locked host memory, which a GPU reads and writes at the speed of its bus. */
#pragma once

#include "daemon/device/device.h"

struct pin;

/* NULL if the driver declines, in which case transfers still work, more slowly. Both calls wait, so
 * they stay off the loop thread. The memory must outlive the pin. */
struct pin *pin_new(struct device *device, void *host, uint64_t size_bytes);
void pin_free(struct pin *pin); /* accepts NULL */
