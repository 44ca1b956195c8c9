#include "client/gcctl/arguments.h"

#include "client/gcctl/print.h"

#define MAX_ITEMS 32

/* In a benchmark, the job's own arguments go inside `args`. */
static struct gc_text key_for(const struct command *command, const struct gc_field *field)
{
    struct gc_text key = {""};
    for (const struct gc_field *own = command->method->fields; command->benchmark && own->name;
         own++)
        if (own == field)
            gc_append(key.text, sizeof key.text, "args.");
    gc_append(key.text, sizeof key.text, "%s", field->name);
    return key;
}

static int set_file(const struct command *command, const struct argument *argument,
                    gc_request *request, struct file_array *file, struct gc_error *err)
{
    const struct gc_text key = key_for(command, argument->field);
    const char *name = key.text;
    struct read_options options = command->read;
    if (!strcmp(argument->field->name, "mask") || !strcmp(argument->field->name, "exclude"))
        options.columns = NULL; /* those are of the points */
    const int rc = file_array_read(argument->text, &options, file, err);
    clear_progress();
    if (rc < 0)
        return rc;
    for (const char *note = strtok(file->notes, "\n"); note; note = strtok(NULL, "\n"))
        print_message("warning: %s: %s", argument->text, note);
    const struct gc_layout *layout = &file->layout;
    gc_set_array(request, name, gc_dtype_names[layout->dtype], layout->ndim,
                 (const int64_t *)layout->shape, file->data);
    if (layout->column_major)
        gc_set_column_major(request, name);
    if (command->has_grid)
        gc_set_grid(request, name, command->grid);
    return 0;
}

static int set_knobs(char **items, int count, gc_request *request, struct gc_error *err)
{
    for (int i = 0; i < count; i++) {
        char *value = items[i];
        int64_t number;
        strsep(&value, "=");
        if (parse_integer(value ? value : "", &number, err) < 0)
            return gc_error_prefix(err, "%s", items[i]);
        gc_set_knob(request, items[i], number);
    }
    return 0;
}

static int set_numbers(const struct gc_field *field, const char *name, char **items, int count,
                       gc_request *request, struct gc_error *err)
{
    int64_t integers[MAX_ITEMS] = {0};
    double reals[MAX_ITEMS] = {0};
    const bool whole = field->type == GC_FIELD_INT;
    for (int i = 0; i < count; i++) {
        char *end;
        reals[i] = strtod(items[i], &end);
        if (whole && parse_integer(items[i], &integers[i], err) < 0)
            return err->code;
        if (end == items[i] || *end)
            return gc_fail(err, GC_ERR_INVALID, "'%s' is not a number", items[i]);
    }
    if (whole && (field->per_axis || count > 1))
        gc_set_ints(request, name, integers, (size_t)count);
    else if (field->per_axis || field->per_column)
        gc_set_reals(request, name, reals, (size_t)count);
    else if (whole)
        gc_set_int(request, name, integers[0]);
    else
        gc_set_real(request, name, reals[0]);
    return 0;
}

/* With no text, the option alone means true. */
static int set_bool(const char *name, const char *text, gc_request *request, struct gc_error *err)
{
    const bool value = !text || strcmp(text, "true") == 0;
    if (!value && strcmp(text, "false") != 0)
        return gc_fail(err, GC_ERR_INVALID, "takes true or false, not '%s'", text);
    gc_set_bool(request, name, value);
    return 0;
}

static int set_value(const struct gc_field *field, const char *name, char *text,
                     gc_request *request, struct gc_error *err)
{
    char *items[MAX_ITEMS] = {text};
    const bool is_list = field->per_axis || field->or_list || field->per_column ||
                         field->type == GC_FIELD_FLAGS || field->type == GC_FIELD_MAP;
    const int count = is_list ? split_list(text, items, MAX_ITEMS, err) : 1;
    if (count < 0)
        return count;
    if (field->type == GC_FIELD_INT || field->type == GC_FIELD_REAL)
        return set_numbers(field, name, items, count, request, err);
    if (field->type == GC_FIELD_MAP)
        return set_knobs(items, count, request, err);
    if (field->type == GC_FIELD_BOOL)
        return set_bool(name, text, request, err);
    if (is_list)
        gc_set_texts(request, name, (const char *const *)items, (size_t)count);
    else
        gc_set_text(request, name, text + (*text == '@'));
    return 0;
}

