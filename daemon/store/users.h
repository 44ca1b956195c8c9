/* The users who have connected or have kept arrays, and what each holds. Loop thread only. */
#pragma once

#include "proto/array.h"

#include <sys/queue.h>
#include <sys/types.h>

struct user {
    uid_t id;
    char login[GC_LOGIN_SIZE]; /* its number, until it shares an array or a kept one is loaded */
    uint64_t array_bytes, region_bytes;
    SLIST_ENTRY(user) link;
};

SLIST_HEAD(users, user);

/* Finds or adds one. NULL when out of memory. */
struct user *users_get(struct users *users, uid_t id);

/* By login or by number. */
struct user *users_find(const struct users *users, const char *login);
void users_fini(struct users *users);

/* Root, or the daemon's own user. */
bool user_is_operator(const struct user *user);

/* May ask a directory server, so it stays off the loop thread. Leaves `login` if there is none. */
void user_look_up(uid_t id, char login[GC_LOGIN_SIZE]);
