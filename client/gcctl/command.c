#include "client/gcctl/command.h"

#include "proto/unpack.h"

const struct tool *const tools[] = {&tool_study, &tool_doctor, NULL};

bool field_is_positional(const struct gc_field *field)
{
    return field->required && (field->type == GC_FIELD_ARRAY || field->type == GC_FIELD_NAME ||
                               field->type == GC_FIELD_TEXT);
}

bool field_is_option(const struct gc_field *field)
{
    return !field_is_positional(field) && strcmp(field->name, "into") != 0 &&
           strcmp(field->name, "method") != 0 && strcmp(field->name, "args") != 0 &&
           strcmp(field->name, "inputs") != 0;
}

const char *command_name(const struct command *command)
{
    return command->tool        ? command->tool->name
           : command->benchmark ? command->benchmark->name
           : command->method    ? command->method->name
                                : "";
}

/* An option's name may have dashes where a field's has underscores. */
static bool spells(const char *typed, const char *name)
{
    for (; *typed && *name; typed++, name++)
        if (*typed != *name && !(strchr("-_", *typed) && strchr("-_", *name)))
            return false;
    return *typed == *name;
}

static const struct gc_field *find_field(const struct command *command, const char *typed)
{
    const struct gc_method *method = command->method;
    const struct gc_field *tables[] = {
        method ? method->fields : NULL, command->benchmark ? command->benchmark->fields : NULL,
        command->benchmark || (method && method->is_job) ? gc_job_fields : NULL};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct gc_field *f = tables[i]; f && f->name; f++)
            if (field_is_option(f) && spells(typed, f->name))
                return f;
    const msgpack_object *name = GC_TEXT_OBJECT(typed, strlen(typed));
    if (command->tool == &tool_study && strcmp(typed, "runs") == 0)
        return gc_field_find(gc_method_compare.fields, name);
    return command->tool && strcmp(typed, "device") == 0 ? gc_field_find(gc_job_fields, name)
                                                         : NULL;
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
    const struct own_option *own = own_options;
    while (own->name && !(spells(name, own->name) && own_option_applies(own, command->method)))
        own++;
    const struct gc_field *field = own->name ? NULL : find_field(command, name);
    if (!own->name && !field)
        return gc_fail(err, GC_ERR_INVALID, "%s has no option --%s",
                       command->method || command->tool ? command_name(command)
                                                        : "before the method, gcctl",
                       name);

    const bool takes_value = field ? field->type != GC_FIELD_BOOL : own->value_name != NULL;
    const bool takes_next = takes_value && !value;
    const bool may_have_value = takes_value || (field && field->is_tristate);
    if (takes_next ? !(value = *next) : !may_have_value && value)
        return gc_fail(err, GC_ERR_INVALID, "--%s %s value", name, value ? "takes no" : "needs a");
    if (field && command_argument(command, field->name))
        return gc_fail(err, GC_ERR_INVALID, "--%s is given twice", name);
    if (field)
        command->arguments[command->argument_count++] = (struct argument){field, value};
    else if (own->apply(command, value, err) < 0)
        return gc_error_prefix(err, "--%s", name);
    return takes_next;
}

static int take_method(struct command *command, const char *word, struct gc_error *err)
{
    const struct gc_method *method = gc_method_find(word);
    for (const struct tool *const *tool = tools; *tool && !command->benchmark; tool++)
        if (strcmp(word, (*tool)->name) == 0)
            command->tool = *tool;
    if (strcmp(word, "help") == 0)
        command->help = true;
    else if (method && command->benchmark && !method->outputs[0])
        return gc_fail(err, GC_ERR_INVALID, "%s takes a job with variants, such as reduce",
                       command->benchmark->name);
    else if (method && !method->per_connection)
        *(method->is_benchmark ? &command->benchmark : &command->method) = method;
    else if (!command->tool)
        return gc_fail(err, GC_ERR_INVALID, "there is no method '%s'", word);
    return 0;
}

