/* What the daemon and systemd tell each other. Built without libsystemd, these do nothing. */
#pragma once

#include <stdint.h>

/* The socket that the service manager is holding for the daemon, or -1. */
int service_socket(void);

void service_notify(const char *state);

/* How often to send WATCHDOG=1, or 0 if nobody is watching. */
uint64_t service_watchdog_ms(void);
