#include "daemon/device/kernel_lock.h"

#include "daemon/disk.h"

void kernel_locks_init(struct kernel_locks *locks)
{
    *locks = (struct kernel_locks){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

uint64_t kernel_lock_of(const struct program *program, const struct kernel *kernel)
{
    return UINT64_C(1) << checksum_text(program_hash(program), kernel->name) % 64;
}

static bool has_grid(const struct kernel_lock *l, struct grid grid)
{
    return l->grid.kernel == grid.kernel && l->grid.groups == grid.groups &&
           l->grid.group_size == grid.group_size;
}

bool kernel_lock_try(struct kernel_locks *locks, uint64_t lock, struct grid grid, bool is_held)
{
    struct kernel_lock *l = &locks->each[__builtin_ctzll(lock)];
    pthread_mutex_lock(&locks->mutex);
    const bool is_alone = l->holders == is_held, is_same = has_grid(l, grid);
    const bool may = (is_alone || is_same) && (is_held || l->next_ticket == l->serving);
    if (may) {
        l->holders += !is_held;
        l->grid = is_held && !is_same ? (struct grid){0} : grid;
    }
    pthread_mutex_unlock(&locks->mutex);
    return may;
}

void kernel_lock_wait(struct kernel_locks *locks, uint64_t lock, struct grid grid)
{
    struct kernel_lock *l = &locks->each[__builtin_ctzll(lock)];
    pthread_mutex_lock(&locks->mutex);
    const uint32_t ticket = l->next_ticket++;
    while (l->serving != ticket || (l->holders > 0 && !has_grid(l, grid)))
        pthread_cond_wait(&locks->changed, &locks->mutex);
    l->serving++;
    l->holders++;
    l->grid = grid;
    pthread_cond_broadcast(&locks->changed);
    pthread_mutex_unlock(&locks->mutex);
}

void kernel_locks_release(struct kernel_locks *locks, uint64_t set)
{
    if (!set)
        return;
    pthread_mutex_lock(&locks->mutex);
    for (; set; set &= set - 1)
        locks->each[__builtin_ctzll(set)].holders--;
    pthread_cond_broadcast(&locks->changed);
    pthread_mutex_unlock(&locks->mutex);
}