static bool is_file(const struct argument *argument)
{
    return argument->field->type == GC_FIELD_ARRAY && *argument->text != '@' &&
           strcmp(argument->field->name, "name") != 0;
}

/* The first output is the method's, or where a list picks the outputs, the first in that list,
 * which split_list has by now cut after its first item. */
static int first_output(const struct command *command)
{
    const char *const *outputs = command->method->outputs;
    for (const struct argument *a = command->arguments;
         a < command->arguments + command->argument_count; a++)
        for (int i = 0; a->field->names == outputs && outputs[i]; i++)
            if (strcmp(outputs[i], a->text + strspn(a->text, " ")) == 0)
                return i;
    return 0;
}

static int set_outputs(struct command *command, gc_request *request, struct gc_error *err)
{
    const char **outputs = command->outputs;
    if (command->first_output) {
        const char **slot = &outputs[first_output(command)];
        if (*slot)
            return gc_fail(err, GC_ERR_INVALID, "-o is given twice for the first output");
        *slot = command->first_output;
    }
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        if (!outputs[i])
            continue;
        bool shared = command->trace && strcmp(outputs[i], command->trace) == 0;
        for (int j = 0; j < i; j++)
            shared |= outputs[j] && strcmp(outputs[i], outputs[j]) == 0;
        if (shared)
            return gc_fail(err, GC_ERR_INVALID, "two things would be written to %s", outputs[i]);
        if (*outputs[i] == '@')
            gc_set_into(request, command->output_names.list[i], outputs[i] + 1);
    }
    return 0;
}

/* Ignoring one would give the answer for other data than was meant. */
static int check_file_options(const struct command *command, const struct input_files *files,
                              struct gc_error *err)
{
    const struct read_options *read = &command->read;
    bool has_text = false, has_raw = false, has_columns = false, has_four_axes = false;
    for (int i = 0; i < files->count; i++) {
        has_text |= files->arrays[i].is_text;
        has_raw |= files->arrays[i].is_raw;
        has_columns |= files->arrays[i].has_columns;
        has_four_axes |= files->arrays[i].layout.ndim == 4;
    }
    const struct {
        const char *name, *kind;
        bool is_unused;
    } options[] = {
        {"columns", "text files and PLY", read->columns && !has_columns},
        {"header", "text files", read->header && !has_text},
        {"comments", "text files", read->comments && !has_text},
        {"missing", "text files", read->missing[0] && !has_text},
        {"skip-rows", "text files", read->skip_rows && !has_text},
        {"delimiter", "text files", read->delimiter && !has_text},
        {"decimal", "text files", read->decimal && !has_text},
        {"shape", "files of raw bytes", read->raw.ndim && !has_raw},
        {"offset", "files of raw bytes", read->offset_bytes && !has_raw},
        {"order", "files of raw bytes", read->raw.column_major && !has_raw},
        {"dtype with '>'", "files of raw bytes", read->big_endian && !has_raw},
        {"dtype", "files that are read", read->dtype >= 0 && !files->count},
        {"grid", "files that are read", command->has_grid && !files->count},
        {"components-last", "files that are read as [nx, ny, nz, 3]",
         read->components_last && !has_four_axes},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].is_unused)
            return gc_fail(err, GC_ERR_INVALID, "--%s is for %s, and no input is one",
                           options[i].name, options[i].kind);
    return 0;
}

enum exit_status arguments_set(struct command *command, gc_request *request,
                               struct input_files *files, struct gc_error *err)
{
    const struct argument *end = command->arguments + command->argument_count;
    for (const struct argument *a = command->arguments; a < end; a++)
        if (!is_file(a) &&
            set_value(a->field, key_for(command, a->field).text, a->text, request, err) < 0) {
            gc_error_prefix(err, "%s", a->field->name);
            return EXIT_USAGE;
        }
    if (command->benchmark)
        gc_set_text(request, "method", command->method->name);
    if (command->explain)
        gc_set_bool(request, "await_ceilings", true);
    if (set_outputs(command, request, err) < 0)
        return EXIT_USAGE;
    for (const struct argument *a = command->arguments; a < end; a++)
        if (is_file(a) && set_file(command, a, request, files->arrays + files->count++, err) < 0)
            return EXIT_REFUSED;
    return check_file_options(command, files, err) < 0 ? EXIT_USAGE : EXIT_DONE;
}
