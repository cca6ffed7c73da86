// Parses Jinja's statements, and lays the tree out for the runtime.
#include "compiler/jinja/parser.h"

#include "compiler/jinja/expression.h"
#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

static Syntax *statement_parse(Parser *parser);

// Statements, up to the end or to a tag that belongs to the statement around them.
static Syntax *statements_parse(Parser *parser) {
    Syntax *body = syntax_new(parser, MOE_JINJA_BODY, NULL, NULL);
    while (parser->token->kind != JINJA_TOKEN_END) {
        if (parser->token->kind == JINJA_TOKEN_DATA) {
            syntax_add(body, syntax_from_text(parser));
        } else if (parser_accept(parser, "{{")) {
            syntax_add(body, expression_parse_tuple(parser, true));
            parser_expect(parser, "}}");
        } else {
            parser_expect(parser, "{%");
            if (parser_sees(parser, "else") || parser_sees(parser, "elif") ||
                text_starts_with(parser->token->text, "end"))
                break;
            syntax_add(body, statement_parse(parser));
            parser_expect(parser, "%}");
        }
    }
    return body;
}

static Syntax *body_parse(Parser *parser, bool in_loop) {
    bool was_in_loop = parser->in_loop;
    parser_accept(parser, ":");
    parser_expect(parser, "%}");
    parser_descend(parser);
    parser->in_loop = in_loop;
    Syntax *body = statements_parse(parser);
    parser->in_loop = was_in_loop;
    parser->depth--;
    return body;
}

static Syntax *body_close(Parser *parser, Syntax *statement, bool in_loop, const char *closer) {
    syntax_add(statement, body_parse(parser, in_loop));
    parser_expect(parser, closer);
    return statement;
}

static Syntax *else_close(Parser *parser, Syntax *statement, const char *closer) {
    if (parser_accept(parser, "else"))
        return body_close(parser, statement, parser->in_loop, closer);
    parser_expect(parser, closer);
    return syntax_add(statement, syntax_new(parser, MOE_JINJA_BODY, NULL, NULL));
}

static Syntax *capture_parse(Parser *parser, const char *closer) {
    return body_close(parser, syntax_new(parser, MOE_JINJA_CAPTURE, NULL, NULL), false, closer);
}

// A name, a namespace's attribute, or a tuple of targets.
static Syntax *target_parse(Parser *parser) {
    Syntax *tuple = syntax_new(parser, MOE_JINJA_TUPLE, NULL, NULL);
    parser_descend(parser);
    do {
        bool bracketed = parser_accept(parser, "(");
        Syntax *target =
            bracketed ? target_parse(parser) : syntax_new(parser, MOE_JINJA_NAME, parser_name(parser), NULL);
        if (bracketed)
            parser_expect(parser, ")");
        else if (parser_accept(parser, "."))
            target = syntax_new(parser, MOE_JINJA_ATTRIBUTE, parser_name(parser), target);
        syntax_add(tuple, target);
    } while (parser_accept(parser, ","));
    parser->depth--;
    return tuple->first == tuple->last ? tuple->first : tuple;
}

static Syntax *if_parse(Parser *parser) {
    Syntax *statement = syntax_new(parser, MOE_JINJA_IF, NULL, expression_parse_tuple(parser, false));
    syntax_add(statement, body_parse(parser, parser->in_loop));
    if (!parser_accept(parser, "elif"))
        return else_close(parser, statement, "endif");
    parser_descend(parser);
    syntax_add(statement, if_parse(parser));
    parser->depth--;
    return statement;
}

static Syntax *for_parse(Parser *parser) {
    Syntax *loop = syntax_new(parser, MOE_JINJA_FOR, NULL, target_parse(parser));
    parser_expect(parser, "in");
    syntax_add(loop, expression_parse_tuple(parser, false));
    Syntax *always = syntax_new(parser, MOE_JINJA_BOOLEAN, NULL, NULL);
    always->node.integer = true;
    syntax_add(loop, parser_accept(parser, "if") ? expression_parse(parser) : always);
    if (parser_sees(parser, "recursive"))
        fail("line %d: moecc does not render recursive loops", parser->token->line);
    return else_close(parser, syntax_add(loop, body_parse(parser, true)), "endfor");
}

