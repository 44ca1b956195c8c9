#include "client/gcctl/command.h"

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

static int find_name(const char *const *names, const char *text, size_t length,
                     struct gc_error *err)
{
    for (int i = 0; names[i]; i++)
        if (strlen(names[i]) == length && strncmp(names[i], text, length) == 0)
            return i;
    gc_error_set(err, GC_ERR_INVALID, "'%.*s' is not one of", (int)length, text);
    for (int i = 0; names[i]; i++)
        gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "", names[i]);
    return GC_ERR_INVALID;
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

SETTER(set_dtype)
{
    return command->read.dtype = find_name(gc_dtype_names, value, strlen(value), err);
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
    if (!command->method->outputs[0])
        return gc_fail(err, GC_ERR_INVALID, "%s has no outputs", command->method->name);
    const size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz_");
    const bool named = length && value[length] == '=';
    const int index = named ? find_name(command->method->outputs, value, length, err) : 0;
    if (index < 0)
        return index;
    const char **slot = named ? &command->outputs[index] : &command->first_output;
    if (*slot)
        return gc_fail(err, GC_ERR_INVALID, "is given twice for one output; use -o OUTPUT=FILE");
    *slot = named ? value + length + 1 : value;
    return 0;
}

const struct own_option own_options[] = {
    {"output", "[OUTPUT=]FILE", "also -o: send an output to .npy, .csv or @name", set_output, true},
    {"dtype", "TYPE", "convert every file to this type; text is float64 without it", set_dtype,
     true},
    {"columns", "LIST", "text: numbers from 0, ranges such as 0:128, or header names", set_columns,
     true},
    {"skip-rows", "N", "text: pass over this many lines first", set_skip_rows, true},
    {"delimiter", "CHAR", "text: what separates cells, if the guess is wrong", set_delimiter, true},
    {"decimal", "CHAR", "text: the decimal mark, . or ,", set_decimal, true},
    {"shape", "N,N...", "files are raw bytes of this shape and of --dtype", set_shape, true},
    {"grid", "NX,NY,NZ", "files hold bricks of this grid", set_grid, true},
    {"components-last", NULL, "read [nx,ny,nz,3] files as the vector fields [3,nx,ny,nz]",
     set_components_last, true},
    {"socket", "PATH", "the daemon's socket; GCOMPUTE_SOCKET also sets it", set_socket},
    {"json", NULL, "print the whole result as JSON", set_json},
    {"help", NULL, "show this, or after a method its arguments", set_help},
    {"version", NULL, "show gcctl's version", set_version},
    {0},
};

bool field_is_positional(const struct gc_field *field)
{
    return field->required && (field->type == GC_FIELD_ARRAY || field->type == GC_FIELD_NAME);
}

bool field_is_option(const struct gc_field *field)
{
    return !field_is_positional(field) && strcmp(field->name, "into") != 0;
}

/* An option's name may have dashes where a field's has underscores. */
static bool spells(const char *typed, const char *name)
{
    for (; *typed && *name; typed++, name++)
        if (*typed != *name && !(strchr("-_", *typed) && strchr("-_", *name)))
            return false;
    return *typed == *name;
}

static const struct gc_field *find_field(const struct gc_method *method, const char *typed)
{
    for (int table = 0; method && table < 1 + method->is_job; table++)
        for (const struct gc_field *f = table ? gc_job_fields : method->fields; f->name; f++)
            if (field_is_option(f) && spells(typed, f->name))
                return f;
    return NULL;
}

const struct argument *command_argument(const struct command *command, const char *name)
{
    for (int i = 0; i < command->argument_count; i++)
        if (strcmp(command->arguments[i].field->name, name) == 0)
            return &command->arguments[i];
    return NULL;
}

/* `next` is the rest of argv. Returns how many of its words the option took. */
static int take_option(struct command *command, char *name, char **next, struct gc_error *err)
{
    char *value = name;
    strsep(&value, "=");
    const bool is_job = command->method && command->method->is_job;
    const struct own_option *own = own_options;
    while (own->name && !(spells(name, own->name) && (is_job || !own->for_jobs)))
        own++;
    const struct gc_field *field = own->name ? NULL : find_field(command->method, name);
    if (!own->name && !field)
        return gc_fail(err, GC_ERR_INVALID, "%s has no option --%s",
                       command->method ? command->method->name : "before the method, gcctl", name);

    const bool takes_value = field ? field->type != GC_FIELD_BOOL : own->value_name != NULL;
    const bool takes_next = takes_value && !value;
    if (takes_next ? !(value = *next) : !takes_value && value)
        return gc_fail(err, GC_ERR_INVALID, "--%s %s value", name, value ? "takes no" : "needs a");
    if (field && command_argument(command, field->name))
        return gc_fail(err, GC_ERR_INVALID, "--%s is given twice", name);
    if (field)
        command->arguments[command->argument_count++] = (struct argument){field, value};
    else if (own->apply(command, value, err) < 0)
        return gc_error_prefix(err, "--%s", name);
    return takes_next;
}

static int take_word(struct command *command, char *word, struct gc_error *err)
{
    if (!command->method && strcmp(word, "help") == 0)
        return set_help(command, NULL, err);
    if (!command->method) {
        command->method = gc_method_find(word);
        if (command->method && !command->method->per_connection)
            return 0;
        command->method = NULL;
        return gc_fail(err, GC_ERR_INVALID, "there is no method '%s'", word);
    }
    for (const struct gc_field *field = command->method->fields; field->name; field++)
        if (field_is_positional(field) && !command_argument(command, field->name)) {
            command->arguments[command->argument_count++] = (struct argument){field, word};
            return 0;
        }
    return gc_fail(err, GC_ERR_INVALID, "%s does not take '%s'; a list has commas and no spaces",
                   command->method->name, word);
}

int command_parse(struct command *command, int argc, char **argv, struct gc_error *err)
{
    *command = (struct command){.read.dtype = -1};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], output[] = "output", help[] = "help";
        char *name = strcmp(word, "-o") == 0 ? output : strcmp(word, "-h") == 0 ? help : NULL;
        int taken = 0;
        if (options_ended || word[0] != '-' || !word[1])
            taken = take_word(command, word, err) < 0 ? err->code : 0;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            taken =
                take_option(command, name ? name : word + 1 + (word[1] == '-'), argv + i + 1, err);
        if (taken < 0)
            return taken;
        i += taken;
    }
    if (command->help || command->version)
        return 0;
    if (!command->method)
        return gc_fail(err, GC_ERR_INVALID, "name a method");
    for (const struct gc_field *field = command->method->fields; field->name; field++)
        if (field->required && !command_argument(command, field->name))
            return gc_fail(err, GC_ERR_INVALID, "%s needs %s%s: %s", command->method->name,
                           field_is_positional(field) ? "" : "--", field->name, field->help);
    return 0;
}

const char *command_file_for(const struct command *command, const char *output)
{
    for (int i = 0; command->method->outputs[i]; i++)
        if (strcmp(command->method->outputs[i], output) == 0)
            return command->outputs[i] && *command->outputs[i] != '@' ? command->outputs[i] : NULL;
    return NULL;
}
