// The parts of an answer in OpenAI's JSON.
#include "runtime/server/shapes.h"

#include "runtime/server/wire.h"

#include <stdlib.h>

enum {
    CALL_ID_LENGTH = 9,     // Mistral's templates take no other.
    LOWEST_LOGPROB = -9999, // OpenAI's stand-in for minus infinity.
};

void moe_identifier_draw(char *identifier, size_t size) {
    static const char letters[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    arc4random_buf(identifier, size);
    for (size_t i = 0; i < size; i++)
        identifier[i] = letters[(unsigned char)identifier[i] % (sizeof letters - 1)];
    identifier[size - 1] = '\0';
}

static json_t *kept_unless(bool failed, json_t *json) {
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

// A stream numbers its calls from `first_index`; -1 is for a whole message.
static json_t *calls_shape(const MoeReply *reply, int first_index) {
    json_t *calls = json_array();
    int failed = 0;
    for (int i = 0; i < reply->call_count; i++) {
        char id[CALL_ID_LENGTH + 1];
        moe_identifier_draw(id, sizeof id);
        json_t *call = json_pack("{s:s, s:s, s:{s:s, s:s}}", "id", id, "type", "function", "function", "name",
                                 reply->calls[i].name, "arguments", reply->calls[i].arguments);
        failed |= first_index >= 0 && json_object_set_new(call, "index", json_integer(first_index + i));
        failed |= json_array_append_new(calls, call);
    }
    return kept_unless(failed, calls);
}

static json_t *parts_add(json_t *message, const MoeReply *reply, int first_index) {
    int failed = 0;
    if (reply->content.length)
        failed |= json_object_set_new(message, "content",
                                      json_stringn(reply->content.bytes, reply->content.length));
    if (reply->reasoning.length)
        failed |= json_object_set_new(message, "reasoning_content",
                                      json_stringn(reply->reasoning.bytes, reply->reasoning.length));
    if (reply->call_count)
        failed |= json_object_set_new(message, "tool_calls", calls_shape(reply, first_index));
    return kept_unless(failed, message);
}

json_t *moe_shape_message(const MoeReply *reply) {
    return parts_add(json_pack("{s:s, s:s?, s:n}", "role", "assistant", "content",
                               reply->call_count ? NULL : "", "refusal"),
                     reply, -1);
}

json_t *moe_shape_delta(const MoeReply *added, int earlier_calls) {
    return parts_add(json_object(), added, earlier_calls);
}

json_t *moe_shape_logprobs(bool chat) {
    return chat ? json_pack("{s:[], s:n}", "content", "refusal")
                : json_pack("{s:[], s:[], s:[], s:[]}", "tokens", "token_logprobs", "top_logprobs",
                            "text_offset");
}

static json_t *logprob_shape(float logprob) {
    return json_real(logprob > LOWEST_LOGPROB ? logprob : LOWEST_LOGPROB);
}

static json_t *token_shape(const MoeModel *model, int32_t token) {
    size_t length = 0;
    const char *bytes = moe_token_bytes(model, token, &length);
    return moe_wire_string(bytes, length);
}

static json_t *chat_entry_shape(const MoeModel *model, MoeLogprob entry) {
    size_t length = 0;
    const char *bytes = moe_token_bytes(model, entry.token, &length);
    json_t *list = json_array();
    int failed = 0;
    for (size_t i = 0; i < length; i++)
        failed |= json_array_append_new(list, json_integer((unsigned char)bytes[i]));
    return json_pack("{s:o, s:o, s:o}", "token", token_shape(model, entry.token), "logprob",
                     logprob_shape(entry.logprob), "bytes", kept_unless(failed, list));
}

static bool chat_logprobs_add(json_t *content, const MoeModel *model, const MoeEvent *event) {
    json_t *entry = chat_entry_shape(model, (MoeLogprob){event->token, event->logprob}), *top = json_array();
    int failed = 0;
    for (int i = 0; i < event->top_logprob_count; i++)
        failed |= json_array_append_new(top, chat_entry_shape(model, event->top_logprobs[i]));
    failed |= json_object_set_new(entry, "top_logprobs", top);
    return !json_array_append_new(content, entry) && !failed;
}

bool moe_shape_logprobs_add(json_t *logprobs, const MoeModel *model, const MoeEvent *event, size_t offset) {
    json_t *content = json_object_get(logprobs, "content");
    if (content)
        return chat_logprobs_add(content, model, event);
    json_t *top = json_object();
    int failed = 0;
    // This older shape lists the chosen token among the likeliest, also when it is not one of them.
    for (int i = 0; i <= event->top_logprob_count; i++) {
        MoeLogprob entry = i < event->top_logprob_count ? event->top_logprobs[i]
                                                        : (MoeLogprob){event->token, event->logprob};
        json_t *token = token_shape(model, entry.token);
        failed |= json_object_setn_new(top, json_string_value(token), json_string_length(token),
                                       logprob_shape(entry.logprob));
        json_decref(token);
    }
    failed |= json_array_append_new(json_object_get(logprobs, "tokens"), token_shape(model, event->token));
    failed |=
        json_array_append_new(json_object_get(logprobs, "token_logprobs"), logprob_shape(event->logprob));
    failed |= json_array_append_new(json_object_get(logprobs, "top_logprobs"), top);
    failed |=
        json_array_append_new(json_object_get(logprobs, "text_offset"), json_integer((json_int_t)offset));
    return !failed;
}

json_t *moe_shape_usage(const MoeUsage *usage) {
    return json_pack("{s:i, s:i, s:i, s:{s:i}}", "prompt_tokens", usage->prompt_tokens, "completion_tokens",
                     usage->completion_tokens, "total_tokens",
                     usage->prompt_tokens + usage->completion_tokens, "prompt_tokens_details",
                     "cached_tokens", usage->cached_tokens);
}
