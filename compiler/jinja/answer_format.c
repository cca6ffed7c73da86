// How a model marks reasoning and tool calls in its answers, as its template's text shows.
#include "compiler/jinja/answer_format.h"

#include "compiler/support/memory.h"

#include <string.h>

// The first row whose marker and sign are both in the template is taken.
static const struct {
    const char *sign;
    MoeCallFormat format;
} call_formats[] = {
    {"<|channel|>",
     {MOE_CALL_CHANNELS, "<|message|>", "<|end|>", "<|channel|>commentary to=functions.",
      .after_name = " <|constrain|>json<|message|>"}},
    {"<function=",
     {MOE_CALL_FUNCTION_TAGS, "<tool_call>", "</tool_call>", "<tool_call>\n<function=", .after_name = ">\n"}},
    {"<arg_key>", {MOE_CALL_ARGUMENT_TAGS, "<tool_call>", "</tool_call>", "<tool_call>", .after_name = "\n"}},
    {"arguments", {MOE_CALL_JSON_OBJECT, "<tool_call>", "</tool_call>", "<tool_call>\n", .after_name = NULL}},
    {"JSON list", {MOE_CALL_JSON_LIST, "<|tool_call|>", NULL, "<|tool_call|>", .other_open = "<tool_call>"}},
    {"[ARGS]", {MOE_CALL_NAME_AND_JSON, "[TOOL_CALLS]", NULL, "[TOOL_CALLS]", .after_name = "[ARGS]"}},
    {"", {MOE_CALL_JSON_LIST, "[TOOL_CALLS]", NULL, "[TOOL_CALLS]", .after_name = NULL}},
};

static const char *const reasoning_markers[][2] = {
    {"<think>", "</think>"},
    {"[THINK]", "[/THINK]"},
    {"<|channel>thought", "<channel|>"},
};

MoeChatTemplate answer_format_find(const char *source) {
    MoeChatTemplate found = {.renders_calls = strstr(source, "tool_calls") != NULL};
    for (int i = 0; i < LENGTH_OF(call_formats) && !found.calls.syntax; i++)
        if (strstr(source, call_formats[i].format.open) && strstr(source, call_formats[i].sign))
            found.calls = call_formats[i].format;
    for (int i = 0; i < LENGTH_OF(reasoning_markers) && !found.reasoning_open; i++)
        if (strstr(source, reasoning_markers[i][0]) || strstr(source, reasoning_markers[i][1])) {
            found.reasoning_open = reasoning_markers[i][0];
            found.reasoning_close = reasoning_markers[i][1];
        }
    return found;
}
