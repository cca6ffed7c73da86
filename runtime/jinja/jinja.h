// Renders a parsed template as Jinja2 does under transformers' settings.
#pragma once

#include "moecc/model.h"
#include "runtime/jinja/tree.h"

#include <jansson.h>
#include <time.h>

enum {
    MOE_JINJA_MAX_STEPS = 30 * 1000 * 1000,
    MOE_JINJA_MAX_DEPTH = 500, // Of expressions, macro calls and values together.
    MOE_JINJA_MAX_TEXT = 32 << 20,
    MOE_JINJA_MAX_MEMORY = 256 << 20,
};

// `variables` is an object, and `now` what strftime_now() formats. The caller frees the text, which has a NUL
// after it. A template that raises an error or passes a limit gives MOE_INVALID, with the line.
MoeStatus moe_jinja_render(const MoeJinjaNode *tree, json_t *variables, time_t now, char **text,
                           size_t *length, MoeError *error);
