/* Writing MessagePack. Running out of memory sets `failed`, which the owner checks once. */
#pragma once

#include "proto/error.h"

#include <msgpack.h>

#define GC_PACK_MAX_DEPTH 8

/* Zero it to start. Maps and lists count their own members. */
struct gc_pack {
    msgpack_sbuffer bytes;
    bool failed;
    int depth;
    struct {
        size_t header_at;
        uint32_t members;
    } open[GC_PACK_MAX_DEPTH];
};

void gc_pack_fini(struct gc_pack *pack);

/* `key` is the member's name inside a map, and NULL anywhere else. */
void gc_pack_map(struct gc_pack *pack, const char *key);
void gc_pack_list(struct gc_pack *pack, const char *key);
void gc_pack_end(struct gc_pack *pack);
void gc_pack_nil(struct gc_pack *pack, const char *key);
void gc_pack_bool(struct gc_pack *pack, const char *key, bool value);
void gc_pack_int(struct gc_pack *pack, const char *key, int64_t value);
void gc_pack_uint(struct gc_pack *pack, const char *key, uint64_t value);
void gc_pack_real(struct gc_pack *pack, const char *key, double value);
void gc_pack_figure(struct gc_pack *pack, const char *key, double value);   /* nil for NaN */
void gc_pack_text(struct gc_pack *pack, const char *key, const char *text); /* nil for NULL */
void gc_pack_bytes(struct gc_pack *pack, const char *key, const void *data, size_t size);
void gc_pack_uints(struct gc_pack *pack, const char *key, const uint64_t *values, int count);

/* A value that is MessagePack already. */
void gc_pack_packed(struct gc_pack *pack, const char *key, const struct gc_pack *value);

/* A reply's result goes between these two, as the members of its map. */
void gc_pack_reply(struct gc_pack *pack, uint64_t id);
void gc_pack_reply_end(struct gc_pack *pack);

/* Replaces whatever was packed with a whole error reply. */
void gc_pack_failure(struct gc_pack *pack, uint64_t id, const struct gc_error *err);
