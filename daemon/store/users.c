#include "daemon/store/users.h"

#include <pwd.h>
#include <unistd.h>

struct user *users_get(struct users *users, uid_t id)
{
    struct user *user;
    SLIST_FOREACH (user, users, link)
        if (user->id == id)
            return user;
    if ((user = calloc(1, sizeof *user))) {
        user->id = id;
        snprintf(user->login, sizeof user->login, "%u", id);
        SLIST_INSERT_HEAD(users, user, link);
    }
    return user;
}

struct user *users_find(const struct users *users, const char *login)
{
    char *end;
    const uint64_t id = strtoull(login, &end, 10);
    struct user *user;
    SLIST_FOREACH (user, users, link)
        if (*end ? strcmp(user->login, login) == 0 : user->id == id)
            break;
    return user;
}

void users_fini(struct users *users)
{
    for (struct user *user; (user = SLIST_FIRST(users)); free(user))
        SLIST_REMOVE_HEAD(users, link);
}

bool user_is_operator(const struct user *user)
{
    return user->id == 0 || user->id == geteuid();
}

void user_look_up(uid_t id, char login[GC_LOGIN_SIZE])
{
    char text[16384];
    struct passwd entry, *found = NULL;
    getpwuid_r(id, &entry, text, sizeof text, &found);
    if (found && gc_is_login(found->pw_name, strlen(found->pw_name)))
        snprintf(login, GC_LOGIN_SIZE, "%s", found->pw_name);
}
