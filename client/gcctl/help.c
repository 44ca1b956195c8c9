#include "client/gcctl/help.h"

#include <ctype.h>

#define LEFT_WIDTH 26

static const char *const value_names[] = {
    [GC_FIELD_ARRAY] = "ARRAY", [GC_FIELD_NAME] = "NAME",  [GC_FIELD_WORD] = "WORD",
    [GC_FIELD_BOOL] = "",       [GC_FIELD_INT] = "N",      [GC_FIELD_REAL] = "X",
    [GC_FIELD_CHOICE] = "WORD", [GC_FIELD_FLAGS] = "LIST", [GC_FIELD_MAP] = "NAME=N,...",
    [GC_FIELD_TEXT] = "TEXT",
};

static struct gc_text spelling(const struct gc_field *field)
{
    struct gc_text out = {""};
    const bool positional = field_is_positional(field);
    gc_append(out.text, sizeof out.text, "%s%s", positional ? "" : "--", field->name);
    for (char *c = out.text; *c; c++)
        *c = (char)(positional ? toupper(*c) : *c == '_' ? '-' : *c);
    if (!positional)
        gc_append(out.text, sizeof out.text, " %s%s", value_names[field->type],
                  field->per_axis                       ? "[,Y,Z]"
                  : field->per_column || field->or_list ? "[,...]"
                                                        : "");
    return out;
}

static void print_names(const char *lead, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        printf("%s%s", i ? ", " : lead, names[i]);
}

static void print_fields(const struct gc_field *fields)
{
    for (const struct gc_field *field = fields; field->name; field++) {
        if (!field_is_option(field) && !field_is_positional(field))
            continue;
        printf("  %-*s%s", LEFT_WIDTH, spelling(field).text, field->help);
        if (field->initial)
            printf(" (%s)", field->initial);
        if (field->names) {
            printf(":\n%*s", LEFT_WIDTH + 4, "");
            print_names("", field->names);
        }
        putchar('\n');
    }
}

static void print_own_options(unsigned scope)
{
    for (const struct own_option *own = own_options; own->name; own++) {
        char left[LEFT_WIDTH + 1] = "";
        gc_append(left, sizeof left, "--%s %s", own->name, own->value_name ? own->value_name : "");
        if (own->scope == scope)
            printf("  %-*s%s\n", LEFT_WIDTH, left, own->help);
    }
}

static void print_method(const struct gc_method *method)
{
    printf("usage: gcctl %s%s", method->name, method->is_benchmark ? " METHOD ARRAY..." : "");
    for (const struct gc_field *field = method->fields; field->name && !method->is_benchmark;
         field++)
        if (field->required)
            printf(" %s", spelling(field).text);
    printf("%s [OPTION]...\n%c%s.\n\n",
           method == &gc_method_eval ? " [NAME=FILE | NAME=@ARRAY | NAME=NUMBER]..." : "",
           toupper(method->help[0]), method->help + 1);
    print_fields(method->fields);
    if (method == &gc_method_stats)
        print_own_options(FOR_STATS);
    if (!method->is_job)
        return;
    print_names("\nOutputs: ", method->outputs);
    puts("\nEvery job:");
    print_fields(gc_job_fields);
    print_own_options(FOR_JOBS);
    puts("\nFiles (an array is FILE, FILE:NAME, - for standard input, or @name):");
    print_own_options(FOR_FILES);
}

void help_print(const struct command *command)
{
    const struct tool *tool = command->tool;
    if (tool) {
        printf("usage: gcctl %s%s%s [--device WORD] [--json]\n%c%s.\n", tool->name,
               tool->word_name ? " " : "", tool->word_name ? tool->word_name : "",
               toupper(tool->help[0]), tool->help + 1);
        if (tool->print_help)
            tool->print_help();
        return;
    }
    if (command->benchmark || command->method) {
        print_method(command->benchmark ? command->benchmark : command->method);
        return;
    }
    puts("usage: gcctl [--socket PATH] METHOD ARRAY... [OPTION]...\n"
         "Runs a job on gcomputed, starting your own if none is listening.\n\nMethods:");
    for (const struct gc_method *const *each = gc_methods; *each; each++)
        if (!(*each)->per_connection)
            printf("  %-14s%s\n", (*each)->name, (*each)->help);
    for (const struct tool *const *each = tools; *each; each++)
        printf("  %-14s%s\n", (*each)->name, (*each)->help);
    puts("\nOptions:");
    print_own_options(FOR_ALL);
    puts("\nExample: gcctl reduce cloud.xyz --ops min,max,mean --axis 0\n"
         "Exit status: 0 done, 1 input refused, 2 wrong usage, 3 no daemon, 4 device or daemon "
         "failed");
}
