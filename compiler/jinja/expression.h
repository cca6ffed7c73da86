// Parses Jinja's expressions, with Jinja2's precedence.
#pragma once

#include "compiler/jinja/syntax.h"

Syntax *expression_parse(Parser *parser);

// Also a tuple without brackets. Without `choices`, it ends at an `if`.
Syntax *expression_parse_tuple(Parser *parser, bool choices);

// One filter for the value, after its `|`.
Syntax *expression_parse_filter(Parser *parser, Syntax *value);
