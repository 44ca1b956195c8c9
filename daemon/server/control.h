/* The methods that the loop thread answers by itself. */
#pragma once

#include "daemon/server/request.h"

const struct handler *control_handler(const struct gc_method *method);
