/* gcctl's own options, and the parsing of their values. */
#include "client/gcctl/command.h"
#include "proto/unpack.h"

#include <errno.h>

int split_list(char *text, char **items, int most, struct gc_error *err)
{
    int count = 0;
    for (char *item; (item = strsep(&text, ","));) {
        if (count == most)
            return gc_fail(err, GC_ERR_INVALID, "takes at most %d values", most);
        items[count++] = item + strspn(item, " ");
    }
    return count;
}

int parse_integer(const char *text, int64_t *out, struct gc_error *err)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (end == text || *end || errno)
        return gc_fail(err, GC_ERR_INVALID, "'%s' is not a whole number", text);
    return 0;
}

static int parse_sizes(char *text, uint64_t *sizes, int most, struct gc_error *err)
{
    char *items[GC_MAX_DIMS];
    const int count = split_list(text, items, most, err);
    for (int i = 0; i < count; i++) {
        int64_t size;
        if (parse_integer(items[i], &size, err) < 0)
            return err->code;
        if (size < 0)
            return gc_fail(err, GC_ERR_INVALID, "%s is negative", items[i]);
        sizes[i] = (uint64_t)size;
    }
    return count;
}

#define SETTER(name) static int name(struct command *command, char *value, struct gc_error *err)

SETTER(set_socket)
{
    command->socket = value;
    return 0;
}

SETTER(set_json)
{
    return command->json = true;
}

SETTER(set_explain)
{
    return command->explain = true;
}

SETTER(set_prometheus)
{
    return command->prometheus = true;
}

SETTER(set_trace)
{
    command->trace = value;
    return 0;
}

SETTER(set_help)
{
    return command->help = true;
}

SETTER(set_version)
{
    return command->version = true;
}

SETTER(set_components_last)
{
    return command->read.components_last = true;
}

static int parse_choice(const char *value, const char *const *names, struct gc_error *err)
{
    return gc_expect_choice(GC_TEXT_OBJECT(value, strlen(value)), names, err);
}

static int parse_answer(const char *value, enum answer *answer, struct gc_error *err)
{
    const int index = parse_choice(value, (const char *[]){"yes", "no", NULL}, err);
    *answer = index ? ANSWER_NO : ANSWER_YES;
    return index;
}

/* A name or NumPy's code, such as f4, after any mark of byte order. */
SETTER(set_dtype)
{
    command->read.big_endian = *value == '>';
    value += *value && strchr("<>=|", *value);
    const int coded = strlen(value) == 2 ? gc_dtype_find(value[0], (size_t)(value[1] - '0')) : -1;
    return command->read.dtype = coded >= 0 ? coded : parse_choice(value, gc_dtype_names, err);
}

SETTER(set_header)
{
    return parse_answer(value, &command->read.header, err);
}

SETTER(set_comments)
{
    return parse_answer(value, &command->read.comments, err);
}

SETTER(set_missing)
{
    int count = 0;
    while (command->read.missing[count])
        count++;
    return split_list(value, command->read.missing + count, MAX_MISSING - count, err);
}

SETTER(set_offset)
{
    return parse_sizes(value, &command->read.offset_bytes, 1, err);
}

SETTER(set_order)
{
    const int order = parse_choice(value, (const char *[]){"C", "F", NULL}, err);
    command->read.raw.column_major = order == 1;
    return order;
}

SETTER(set_unpack_limit)
{
    static const char *const units[] = {"", "KiB", "MiB", "GiB", "TiB"};
    char *unit;
    double size = strtod(value, &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++, size *= 1024)
        if (strcmp(unit + strspn(unit, " "), units[i]) == 0 && size >= 1) {
            command->read.unpacked_bytes = size < 0x1p60 ? (uint64_t)size : UINT64_C(1) << 60;
            return 0;
        }
    return gc_fail(err, GC_ERR_INVALID, "takes a size, such as 500MiB or 8GiB");
}

SETTER(set_columns)
{
    command->read.columns = value;
    return 0;
}

SETTER(set_skip_rows)
{
    return parse_sizes(value, &command->read.skip_rows, 1, err);
}