// The filters come before the block that they apply to, so they are parsed once to find it, and again after.
static Syntax *filtered_block_parse(Parser *parser, bool filtered, const char *closer) {
    const JinjaToken *filters = parser->token;
    for (bool more = filtered; more; more = parser_accept(parser, "|"))
        expression_parse_filter(parser, syntax_new(parser, MOE_JINJA_NONE, NULL, NULL));
    Syntax *value = capture_parse(parser, closer);
    const JinjaToken *end = parser->token;
    parser->token = filters;
    for (bool more = filtered; more; more = parser_accept(parser, "|"))
        value = expression_parse_filter(parser, value);
    parser->token = end;
    return value;
}

static Syntax *set_parse(Parser *parser) {
    Syntax *statement = syntax_new(parser, MOE_JINJA_SET, NULL, target_parse(parser));
    return syntax_add(statement, parser_accept(parser, "=")
                                     ? expression_parse_tuple(parser, true)
                                     : filtered_block_parse(parser, parser_accept(parser, "|"), "endset"));
}

// `name = value, ...` for a macro's parameters and for `with`.
static void keywords_parse(Parser *parser, Syntax *statement, const char *closer) {
    while (!parser_sees(parser, closer)) {
        if (statement->first)
            parser_expect(parser, ",");
        Syntax *keyword = syntax_new(parser, MOE_JINJA_KEYWORD, parser_name(parser), NULL);
        syntax_add(keyword, parser_accept(parser, "=") ? expression_parse(parser)
                                                       : syntax_new(parser, MOE_JINJA_UNDEFINED, NULL, NULL));
        syntax_add(statement, keyword);
    }
}

static Syntax *macro_parse(Parser *parser) {
    Syntax *macro = syntax_new(parser, MOE_JINJA_MACRO, parser_name(parser), NULL);
    parser_expect(parser, "(");
    keywords_parse(parser, macro, ")");
    parser_expect(parser, ")");
    return body_close(parser, macro, false, "endmacro");
}

static Syntax *with_parse(Parser *parser) {
    Syntax *statement = syntax_new(parser, MOE_JINJA_WITH, NULL, NULL);
    keywords_parse(parser, statement, "%}");
    return body_close(parser, statement, parser->in_loop, "endwith");
}

static Syntax *statement_parse(Parser *parser) {
    if (parser_accept(parser, "if"))
        return if_parse(parser);
    if (parser_accept(parser, "for"))
        return for_parse(parser);
    if (parser_accept(parser, "set"))
        return set_parse(parser);
    if (parser_accept(parser, "macro"))
        return macro_parse(parser);
    if (parser_accept(parser, "with"))
        return with_parse(parser);
    if (parser_accept(parser, "filter"))
        return filtered_block_parse(parser, true, "endfilter");
    if (parser_accept(parser, "generation")) // transformers' mark for the text to train on.
        return capture_parse(parser, "endgeneration");
    if (parser->in_loop && parser_accept(parser, "break"))
        return syntax_new(parser, MOE_JINJA_BREAK, NULL, NULL);
    if (parser->in_loop && parser_accept(parser, "continue"))
        return syntax_new(parser, MOE_JINJA_CONTINUE, NULL, NULL);
    fail("line %d: moecc does not render the tag `%.40s` here", parser->token->line, parser->token->text);
}

static MoeJinjaNode *tree_flatten(const Syntax *syntax, MoeJinjaNode *to) {
    *to++ = syntax->node;
    for (const Syntax *child = syntax->first; child; child = child->next)
        to = tree_flatten(child, to);
    return to;
}

static JinjaTemplate template_parse(const char *source, size_t length) {
    if (length > JINJA_MAX_SOURCE)
        fail("line 1: the template has %zu bytes, and the limit is %d", length, JINJA_MAX_SOURCE);
    Parser parser = {.token = jinja_lex(source, length)};
    const Syntax *root = statements_parse(&parser);
    if (parser.token->kind != JINJA_TOKEN_END)
        fail("line %d: `%.40s` belongs to no open tag", parser.token->line, parser.token->text);
    MoeJinjaNode *tree = NEW_ARRAY(MoeJinjaNode, root->node.size);
    tree_flatten(root, tree);
    return (JinjaTemplate){tree, parser.warning};
}

JinjaTemplate jinja_parse(const char *source, size_t length) {
    jmp_buf trap, *outer = fail_trap(&trap);
    if (setjmp(trap)) {
        fail_trap(outer);
        return (JinjaTemplate){.problem = text_format("%s", fail_message())};
    }
    JinjaTemplate template = template_parse(source, length);
    fail_trap(outer);
    return template;
}
