/* gcctl-unpack: decompresses a file, or takes one member from a zip or tar archive. */
#include "client/gcctl/converters/converter.h"
#include "client/gcctl/formats/choice.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK_BYTES (64 * KIB)

static int fail_damaged(const char *cause, struct gc_error *err)
{
    cause = cause && *cause ? cause : "it ends too soon";
    return gc_fail(err, GC_ERR_INVALID, "it is damaged or cut short (%.*s)",
                   (int)strcspn(cause, "\n"), cause);
}

static int extract(struct archive *archive, struct archive_entry *entry, uint64_t most_bytes,
                   struct gc_error *err)
{
    char chunk[CHUNK_BYTES];
    const uint64_t declared = (uint64_t)archive_entry_size(entry);
    uint64_t total = 0;
    for (ssize_t got; (got = archive_read_data(archive, chunk, sizeof chunk));) {
        if (got < 0)
            return fail_damaged(archive_error_string(archive), err);
        if (max_u64(total += (uint64_t)got, declared) > most_bytes)
            return fail_past_limit(most_bytes, err);
        if (write(STDOUT_FILENO, chunk, (size_t)got) != got)
            return gc_fail_memory(err);
    }
    return 0;
}

/* libarchive 3.6 skips gzip's checksum, so a changed byte would be a changed number. Where streams
 * were joined, the trailer covers only the last. */
static int check_gzip(struct gc_error *err)
{
    uint32_t trailer[2]; /* the checksum, and the length modulo 2^32 */
    const off_t trailer_at = lseek(STDIN_FILENO, -(off_t)sizeof trailer, SEEK_END);
    if (pread(STDIN_FILENO, trailer, sizeof trailer, trailer_at) < 0)
        return fail_damaged(NULL, err);
    const off_t size = lseek(STDOUT_FILENO, 0, SEEK_END);
    unsigned char chunk[CHUNK_BYTES];
    uLong sum = 0;
    off_t at = (uint32_t)size == trailer[1] ? 0 : size - trailer[1];
    for (ssize_t got; (got = pread(STDOUT_FILENO, chunk, sizeof chunk, at)) > 0; at += got)
        sum = crc32(sum, chunk, (uInt)got);
    return at == size && sum == trailer[0] ? 0 : fail_damaged("gzip's checksum is wrong", err);
}

/* Folders, links and what macOS adds to an archive are not offered. */
static bool is_content(struct archive_entry *entry, const char *path)
{
    return path && archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
           strncmp(basename(path), "._", 2) != 0 && strcmp(basename(path), ".DS_Store") != 0;
}

static int take_member(struct archive *archive, struct conversion *conversion, struct gc_error *err)
{
    struct choice choice = {conversion->wanted};
    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_damaged(archive_error_string(archive), err);
        const char *path = archive_entry_pathname(entry);
        if (!is_content(entry, path))
            continue;
        /* numpy.savez adds .npy to each array's name. */
        const char *dot = strrchr(path, '.');
        const bool is_cut =
            dot && strcmp(dot, ".npy") == 0 && !(choice.wanted && !strcmp(path, choice.wanted));
        AUTO_FREE char *name = strndup(path, is_cut ? (size_t)(dot - path) : strlen(path));
        if (!name)
            return gc_fail_memory(err);
        if (!choice_offer(&choice, name))
            continue;
        if (archive_entry_is_encrypted(entry))
            return gc_fail(err, GC_ERR_INVALID, "it is encrypted; unpack it first");
        snprintf(conversion->name, sizeof conversion->name, "%s",
                 *basename(path) ? basename(path) : "/");
        if (extract(archive, entry, conversion->most_bytes, err) < 0)
            return err->code;
    }
    return choice_end(&choice, err);
}

int convert(struct conversion *conversion, struct gc_error *err)
{
    /* libarchive gives names in the locale's encoding, and in "C" none that is not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct archive *stream = archive_read_new(), *archive = archive_read_new();
    if (!stream || !archive)
        return gc_fail_memory(err);
    archive_read_support_filter_gzip(stream);
    archive_read_support_filter_zstd(stream);
    archive_read_support_filter_xz(stream);
    archive_read_support_filter_bzip2(stream);
    archive_read_support_format_raw(stream);
    archive_read_support_format_empty(stream);
    archive_read_support_format_zip_seekable(archive);
    archive_read_support_format_tar(archive);

    struct archive_entry *entry;
    lseek(STDIN_FILENO, 0, SEEK_SET);
    int status = archive_read_open_fd(stream, STDIN_FILENO, CHUNK_BYTES);
    if (status != ARCHIVE_OK || (status = archive_read_next_header(stream, &entry)) < ARCHIVE_OK)
        return fail_damaged(archive_error_string(stream), err);
    const int layers = archive_filter_count(stream) - 1;
    if (layers == 0) {
        lseek(STDIN_FILENO, 0, SEEK_SET);
        return archive_read_open_fd(archive, STDIN_FILENO, CHUNK_BYTES) == ARCHIVE_OK
                   ? take_member(archive, conversion, err)
                   : fail_damaged(archive_error_string(archive), err);
    }
    if (status != ARCHIVE_EOF && extract(stream, entry, conversion->most_bytes, err) < 0)
        return err->code;
    return layers == 1 && archive_filter_code(stream, 0) == ARCHIVE_FILTER_GZIP ? check_gzip(err)
                                                                                : 0;
}
