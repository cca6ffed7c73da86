// Writes a completion's response, whole or streamed, as the engine's events come.
#include "runtime/generate/engine.h"
#include "runtime/model/error.h"
#include "runtime/server/completion.h"
#include "runtime/server/shapes.h"
#include "runtime/server/wire.h"
#include "runtime/tokenizer/characters.h"

static MoeUsage usage_sum(const MoeCompletion *completion) {
    MoeUsage sum = {0};
    for (int i = 0; i < completion->choice_count; i++) {
        const MoeUsage *usage = &completion->choices[i].usage;
        bool new_prompt = i % completion->settings.repeats == 0;
        sum.prompt_tokens += new_prompt ? usage->prompt_tokens : 0;
        sum.cached_tokens += new_prompt ? usage->cached_tokens : 0;
        sum.completion_tokens += usage->completion_tokens;
    }
    return sum;
}

// A chunk of a stream, or the whole body. It takes the references; `usage` may be NULL.
static bool object_send(MoeCompletion *completion, json_t *choices, json_t *usage) {
    bool streamed = completion->settings.streamed;
    const char *object = !completion->chat ? "text_completion"
                         : streamed        ? "chat.completion.chunk"
                                           : "chat.completion";
    const char *name = completion->job.defaults.model_name;
    char *text = moe_wire_text(
        json_pack("{s:s+, s:s, s:I, s:o, s:o, s:o*}", "id", completion->chat ? "chatcmpl-" : "cmpl-",
                  completion->id, "object", object, "created", (json_int_t)completion->created, "model",
                  moe_wire_string(name, strlen(name)), "choices", choices, "usage", usage),
        streamed);
    bool sent = text && moe_job_write(&completion->job, text, strlen(text));
    free(text);
    return sent;
}

// `part` is a text, a message or a delta. The choice's log-probabilities so far go with it.
static json_t *choice_shape(MoeChoice *choice, json_t *part, const char *finish_reason) {
    const MoeCompletion *completion = choice->completion;
    const char *key = !completion->chat ? "text" : completion->settings.streamed ? "delta" : "message";
    json_t *logprobs = choice->logprobs;
    choice->logprobs = NULL;
    return json_pack("{s:i, s:o, s:o?, s:s?}", "index", (int)(choice - completion->choices), key, part,
                     "logprobs", logprobs, "finish_reason", finish_reason);
}

static bool chunk_send(MoeChoice *choice, json_t *part, const char *finish_reason) {
    MoeCompletion *completion = choice->completion;
    return object_send(completion, json_pack("[o]", choice_shape(choice, part, finish_reason)),
                       completion->settings.stream_usage ? json_null() : NULL);
}

static bool added_send(MoeChoice *choice, const MoeReply *added) {
    bool sent = true;
    if (added->content.length || added->reasoning.length || added->call_count)
        sent = chunk_send(
            choice,
            choice->turn ? moe_shape_delta(added, moe_turn_reply(choice->turn).call_count - added->call_count)
                         : json_stringn(added->content.bytes, added->content.length),
            NULL);
    if (sent && choice->finish_reason)
        sent = chunk_send(choice, choice->turn ? json_object() : json_string(""), choice->finish_reason);
    return sent;
}

static bool whole_send(MoeCompletion *completion, const MoeUsage *usage) {
    json_t *choices = json_array();
    int failed = 0;
    for (MoeChoice *choice = completion->choices; choice < completion->choices + completion->choice_count;
         choice++) {
        MoeReply reply = choice->turn ? moe_turn_reply(choice->turn)
                                      : (MoeReply){.content = moe_bytes_from(&choice->text, 0)};
        json_t *part = choice->turn ? moe_shape_message(&reply)
                                    : json_stringn(reply.content.bytes, reply.content.length);
        failed |= json_array_append_new(choices, choice_shape(choice, part, choice->finish_reason));
    }
    return object_send(completion, choices, moe_shape_usage(usage)) && !failed;
}

