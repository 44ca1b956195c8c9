#include "daemon/server/appends.h"

int appends_join(struct request *request, struct gc_error *err)
{
    const struct gc_place *place = &request->args.append.name.place;
    if (place->form != GC_NAMED)
        return gc_fail(err, GC_ERR_INVALID, "name: expected the name of a resident array");
    if (*place->owner)
        return gc_fail(err, GC_ERR_DENIED, "only its owner appends to '%s:%s', by the name '%s'",
                       place->owner, place->name, place->name);
    if (request->options.temporary)
        return gc_fail(err, GC_ERR_INVALID, "an append leaves an array as temporary as it was");
    request->into[0] = *place;
    request->is_append = true;
    TAILQ_INSERT_TAIL(&request->conn->server->appends, request, append_link);
    return 0;
}

void appends_leave(struct request *request)
{
    if (request->is_append)
        TAILQ_REMOVE(&request->conn->server->appends, request, append_link);
    array_unref(MOVE(request->extended));
}

bool appends_must_wait(const struct request *request)
{
    const struct request *other;
    if (request->is_append)
        TAILQ_FOREACH (other, &request->conn->server->appends, append_link)
            if (other->extended && other->conn->user == request->conn->user &&
                strcmp(other->into[0].name, request->into[0].name) == 0)
                return true;
    return false;
}
