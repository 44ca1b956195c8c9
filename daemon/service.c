#include "daemon/service.h"

#include <sys/socket.h>

#if HAVE_SYSTEMD
#include <systemd/sd-daemon.h>

int service_socket(void)
{
    const int fd = SD_LISTEN_FDS_START;
    return sd_listen_fds(1) > 0 && sd_is_socket(fd, AF_UNIX, SOCK_STREAM, 1) > 0 ? fd : -1;
}

void service_notify(const char *state)
{
    sd_notify(0, state);
}

uint64_t service_watchdog_ms(void)
{
    uint64_t limit_us;
    return sd_watchdog_enabled(0, &limit_us) > 0 ? limit_us / 2000 + 1 : 0;
}
#else
int service_socket(void)
{
    return -1;
}

void service_notify(const char *state)
{
}

uint64_t service_watchdog_ms(void)
{
    return 0;
}
#endif
