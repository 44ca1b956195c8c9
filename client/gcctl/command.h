/* gcctl's command line. A method's options come from its field table. */
#pragma once

#include "client/gcctl/formats/formats.h"
#include "proto/methods.h"

#define MAX_ARGUMENTS 72

enum exit_status { EXIT_DONE, EXIT_REFUSED, EXIT_USAGE, EXIT_NO_DAEMON, EXIT_FAILED };

struct command;
struct gc_client;

/* A command that makes many requests. */
struct tool {
    const char *name, *word_name, *help; /* the second names the one word that it takes, if any */
    enum exit_status (*run)(const struct command *command, struct gc_client *client,
                            struct gc_error *err);
    void (*print_help)(void);
};
extern const struct tool tool_study, tool_doctor, *const tools[]; /* ends with NULL */

struct command {
    const struct gc_method *method;    /* NULL for a tool, and maybe with help or version */
    const struct gc_method *benchmark; /* compare or tune, of that method */
    const struct tool *tool;
    const char *tool_word;
    const char *socket, *trace;
    bool help, version, json, explain, prometheus;
    struct read_options read;
    bool has_grid;
    int64_t grid[3];
    int argument_count;
    struct argument {
        const struct gc_field *field;
        char *text;
    } arguments[MAX_ARGUMENTS];
    const char *first_output;            /* from an -o that names no output */
    const char *outputs[GC_MAX_OUTPUTS]; /* for each: a file, "-", "@name" or NULL */

    int choice_count; /* each -o as it was typed, until the outputs are known */
    const char *choices[GC_MAX_OUTPUTS];
    struct gc_output_names output_names;
    /* For eval. Each NAME=VALUE is an argument with a field of its own. */
    union gc_args assigned; /* only its outputs */
    int input_count;
    struct input_field {
        struct gc_field field;
        char name[sizeof "inputs." + GC_WORD_SIZE];
    } inputs[GC_MAX_INPUTS + GC_MAX_NUMBERS];
};

/* gcctl's own options, beside those of the method. */
struct own_option {
    const char *name, *value_name, *help;
    int (*apply)(struct command *command, char *value, struct gc_error *err);
    enum { FOR_ALL, FOR_JOBS, FOR_FILES, FOR_STATS } scope;
};
extern const struct own_option own_options[]; /* ends with no name */

bool own_option_applies(const struct own_option *option, const struct gc_method *method);

/* The word after `gcctl`, or "". */
const char *command_name(const struct command *command);

/* Any failure is one of usage. The command points into argv. */
int command_parse(struct command *command, int argc, char **argv, struct gc_error *err);

/* Required arrays and names are given by position. */
bool field_is_positional(const struct gc_field *field);

/* The rest are options, but for `into`, `method` and `args`, which gcctl fills in itself. */
bool field_is_option(const struct gc_field *field);

/* Cuts a list at its commas, in place. Returns the number of items, or a negative code. */
int split_list(char *text, char **items, int most, struct gc_error *err);
int parse_integer(const char *text, int64_t *out, struct gc_error *err);

/* The file that the output of this name goes to, or NULL. */
const char *command_file_for(const struct command *command, const char *output);

/* The argument for the field of this name, or NULL if it was not given. */
const struct argument *command_argument(const struct command *command, const char *name);
