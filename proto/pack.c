#include "proto/pack.h"

#include "proto/frame.h"

#include <assert.h>
#include <endian.h>

enum { MAP32 = 0xdf, ARRAY32 = 0xdd };

static int append(void *context, const char *data, size_t size)
{
    struct gc_pack *pack = context;
    if (size && !pack->failed && msgpack_sbuffer_write(&pack->bytes, data, size) != 0)
        pack->failed = true;
    return 0;
}

/* Counts a member and writes its key. The value goes to the packer returned. */
static msgpack_packer member(struct gc_pack *pack, const char *key)
{
    msgpack_packer packer = {.data = pack, .callback = append};
    if (pack->depth)
        pack->open[pack->depth - 1].members++;
    if (key)
        msgpack_pack_str_with_body(&packer, key, strlen(key));
    return packer;
}

static void open_container(struct gc_pack *pack, const char *key, uint8_t type)
{
    assert(pack->depth < GC_PACK_MAX_DEPTH);
    member(pack, key);
    pack->open[pack->depth].header_at = pack->bytes.size;
    pack->open[pack->depth++].members = 0;
    append(pack, (const char[5]){(char)type}, 5);
}

void gc_pack_fini(struct gc_pack *pack)
{
    msgpack_sbuffer_destroy(&pack->bytes);
    *pack = (struct gc_pack){0};
}

void gc_pack_map(struct gc_pack *pack, const char *key)
{
    open_container(pack, key, MAP32);
}

void gc_pack_list(struct gc_pack *pack, const char *key)
{
    open_container(pack, key, ARRAY32);
}

void gc_pack_end(struct gc_pack *pack)
{
    const uint32_t members = htobe32(pack->open[--pack->depth].members);
    if (!pack->failed)
        memcpy(pack->bytes.data + pack->open[pack->depth].header_at + 1, &members, sizeof members);
}

void gc_pack_nil(struct gc_pack *pack, const char *key)
{
    msgpack_packer packer = member(pack, key);
    msgpack_pack_nil(&packer);
}

void gc_pack_bool(struct gc_pack *pack, const char *key, bool value)
{
    msgpack_packer packer = member(pack, key);
    (value ? msgpack_pack_true : msgpack_pack_false)(&packer);
}

void gc_pack_int(struct gc_pack *pack, const char *key, int64_t value)
{
    msgpack_packer packer = member(pack, key);
    msgpack_pack_int64(&packer, value);
}

void gc_pack_uint(struct gc_pack *pack, const char *key, uint64_t value)
{
    msgpack_packer packer = member(pack, key);
    msgpack_pack_uint64(&packer, value);
}

void gc_pack_real(struct gc_pack *pack, const char *key, double value)
{
    msgpack_packer packer = member(pack, key);
    msgpack_pack_double(&packer, value);
}

void gc_pack_figure(struct gc_pack *pack, const char *key, double value)
{
    if (value == value)
        gc_pack_real(pack, key, value);
    else
        gc_pack_nil(pack, key);
}

void gc_pack_text(struct gc_pack *pack, const char *key, const char *text)
{
    msgpack_packer packer = member(pack, key);
    if (text)
        msgpack_pack_str_with_body(&packer, text, strlen(text));
    else
        msgpack_pack_nil(&packer);
}

void gc_pack_bytes(struct gc_pack *pack, const char *key, const void *data, size_t size)
{
    assert(size <= GC_MAX_MESSAGE_BYTES);
    msgpack_packer packer = member(pack, key);
    msgpack_pack_bin_with_body(&packer, data, size);
}

void gc_pack_uints(struct gc_pack *pack, const char *key, const uint64_t *values, int count)
{
    gc_pack_list(pack, key);
    for (int i = 0; i < count; i++)
        gc_pack_uint(pack, NULL, values[i]);
    gc_pack_end(pack);
}

void gc_pack_packed(struct gc_pack *pack, const char *key, const struct gc_pack *value)
{
    member(pack, key);
    append(pack, value->bytes.data, value->bytes.size);
    pack->failed |= value->failed;
}

static void open_response(struct gc_pack *pack, uint64_t id)
{
    gc_pack_list(pack, NULL);
    gc_pack_uint(pack, NULL, GC_RESPONSE);
    gc_pack_uint(pack, NULL, id);
}

void gc_pack_reply(struct gc_pack *pack, uint64_t id)
{
    open_response(pack, id);
    gc_pack_nil(pack, NULL);
    gc_pack_map(pack, NULL);
}

void gc_pack_reply_end(struct gc_pack *pack)
{
    gc_pack_end(pack);
    gc_pack_end(pack);
}

void gc_pack_failure(struct gc_pack *pack, uint64_t id, const struct gc_error *err)
{
    struct gc_error clean = *err;
    gc_make_printable(clean.message);
    gc_pack_fini(pack);
    open_response(pack, id);
    gc_pack_list(pack, NULL);
    gc_pack_text(pack, NULL, gc_code_name(clean.code));
    gc_pack_text(pack, NULL, clean.message);
    gc_pack_end(pack);
    gc_pack_nil(pack, NULL);
    gc_pack_end(pack);
}
