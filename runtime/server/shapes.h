// The parts of an answer in OpenAI's JSON. Each gives a new reference, or NULL for want of memory.
#pragma once

#include "moecc/chat.h"

#include <jansson.h>

// Fills all but the last byte with random letters and digits, and that one with a NUL.
void moe_identifier_draw(char *identifier, size_t size);

// A whole `message`.
json_t *moe_shape_message(const MoeReply *reply);

// A stream's `delta`, after `earlier_calls` tool calls.
json_t *moe_shape_delta(const MoeReply *added, int earlier_calls);

// The `logprobs` of a choice, with no token yet.
json_t *moe_shape_logprobs(bool chat);

// Adds the event's token to them. `offset` counts the characters before it. False for want of memory.
bool moe_shape_logprobs_add(json_t *logprobs, const MoeModel *model, const MoeEvent *event, size_t offset);

json_t *moe_shape_usage(const MoeUsage *usage);
