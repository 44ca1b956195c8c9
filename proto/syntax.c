#include "proto/syntax.h"

#include "proto/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 31
#define LONGEST_NUMBER 63

/* After a failure the token is the end of the text, so every loop ends. */
struct parser {
    struct gc_syntax *syntax;
    struct gc_span token;
    int depth, brackets;
    struct gc_error *err;
    struct gc_syntax_node spare; /* which stands for any that could not be made */
};

bool gc_span_is(struct gc_span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

static bool is_in_name(char c)
{
    return isascii(c) && (isalnum(c) || c == '_');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool gc_is_identifier(struct gc_span span)
{
    bool is = span.length > 0 && span.length <= LONGEST_NAME && !is_digit(*span.start);
    for (size_t i = 0; is && i < span.length; i++)
        is = is_in_name(span.start[i]);
    return is;
}

int gc_syntax_locate(struct gc_span text, const char *place, struct gc_error *err)
{
    int line = 1, column = 1;
    for (const char *at = text.start; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    return gc_error_prefix(err, "line %d, column %d", line, column);
}

static const char *end_of(const struct parser *p)
{
    return p->syntax->text.start + p->syntax->text.length;
}

static void fail(struct parser *p, const char *why)
{
    if (!p->err->code) {
        gc_error_set(p->err, GC_ERR_INVALID, "%s", why);
        gc_syntax_locate(p->syntax->text, p->token.start, p->err);
    }
    p->token = (struct gc_span){end_of(p), 0};
}

static void fail_expecting(struct parser *p, const char *wanted)
{
    const struct gc_span t = p->token;
    const bool is_logic = gc_span_is(t, "and") || gc_span_is(t, "or") || gc_span_is(t, "not");
    char why[160];
    if (t.length == 0 || *t.start == '\n')
        snprintf(why, sizeof why, "expected %s, but the %s ends", wanted,
                 t.length ? "line" : "expression");
    else if (!isascii(*t.start) || !isprint(*t.start))
        snprintf(why, sizeof why, "expected %s, but found a character that is not plain ASCII",
                 wanted);
    else
        snprintf(why, sizeof why, "expected %s, but found '%.*s'%s", wanted,
                 (int)min_u64(t.length, 32), t.start,
                 is_logic              ? "; use &, | and ~"
                 : gc_span_is(t, "if") ? "; use where"
                 : gc_span_is(t, ".")  ? "; call a function by its name alone, as in mean(x)"
                 : gc_span_is(t, "=")  ? "; assign as in x = x + 1, and compare with =="
                                       : "");
    fail(p, why);
}

static size_t token_length(const char *at, const char *end)
{
    static const char *const long_ones[] = {"...", "**", "//", "<=", ">=", "==", "!="};
    const bool is_number = is_digit(*at) || (*at == '.' && at + 1 < end && is_digit(at[1]));
    const char *past = at;
    while (past < end &&
           (is_in_name(*past) || (is_number && (*past == '.' || ((*past == '-' || *past == '+') &&
                                                                 (past[-1] | 32) == 'e')))))
        past++;
    for (size_t i = 0; i < COUNT_OF(long_ones) && past == at; i++)
        if ((size_t)(end - at) >= strlen(long_ones[i]) &&
            !memcmp(at, long_ones[i], strlen(long_ones[i])))
            return strlen(long_ones[i]);
    return past > at ? (size_t)(past - at) : 1;
}

/* Returns the token that it leaves. */
static struct gc_span advance(struct parser *p)
{
    const struct gc_span old = p->token;
    const char *at = old.start + old.length, *end = end_of(p);
    p->brackets += (gc_span_is(old, "(") || gc_span_is(old, "[")) -
                   (gc_span_is(old, ")") || gc_span_is(old, "]"));
    for (bool in_comment = false; at < end; at++) {
        in_comment = *at != '\n' && (in_comment || *at == '#');
        if (!in_comment && *at != ' ' && *at != '\t' && *at != '\r' &&
            !(*at == '\n' && p->brackets))
            break;
    }
    p->token = (struct gc_span){at, at < end ? token_length(at, end) : 0};
    return old;
}

static bool is_at(const struct parser *p, const char *text)
{
    return gc_span_is(p->token, text);
}

static bool take(struct parser *p, const char *text)
{
    return is_at(p, text) && advance(p).length;
}

static void expect(struct parser *p, const char *text, const char *wanted)
{
    if (!take(p, text))
        fail_expecting(p, wanted);
}

static struct gc_syntax_node *make(struct parser *p, enum gc_syntax_kind kind, struct gc_span token,
                                   struct gc_syntax_node *child)
{
    if (p->syntax->count == GC_MAX_SYNTAX_NODES)
        fail(p, "the expression has over 1024 parts");
    struct gc_syntax_node *node = p->err->code ? &p->spare : &p->syntax->nodes[p->syntax->count++];
    *node = (struct gc_syntax_node){kind, token, child};
    return node;
}

static struct gc_syntax_node *parse_number(struct parser *p)
{
    char text[LONGEST_NUMBER + 1] = "", *end;
    for (size_t i = 0, length = 0; i < p->token.length && length < LONGEST_NUMBER; i++)
        if (p->token.start[i] != '_')
            text[length++] = p->token.start[i];
    const bool is_whole = !text[strspn(text, "0123456789")];
    struct gc_syntax_node *node =
        make(p, is_whole ? GC_SYNTAX_INTEGER : GC_SYNTAX_REAL, p->token, NULL);
    errno = 0;
    if (is_whole)
        node->integer = strtoull(text, &end, 10);
    else
        node->real = strtod(text, &end);
    if (*end || strpbrk(text, "xX") || p->token.length > LONGEST_NUMBER)
        fail_expecting(p, "a decimal number");
    else if (is_whole && errno)
        fail(p, "the integer does not fit in 64 bits");
    advance(p);
    return node;
}

static struct gc_syntax_node *parse_expression(struct parser *p);
typedef struct gc_syntax_node *item_parser(struct parser *p);

/* Up to the closing bracket, which it takes. */
static struct gc_syntax_node *parse_items(struct parser *p, item_parser *parse_item,
                                          const char *closer)
{
    struct gc_syntax_node *first = NULL;
    for (struct gc_syntax_node **link = &first; !is_at(p, closer); link = &(*link)->next) {
        *link = parse_item(p);
        if (!take(p, ","))
            break;
    }
    expect(p, closer, *closer == ')' ? "',' or ')'" : "',' or ']'");
    return first;
}

static struct gc_syntax_node *parse_argument(struct parser *p)
{
    struct gc_syntax_node *node = parse_expression(p);
    if (node->kind == GC_SYNTAX_NAME && take(p, "=")) {
        node->kind = GC_SYNTAX_KEYWORD;
        node->child = parse_expression(p);
    }
    return node;
}

static struct gc_syntax_node *parse_bound(struct parser *p)
{
    return is_at(p, ":") || is_at(p, ",") || is_at(p, "]")
               ? make(p, GC_SYNTAX_OMITTED, p->token, NULL)
               : parse_expression(p);
}

static struct gc_syntax_node *parse_index(struct parser *p)
{
    if (is_at(p, "..."))
        return make(p, GC_SYNTAX_ELLIPSIS, advance(p), NULL);
    const struct gc_span token = p->token;
    struct gc_syntax_node *start = is_at(p, ":") ? parse_bound(p) : parse_expression(p);
    if (!take(p, ":"))
        return start;
    struct gc_syntax_node *stop = start->next = parse_bound(p);
    stop->next = take(p, ":") ? parse_bound(p) : make(p, GC_SYNTAX_OMITTED, p->token, NULL);
    return make(p, GC_SYNTAX_SLICE, token, start);
}

static struct gc_syntax_node *parse_atom(struct parser *p)
{
    const struct gc_span token = p->token;
    if (token.length && (is_digit(*token.start) ||
                         (*token.start == '.' && token.length > 1 && is_digit(token.start[1]))))
        return parse_number(p);
    if (take(p, "(")) {
        struct gc_syntax_node *first = parse_expression(p);
        if (take(p, ",")) {
            first->next = parse_items(p, parse_expression, ")");
            return make(p, GC_SYNTAX_TUPLE, token, first);
        }
        expect(p, ")", "')'");
        return first;
    }
    if (!gc_is_identifier(token) || is_at(p, "not"))
        fail_expecting(p,
                       token.length > LONGEST_NAME ? "a name of up to 31 characters" : "a value");
    advance(p);
    return take(p, "(") ? make(p, GC_SYNTAX_CALL, token, parse_items(p, parse_argument, ")"))
                        : make(p, GC_SYNTAX_NAME, token, NULL);
}

static struct gc_syntax_node *make_binary(struct parser *p, struct gc_span token,
                                          struct gc_syntax_node *left, struct gc_syntax_node *right)
{
    left->next = right;
    return make(p, GC_SYNTAX_OPERATOR, token, left);
}

/* Every nesting passes through here. */
static struct gc_syntax_node *parse_factor(struct parser *p)
{
    if (++p->depth > GC_MAX_SYNTAX_DEPTH)
        fail(p, "the expression is nested more than 48 deep");
    struct gc_span token = p->token;
    struct gc_syntax_node *node = &p->spare;
    if (take(p, "-") || take(p, "+") || take(p, "~")) {
        node = make(p, GC_SYNTAX_OPERATOR, token, parse_factor(p));
    } else if (!p->err->code) {
        for (node = parse_atom(p); token = p->token, take(p, "[");) {
            node->next = parse_items(p, parse_index, "]");
            node = make(p, GC_SYNTAX_INDEX, token, node);
        }
        if (take(p, "**"))
            node = make_binary(p, token, node, parse_factor(p));
    }
    p->depth--;
    return node;
}

/* How tightly the token binds as an operator, from 1 for a comparison; or 0. */
static int precedence(const struct parser *p)
{
    static const char *const levels[][7] = {
        {"<", "<=", ">", ">=", "==", "!="}, {"|"}, {"^"}, {"&"}, {"+", "-"}, {"*", "/", "//", "%"}};
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        for (const char *const *text = levels[level]; *text; text++)
            if (is_at(p, *text))
                return (int)level + 1;
    return 0;
}

static struct gc_syntax_node *parse_above(struct parser *p, int least)
{
    struct gc_syntax_node *left = parse_factor(p);
    for (int level; (level = precedence(p)) > least;) {
        const struct gc_span token = advance(p);
        left = make_binary(p, token, left, parse_above(p, level));
        if (level == 1 && precedence(p) == 1)
            fail(p,
                 "comparisons do not chain, and bind less than & and |; write (a < b) & (b < c)");
    }
    return left;
}

static struct gc_syntax_node *parse_expression(struct parser *p)
{
    return parse_above(p, 0);
}

/* One expression, or a tuple of them. */
static struct gc_syntax_node *parse_values(struct parser *p)
{
    const struct gc_span token = p->token;
    struct gc_syntax_node *first = parse_expression(p), *last = first;
    if (!is_at(p, ","))
        return first;
    while (take(p, ","))
        last = last->next = parse_expression(p);
    return make(p, GC_SYNTAX_TUPLE, token, first);
}

static struct gc_syntax_node *parse_statement(struct parser *p)
{
    const struct gc_span token = p->token;
    struct gc_syntax_node *value = parse_values(p);
    if (!p->err->code && is_at(p, "=")) {
        struct gc_syntax_node *names = value->kind == GC_SYNTAX_TUPLE ? value->child : value;
        for (const struct gc_syntax_node *name = names; name; name = name->next)
            if (name->kind != GC_SYNTAX_NAME)
                fail(p, "only a name can be assigned to; to change some cells, use where");
        advance(p);
        value = parse_values(p);
        value->next = names;
    }
    if (p->token.length && !is_at(p, ";") && !is_at(p, "\n"))
        fail_expecting(p, "an operator, ';' or a new line");
    return make(p, GC_SYNTAX_STATEMENT, token, value);
}

int gc_syntax_parse(struct gc_span text, struct gc_syntax **out, struct gc_error *err)
{
    if (text.length > GC_MAX_EXPRESSION_BYTES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the expression has %zu bytes, and the limit is %d",
                       text.length, GC_MAX_EXPRESSION_BYTES);
    AUTO_FREE struct gc_syntax *syntax = malloc(sizeof *syntax);
    if (!syntax)
        return gc_fail_memory(err);
    syntax->text = text;
    syntax->statements = NULL;
    syntax->count = 0;
    const size_t mark = text.length >= 3 && memcmp(text.start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    struct parser p = {syntax, {text.start + mark, 0}, .err = err};
    err->code = 0;
    advance(&p);
    for (struct gc_syntax_node **link = &syntax->statements; p.token.length;)
        if (!take(&p, ";") && !take(&p, "\n")) {
            *link = parse_statement(&p);
            link = &(*link)->next;
        }
    if (!syntax->statements)
        fail(&p, "the expression is empty");
    *out = err->code ? NULL : MOVE(syntax);
    return err->code;
}
