/* A work-item takes EACH of the items from `first` to `end`, which are the kernel's parameters. */

#pragma options EACH

#define FOR_MINE_BY(at, stride)                                                                    \
    for (ulong at = first + get_global_id(0) * EACH, stop = min(at + EACH, end); at < stop;        \
         at += (stride))
#define FOR_MINE(at) FOR_MINE_BY (at, 1)
