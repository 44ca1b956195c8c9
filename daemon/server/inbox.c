#include "daemon/server/inbox.h"

#include <errno.h>
#include <msgpack.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_BYTES (32 * KIB)

void inbox_fini(struct inbox *inbox)
{
    while (inbox->fd_count)
        close(inbox_take_fd(inbox));
    free(inbox->bytes);
    *inbox = (struct inbox){0};
}

/* Makes room for the message as far as its headers have announced it, and for one more read. */
static int make_room(struct inbox *inbox, struct gc_error *err)
{
    if (inbox->start) {
        inbox->end -= inbox->start;
        memmove(inbox->bytes, inbox->bytes + inbox->start, inbox->end);
        inbox->start = 0;
    }
    const size_t needed = max_u64(inbox->frame.size, inbox->end);
    if (needed < inbox->capacity)
        return 0;
    char *bytes = realloc(inbox->bytes, needed + READ_BYTES);
    if (!bytes)
        return gc_fail_memory(err);
    inbox->bytes = bytes;
    inbox->capacity = needed + READ_BYTES;
    return 0;
}

/* Returns false if any descriptor was lost, after which they no longer match their requests. */
static bool keep_fds(struct inbox *inbox, struct msghdr *header)
{
    bool whole = !(header->msg_flags & MSG_CTRUNC);
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (inbox->fd_count < INBOX_MAX_FDS) {
                inbox->fds[inbox->fd_count++] = fd;
            } else {
                close(fd);
                whole = false;
            }
        }
    }
    return whole;
}

int inbox_fill(struct inbox *inbox, int socket_fd, struct gc_error *err)
{
    if (make_room(inbox, err) < 0)
        return err->code;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof inbox->fds)];
    struct iovec room = {inbox->bytes + inbox->end, inbox->capacity - inbox->end};
    struct msghdr header = {.msg_iov = &room,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    const ssize_t got = recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 1;
    if (got < 0)
        return gc_fail(err, GC_ERR_CANCELLED, "cannot read: %s", strerror(errno));
    if (!keep_fds(inbox, &header))
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "a descriptor was dropped: send one with each attach and no others, and "
                       "check the daemon's limit on open files");
    inbox->end += (size_t)got;
    return got > 0;
}

int inbox_take(struct inbox *inbox, char **message, size_t *size, struct gc_error *err)
{
    if (inbox->start == inbox->end)
        return 0;
    const int rc = gc_frame_scan(&inbox->frame, inbox->bytes + inbox->start,
                                 inbox->end - inbox->start, GC_MAX_REQUEST_OBJECTS, err);
    if (rc <= 0)
        return rc;

    /* A large message takes the buffer with it, and what follows it is copied instead. */
    *size = inbox->frame.size;
    const bool takes_buffer = inbox->start == 0 && *size > READ_BYTES;
    const size_t rest = inbox->end - inbox->start - *size;
    char *copy = malloc(takes_buffer ? rest + READ_BYTES : *size);
    if (!copy)
        return gc_fail_memory(err);
    if (takes_buffer) {
        *message = inbox->bytes;
        inbox->bytes = memcpy(copy, inbox->bytes + *size, rest);
        inbox->end = rest;
        inbox->capacity = rest + READ_BYTES;
    } else {
        *message = memcpy(copy, inbox->bytes + inbox->start, *size);
        inbox->start += *size;
    }
    inbox->frame = (struct gc_frame){0};
    return 1;
}

/* Reads an unsigned integer at `at`. Anything else could make msgpack-c reserve memory. */
static bool read_unsigned(const struct inbox *inbox, size_t *at, uint64_t *value)
{
    const uint8_t type = *at < inbox->end ? (uint8_t)inbox->bytes[*at] : 0xc1;
    if (type >= 0x80 && (type < 0xcc || type > 0xcf))
        return false;
    msgpack_unpacked number;
    msgpack_unpacked_init(&number);
    const bool whole = msgpack_unpack_next(&number, inbox->bytes, inbox->end, at) > 0;
    *value = whole ? number.data.via.u64 : 0;
    msgpack_unpacked_destroy(&number);
    return whole;
}

uint64_t inbox_broken_id(const struct inbox *inbox)
{
    static const struct {
        size_t size;
        uint8_t bytes[5];
    } lists_of_four[] = {{1, {0x94}}, {3, {0xdc, 0, 4}}, {5, {0xdd, 0, 0, 0, 4}}};
    for (size_t i = 0; i < COUNT_OF(lists_of_four); i++) {
        size_t at = inbox->start + lists_of_four[i].size;
        uint64_t type, id;
        if (at < inbox->end &&
            !memcmp(inbox->bytes + inbox->start, lists_of_four[i].bytes, lists_of_four[i].size) &&
            read_unsigned(inbox, &at, &type) && type == GC_REQUEST &&
            read_unsigned(inbox, &at, &id))
            return id;
    }
    return 0;
}

int inbox_take_fd(struct inbox *inbox)
{
    if (inbox->fd_count == 0)
        return -1;
    const int fd = inbox->fds[0];
    memmove(inbox->fds, inbox->fds + 1, --inbox->fd_count * sizeof fd);
    return fd;
}