static bool end_send(MoeCompletion *completion) {
    static const char done[] = "data: [DONE]\n\n";
    MoeJob *job = &completion->job;
    MoeUsage usage = usage_sum(completion);
    snprintf(job->summary, sizeof job->summary, "%d prompt tokens (%d cached), %d generated",
             usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens);
    job->ended = true;
    if (!completion->settings.streamed)
        return whole_send(completion, &usage);
    return (!completion->settings.stream_usage ||
            object_send(completion, json_array(), moe_shape_usage(&usage))) &&
           moe_job_write(job, done, strlen(done));
}

// A stop token has no text, and so no entry. One that completes a schema's value has both.
static bool logprobs_note(MoeChoice *choice, const MoeEvent *event) {
    const MoeModel *model = choice->completion->job.model;
    size_t offset = choice->characters, length = 0;
    const char *bytes = moe_token_bytes(model, event->token, &length);
    choice->characters += moe_utf8_count(bytes, length);
    if (!choice->logprobs)
        choice->logprobs = moe_shape_logprobs(choice->completion->chat);
    if (event->finish == MOE_FINISH_STOP_TOKEN && moe_token_kind(model, event->token) == MOE_TOKEN_SPECIAL)
        return true;
    return moe_shape_logprobs_add(choice->logprobs, model, event, offset);
}

static MoeStatus event_take(MoeChoice *choice, const MoeEvent *event, MoeError *error) {
    MoeCompletion *completion = choice->completion;
    if (event->status)
        return MOE_FAIL(error, event->status, "%s", event->message);
    MoeReply added = {.content = {event->text, event->length}};
    if (choice->turn)
        MOE_TRY(moe_turn_read(choice->turn, event, &added, error));
    else if (!completion->settings.streamed)
        moe_bytes_add(&choice->text, event->text, event->length);
    choice->usage = event->usage;
    if (event->finish || added.complete) {
        bool called = choice->turn && moe_turn_reply(choice->turn).call_count;
        choice->finish_reason = event->finish == MOE_FINISH_LENGTH && !added.complete ? "length"
                                : called                                              ? "tool_calls"
                                                                                      : "stop";
        completion->finished_count++;
    }
    bool worked = !choice->text.failed && (!choice->request.logprobs || logprobs_note(choice, event)) &&
                  (!completion->settings.streamed || added_send(choice, &added)) &&
                  (completion->finished_count < completion->choice_count || end_send(completion));
    return worked ? MOE_OK : MOE_FAIL_MEMORY(error);
}

static bool choice_listen(void *context, const MoeEvent *event) {
    MoeChoice *choice = context;
    MoeJob *job = &choice->completion->job;
    if (job->ended || (event->token < 0 && !event->finish))
        return !job->ended;
    MoeError error;
    MoeStatus status = event_take(choice, event, &error);
    if (status)
        moe_job_fail(job, status, error.message);
    if (event->usage.completion_tokens == 1)
        moe_job_flush(job);
    return !status && !choice->finish_reason;
}

MoeStatus moe_completion_start(MoeJob *job, MoeEngine *engine, MoeError *error) {
    MoeCompletion *completion = (MoeCompletion *)job;
    bool streamed = completion->settings.streamed;
    for (int i = 0; i < completion->choice_count; i++) {
        MoeChoice *choice = &completion->choices[i];
        choice->request.listener = choice_listen;
        choice->request.context = choice;
        MOE_TRY(moe_engine_add(engine, &choice->request, &choice->id, error));
        if (completion->schema.value_count)
            MOE_TRY(moe_engine_constrain(engine, &completion->schema, choice->request.schema_after, error));
    }
    moe_job_respond(job, MOE_HTTP_OK, streamed ? MOE_EVENTS_TYPE : MOE_JSON_TYPE, streamed);
    for (int i = 0; streamed && completion->chat && i < completion->choice_count; i++)
        if (!chunk_send(&completion->choices[i], json_pack("{s:s, s:s}", "role", "assistant", "content", ""),
                        NULL))
            return MOE_FAIL_MEMORY(error);
    return MOE_OK;
}
