// Cuts a template into tokens, with Jinja2's trim_blocks and lstrip_blocks on, as transformers has them.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    JINJA_TOKEN_END,
    JINJA_TOKEN_DATA, // Text outside tags.
    JINJA_TOKEN_SIGN, // An operator, a bracket, or one of {{ }} {% %}.
    JINJA_TOKEN_NAME,
    JINJA_TOKEN_STRING,
    JINJA_TOKEN_INTEGER,
    JINJA_TOKEN_FLOAT,
} JinjaTokenKind;

typedef struct {
    JinjaTokenKind kind;
    int line;
    const char *text; // With a NUL after it.
    size_t length;
    int64_t integer;
    double number;
} JinjaToken;

// The tokens end with JINJA_TOKEN_END. A failure names the line.
JinjaToken *jinja_lex(const char *source, size_t length);
