/* Streamed, since a tree of Jansson's would hold no uint64 and take 30 bytes for each number. */
#include "client/gcctl/json.h"

#include "client/gcctl/output.h"

#include <jansson.h>
#include <math.h>

static void print_text(const char *text)
{
    json_t *string = json_string(text);
    if (json_dumpf(string, stdout, JSON_ENCODE_ANY) < 0)
        fputs("null", stdout);
    json_decref(string);
}

static void print_number(enum gc_dtype dtype, long double value)
{
    const struct number_text number = exact_text(dtype, value);
    if (dtype == GC_BOOL)
        fputs(value != 0 ? "true" : "false", stdout);
    else if (!isfinite(value))
        printf("\"%s\"", number.text);
    else
        printf("%s%s", number.text,
               gc_dtype_kind(dtype) == 'f' && !strpbrk(number.text, ".e") ? ".0" : "");
}

static void print_nested(const struct output *array, int axis, uint64_t *next)
{
    if (axis == array->layout.ndim) {
        print_number(array->layout.dtype, output_at(array, (*next)++));
        return;
    }
    putchar('[');
    for (uint64_t i = 0; i < array->layout.shape[axis]; i++) {
        fputs(i ? ", " : "", stdout);
        print_nested(array, axis + 1, next);
    }
    putchar(']');
}

/* `file` is where the value was written, if it was. */
static void print_value(const gc_value *value, const char *file, const struct command *command)
{
    struct output array;
    const enum gc_type type = gc_type_of(value);
    if (output_of(value, &array) && array.data && !(file && type == GC_MAP)) {
        print_nested(&array, 0, &(uint64_t){0});
    } else if (type == GC_TEXT || (type == GC_BYTES && file)) {
        print_text(type == GC_TEXT ? gc_text(value) : file);
    } else if (type == GC_LIST || type == GC_MAP) {
        putchar(type == GC_MAP ? '{' : '[');
        for (size_t i = 0; i < gc_length(value); i++) {
            const char *key = gc_key_at(value, i);
            fputs(i ? ", " : "", stdout);
            if (key) {
                print_text(gc_type_of(gc_at(value, i)) == GC_BYTES ? "file" : key);
                fputs(": ", stdout);
            }
            print_value(gc_at(value, i), command ? command_file_for(command, key) : file, NULL);
        }
        putchar(type == GC_MAP ? '}' : ']');
    } else {
        fputs("null", stdout);
    }
}

void json_print_result(const struct command *command, const gc_value *result)
{
    print_value(result, NULL, command);
    putchar('\n');
}

void json_print_value(const gc_value *value)
{
    print_value(value, NULL, NULL);
}