/* A value that reads as a number is one; ./1 is a file. */
static int take_input(struct command *command, char *word, struct gc_error *err)
{
    const size_t length = strcspn(word, "=");
    if (!word[length] || !word[length + 1] || !gc_is_identifier((struct gc_span){word, length}))
        return gc_fail(
            err, GC_ERR_INVALID,
            "'%s' is not NAME=FILE, NAME=@ARRAY or NAME=NUMBER; the expression needs quotes", word);
    char *value = word + length + 1, *end;
    strtod(value, &end);
    const enum gc_field_type type = *end                                   ? GC_FIELD_ARRAY
                                    : value[strspn(value, "+-0123456789")] ? GC_FIELD_REAL
                                                                           : GC_FIELD_INT;
    int arrays = type == GC_FIELD_ARRAY;
    for (int i = 0; i < command->input_count; i++)
        arrays += command->inputs[i].field.type == GC_FIELD_ARRAY;
    if (arrays > GC_MAX_INPUTS || command->input_count + 1 - arrays > GC_MAX_NUMBERS)
        return gc_fail(err, GC_ERR_INVALID, "eval takes up to %d arrays and %d numbers",
                       GC_MAX_INPUTS, GC_MAX_NUMBERS);
    struct input_field *input = &command->inputs[command->input_count++];
    snprintf(input->name, sizeof input->name, "inputs.%.*s", (int)length, word);
    if (command_argument(command, input->name))
        return gc_fail(err, GC_ERR_INVALID, "%.*s is given twice", (int)length, word);
    input->field = (struct gc_field){input->name, type};
    command->arguments[command->argument_count++] = (struct argument){&input->field, value};
    return 0;
}

static int take_word(struct command *command, char *word, struct gc_error *err)
{
    if (command->tool && (command->tool_word || !command->tool->word_name))
        return gc_fail(err, GC_ERR_INVALID, "%s does not take '%s'", command->tool->name, word);
    if (command->tool) {
        command->tool_word = word;
        return 0;
    }
    if (!command->method)
        return take_method(command, word, err);
    for (const struct gc_field *field = command->method->fields; field->name; field++)
        if (field_is_positional(field) && !command_argument(command, field->name)) {
            command->arguments[command->argument_count++] = (struct argument){field, word};
            return 0;
        }
    if (command->method == &gc_method_eval)
        return take_input(command, word, err);
    return gc_fail(err, GC_ERR_INVALID, "%s does not take '%s'; a list has commas and no spaces",
                   command->method->name, word);
}

static int choose_output(struct command *command, const char *value, struct gc_error *err)
{
    const size_t length = strcspn(value, "=");
    const bool named = value[length] && gc_is_identifier((struct gc_span){value, length}) &&
                       (command->method == &gc_method_eval ||
                        strspn(value, "abcdefghijklmnopqrstuvwxyz_") == length);
    const int index =
        named ? gc_expect_choice(GC_TEXT_OBJECT(value, length), command->output_names.list, err)
              : 0;
    if (index < 0)
        return index;
    const char **slot = named ? &command->outputs[index] : &command->first_output;
    if (*slot)
        return gc_fail(err, GC_ERR_INVALID, "is given twice for one output; use -o OUTPUT=FILE");
    *slot = named ? value + length + 1 : value;
    return **slot == '@' ? 0 : file_check_writable(*slot, err);
}

static int find_outputs(struct command *command, struct gc_error *err)
{
    const struct argument *expression = command_argument(command, "expression");
    if (expression && gc_eval_outputs((struct gc_span){expression->text, strlen(expression->text)},
                                      command->assigned.eval.outputs, err) < 0)
        return err->code;
    command->output_names = gc_method_outputs(command->method, &command->assigned);
    for (int i = 0; i < command->choice_count; i++)
        if (choose_output(command, command->choices[i], err) < 0)
            return gc_error_prefix(err, "--output");
    return 0;
}

int command_parse(struct command *command, int argc, char **argv, struct gc_error *err)
{
    *command = (struct command){.read.dtype = -1};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], output[] = "output", help[] = "help";
        char *name = strcmp(word, "-o") == 0 ? output : strcmp(word, "-h") == 0 ? help : NULL;
        int taken = 0;
        if (options_ended || word[0] != '-' || !word[1] || word[1] == ':')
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
    if (command->help || command->version || command->tool)
        return 0;
    if (!command->method)
        return gc_fail(err, GC_ERR_INVALID,
                       command->benchmark ? "name a job, such as reduce" : "name a method");
    for (const struct gc_field *field = command->method->fields; field->name; field++)
        if (field->required && !command_argument(command, field->name))
            return gc_fail(err, GC_ERR_INVALID, "%s needs %s%s: %s", command->method->name,
                           field_is_positional(field) ? "" : "--", field->name, field->help);
    return find_outputs(command, err);
}

const char *command_file_for(const struct command *command, const char *output)
{
    for (int i = 0; command->output_names.list[i]; i++)
        if (strcmp(command->output_names.list[i], output) == 0)
            return command->outputs[i] && *command->outputs[i] != '@' ? command->outputs[i] : NULL;
    return NULL;
}
