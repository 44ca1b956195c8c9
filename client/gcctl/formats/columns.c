#include "client/gcctl/formats/columns.h"

#include <ctype.h>

struct item {
    const char *text;
    size_t length, first, end; /* end is SIZE_MAX for an open range */
    bool is_name;
};

static bool next_item(const char **list, struct item *item)
{
    if (!*list)
        return false;
    const char *text = *list + strspn(*list, " ");
    size_t length = strcspn(text, ",");
    *list = text[length] ? text + length + 1 : NULL;
    while (length && text[length - 1] == ' ')
        length--;
    char *end;
    *item = (struct item){text, length, strtoull(text, &end, 10)};
    item->end = item->first + 1;
    if (*end == ':')
        item->end = isdigit((unsigned char)*++end) ? strtoull(end, &end, 10) : SIZE_MAX;
    item->is_name = length == 0 || end != text + length || !strchr("0123456789:", *text);
    return true;
}

static bool is_named(const struct item *item, const char *name)
{
    return item->is_name && *name && strlen(name) == item->length &&
           memcmp(name, item->text, item->length) == 0;
}

bool columns_has_name(const char *list, const char *name)
{
    for (struct item item; next_item(&list, &item);)
        if (is_named(&item, name))
            return true;
    return false;
}

static int resolve(struct item *item, const char *const *names, size_t width, struct gc_error *err)
{
    size_t found = !item->is_name;
    for (size_t i = 0; names && i < width; i++)
        if (is_named(item, names[i]) && ++found)
            item->end = (item->first = i) + 1;
    if (found != 1) {
        gc_error_set(err, GC_ERR_INVALID, "--columns: %s named '%.*s'",
                     found ? "several columns are" : "no column is", (int)item->length, item->text);
        for (size_t i = 0; names && i < width; i++)
            gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "; the header has",
                      names[i]);
        return GC_ERR_INVALID;
    }
    if (item->end == SIZE_MAX)
        item->end = width;
    if (item->first >= item->end || item->end > width)
        return gc_fail(err, GC_ERR_INVALID,
                       "--columns %.*s is outside the %zu columns, which are 0:%zu",
                       (int)item->length, item->text, width, width);
    return 0;
}

int columns_pick(const char *list, const char *const *names, size_t width, struct columns *columns,
                 struct file_array *out, struct gc_error *err)
{
    out->has_columns = true;
    list = list ? list : ":";
    for (struct item item; next_item(&list, &item);) {
        if (resolve(&item, names, width, err) < 0)
            return err->code;
        size_t *indices =
            reallocarray(columns->indices, columns->count + item.end - item.first, sizeof *indices);
        if (!indices)
            return gc_fail_memory(err);
        for (columns->indices = indices; item.first < item.end;)
            indices[columns->count++] = item.first++;
    }
    if (names && !(out->labels = calloc(columns->count + 1, sizeof *out->labels)))
        return gc_fail_memory(err);
    for (size_t i = 0; names && i < columns->count; i++)
        if (!(out->labels[i] = strdup(names[columns->indices[i]])))
            return gc_fail_memory(err);
    return 0;
}
