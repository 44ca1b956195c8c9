/* Where daemons listen. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#define GC_SYSTEM_SOCKET "/run/gcompute/gcompute.sock"

/* The user's own socket: in XDG_RUNTIME_DIR, or in a private folder that this creates. */
int gc_own_socket_path(char path[PATH_MAX], struct gc_error *err);

/* Refuses a path that the kernel would cut short. */
int gc_socket_address(const char *path, struct sockaddr_un *address, struct gc_error *err);
