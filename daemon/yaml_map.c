#include "daemon/yaml_map.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <yaml.h>

struct reader {
    yaml_pair_fn *on_pair;
    void *context;
    void *seen;      /* a tsearch tree that owns the keys */
    const char *key; /* the one whose value comes next */
    bool in_map;
    int documents;
};

static int compare_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int on_key(struct reader *reader, const char *text, struct gc_error *err)
{
    if (tfind(text, &reader->seen, compare_text))
        return gc_fail(err, GC_ERR_INVALID, "%s is set twice", text);
    AUTO_FREE char *key = strdup(text);
    if (!key || !tsearch(key, &reader->seen, compare_text))
        return gc_fail_memory(err);
    reader->key = MOVE(key);
    return 0;
}

static int on_scalar(struct reader *reader, const yaml_event_t *event, struct gc_error *err)
{
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return gc_fail(err, GC_ERR_INVALID, "the text holds a NUL character");
    if (!reader->in_map && !*text)
        return 0;
    if (!reader->in_map)
        return gc_fail(err, GC_ERR_INVALID,
                       "expected 'key: value', with a space after the colon, but found '%.60s'",
                       text);
    if (!reader->key)
        return on_key(reader, text, err);
    return reader->on_pair(reader->context, MOVE(reader->key), text, err);
}

static int on_event(struct reader *reader, const yaml_event_t *event, struct gc_error *err)
{
    const bool opens_map = event->type == YAML_MAPPING_START_EVENT;
    if (event->type == YAML_SCALAR_EVENT)
        return on_scalar(reader, event, err);
    if (event->type == YAML_ALIAS_EVENT)
        return gc_fail(err, GC_ERR_INVALID, "aliases are not supported; write the value out");
    if (event->type == YAML_SEQUENCE_START_EVENT || (opens_map && reader->in_map))
        return reader->key ? gc_fail(err, GC_ERR_INVALID,
                                     "%s: expected one value, not a list or a map", reader->key)
                           : gc_fail(err, GC_ERR_INVALID, "expected 'key: value' lines");
    if (opens_map && reader->documents++)
        return gc_fail(err, GC_ERR_INVALID, "a second document begins; remove the '---'");
    if (opens_map || event->type == YAML_MAPPING_END_EVENT)
        reader->in_map = opens_map;
    return 0;
}

static int fail_syntax(const yaml_parser_t *parser, const char *path, struct gc_error *err)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return gc_fail_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return gc_fail(err, GC_ERR_INVALID, "%s: byte %zu: %s; save the file as UTF-8", path,
                       parser->problem_offset, parser->problem);
    return gc_fail(err, GC_ERR_INVALID, "%s:%zu: %s (each line is 'key: value', with no tabs)",
                   path, parser->problem_mark.line + 1, parser->problem);
}

int yaml_map_read(FILE *file, const char *path, yaml_pair_fn *on_pair, void *context,
                  struct gc_error *err)
{
    AUTO_FREE unsigned char *text = malloc(YAML_MAP_MAX_BYTES + 1);
    if (!text)
        return gc_fail_memory(err);
    const size_t size = fread(text, 1, YAML_MAP_MAX_BYTES + 1, file);
    if (ferror(file))
        return gc_fail(err, GC_ERR_INVALID, "%s: %s", path, strerror(errno));
    return yaml_map_parse(text, size, path, on_pair, context, err);
}

int yaml_map_parse(const void *text, size_t size, const char *path, yaml_pair_fn *on_pair,
                   void *context, struct gc_error *err)
{
    if (size > YAML_MAP_MAX_BYTES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "%s: the file is larger than 256 KiB", path);

    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return gc_fail_memory(err);
    yaml_parser_set_input_string(&parser, text, size);
    struct reader reader = {.on_pair = on_pair, .context = context};
    int rc = 0;
    for (bool more = true; more && rc == 0;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            rc = fail_syntax(&parser, path, err);
            break;
        }
        if (on_event(&reader, &event, err) < 0)
            rc = gc_error_prefix(err, "%s:%zu", path, event.start_mark.line + 1);
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    tdestroy(reader.seen, free);
    yaml_parser_delete(&parser);
    return rc;
}

size_t yaml_map_write(const char *const *texts, size_t count, char *out, size_t size)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    size_t written = 0;
    if (!yaml_emitter_initialize(&emitter))
        return 0;
    yaml_emitter_set_output_string(&emitter, (unsigned char *)out, size, &written);
    yaml_emitter_set_width(&emitter, -1);
#define EMIT(kind, ...)                                                                            \
    (yaml_##kind##_event_initialize(&event, ##__VA_ARGS__) && yaml_emitter_emit(&emitter, &event))
    bool ok = EMIT(stream_start, YAML_UTF8_ENCODING) &&
              EMIT(document_start, NULL, NULL, NULL, true) &&
              EMIT(mapping_start, NULL, NULL, true, YAML_BLOCK_MAPPING_STYLE);
    for (size_t i = 0; i < count && ok; i++)
        ok = EMIT(scalar, NULL, NULL, (const yaml_char_t *)texts[i], -1, true, true,
                  YAML_ANY_SCALAR_STYLE);
    ok = ok && EMIT(mapping_end) && EMIT(document_end, true) && EMIT(stream_end);
    yaml_emitter_delete(&emitter);
    return ok ? written : 0;
}
