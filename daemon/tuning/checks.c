#include "daemon/tuning/checks.h"

#include "daemon/log.h"

#include <stdatomic.h>

const char *const check_status_names[] = {"ok", "unsupported", "failed"};

void checks_fini(struct checks *checks)
{
    for (struct check *check = checks->newest, *next; check; check = next) {
        next = check->next;
        free(check);
    }
}

const struct check *checks_find(const struct checks *checks, const struct op *op,
                                const struct variant *variant)
{
    const struct check *check = checks->newest;
    while (check && (check->op != op || check->variant != variant))
        check = check->next;
    return check;
}

void checks_add(struct checks *checks, const struct device *device, const struct op *op,
                const struct check *check)
{
    struct check *added = NULL, *newest = checks->newest;
    do {
        const struct check *known = checks_find(checks, op, check->variant);
        if (known && known->status >= check->status) {
            free(added);
            return;
        }
        if (!added && !(added = malloc(sizeof *added)))
            return; /* its programs are then tested again */
        *added = *check;
        added->op = op;
        added->next = newest;
    } while (!atomic_compare_exchange_weak(&checks->newest, &newest, added));
    if (check->status == CHECK_FAILED)
        log_warning("%s: %s variant %s failed its check and is set aside: %s", device->id,
                    op->method->name, check->variant->name, check->reason);
}

void checks_pack(const struct checks *checks, struct gc_pack *pack)
{
    gc_pack_list(pack, "checks");
    for (const struct op *const *op = all_ops; *op; op++)
        for (const struct variant *const *variant = (*op)->family->variants; *variant; variant++) {
            const struct check *check = (*op)->test ? checks_find(checks, *op, *variant) : NULL;
            if (!check)
                continue;
            gc_pack_map(pack, NULL);
            gc_pack_text(pack, "method", (*op)->method->name);
            gc_pack_text(pack, "variant", (*variant)->name);
            gc_pack_text(pack, "status", check_status_names[check->status]);
            gc_pack_text(pack, "reason", check->status == CHECK_OK ? NULL : check->reason);
            gc_pack_end(pack);
        }
    gc_pack_end(pack);
}
