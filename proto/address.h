/* Where daemons listen, and where they have their folders. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

const char *gc_system_socket_path(void);

/* The user's own socket: in XDG_RUNTIME_DIR, or in a private folder that this creates. */
int gc_own_socket_path(char path[PATH_MAX], struct gc_error *err);

/* Whether it is one of those two, where clients look when none is named. */
bool gc_is_default_socket(const char *path);

/* Refuses a path that the kernel would cut short. */
int gc_socket_address(const char *path, struct sockaddr_un *address, struct gc_error *err);

/* The defaults: systemd's folder for the service, or else the user's own. With no home, "". */
void gc_state_folder(char path[PATH_MAX]);
void gc_cache_folder(char path[PATH_MAX]);