SETTER(set_shape)
{
    return command->read.raw.ndim = parse_sizes(value, command->read.raw.shape, GC_MAX_DIMS, err);
}

SETTER(set_grid)
{
    const int count = parse_sizes(value, (uint64_t *)command->grid, 3, err);
    command->has_grid = true;
    return count >= 0 && count < 3 ? gc_fail(err, GC_ERR_INVALID, "takes NX,NY,NZ") : count;
}

SETTER(set_delimiter)
{
    const bool tab = strcmp(value, "tab") == 0 || strcmp(value, "\\t") == 0;
    const char *text = tab ? "\t" : strcmp(value, "space") == 0 ? " " : value;
    command->read.delimiter = *text;
    return strlen(text) == 1 ? 0
                             : gc_fail(err, GC_ERR_INVALID, "takes one character, tab or space");
}

SETTER(set_decimal)
{
    command->read.decimal = *value;
    return strlen(value) == 1 && strchr(".,", *value)
               ? 0
               : gc_fail(err, GC_ERR_INVALID, "takes . or ,");
}

SETTER(set_output)
{
    if (command->benchmark || !command->method->outputs[0])
        return gc_fail(err, GC_ERR_INVALID, "%s has no outputs", command_name(command));
    if (command->choice_count == GC_MAX_OUTPUTS)
        return gc_fail(err, GC_ERR_INVALID, "is given too many times");
    command->choices[command->choice_count++] = value;
    return 0;
}

const struct own_option own_options[] = {
    {"output", "[OUTPUT=]FILE",
     "also -o: send an output to @name, or a file in its extension's format", set_output,
     FOR_FILES},
    {"dtype", "TYPE", "convert every file to this type; text is float64 without it", set_dtype,
     FOR_FILES},
    {"columns", "LIST", "text, PLY: numbers from 0, ranges such as 0:128, or names", set_columns,
     FOR_FILES},
    {"skip-rows", "N", "text: pass over this many lines first", set_skip_rows, FOR_FILES},
    {"header", "yes|no", "text: whether the first row names the columns", set_header, FOR_FILES},
    {"comments", "yes|no", "text: whether lines that start with # are comments", set_comments,
     FOR_FILES},
    {"missing", "LIST", "text: more cells that mean NaN, such as -9999", set_missing, FOR_FILES},
    {"delimiter", "CHAR", "text: what separates cells, if the guess is wrong", set_delimiter,
     FOR_FILES},
    {"decimal", "CHAR", "text: the decimal mark, . or ,", set_decimal, FOR_FILES},
    {"shape", "N,N...", "files are raw bytes of this shape and --dtype; '>f4' is big-endian",
     set_shape, FOR_FILES},
    {"offset", "N", "raw bytes: pass over this many first", set_offset, FOR_FILES},
    {"order", "C|F", "raw bytes: F if the first axis varies fastest", set_order, FOR_FILES},
    {"unpack-limit", "SIZE", "the most that a compressed file may hold, such as 8GiB",
     set_unpack_limit, FOR_FILES},
    {"grid", "NX,NY,NZ", "files hold bricks of this grid", set_grid, FOR_FILES},
    {"components-last", NULL, "read [nx,ny,nz,3] files as the vector fields [3,nx,ny,nz]",
     set_components_last, FOR_FILES},
    {"explain", NULL, "say what bound the job, and what would help", set_explain, FOR_JOBS},
    {"trace", "FILE", "write the job's events in Chrome's trace format, for Perfetto", set_trace,
     FOR_JOBS},
    {"prometheus", NULL, "print them in Prometheus's text format", set_prometheus, FOR_STATS},
    {"socket", "PATH", "the daemon's socket; GCOMPUTE_SOCKET also sets it", set_socket},
    {"json", NULL, "print the whole result as JSON", set_json},
    {"help", NULL, "show this, or after a method its arguments", set_help},
    {"version", NULL, "show gcctl's version", set_version},
    {0},
};

bool own_option_applies(const struct own_option *option, const struct gc_method *method)
{
    if (option->scope == FOR_STATS)
        return method == &gc_method_stats;
    return option->scope == FOR_ALL || (method && method->is_job);
}
