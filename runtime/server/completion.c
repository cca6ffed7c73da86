// Makes a completion job from its request.
#include "runtime/server/completion.h"

#include "runtime/chat/plan.h"
#include "runtime/chat/turn.h"
#include "runtime/model/error.h"
#include "runtime/server/shapes.h"
#include "runtime/tokenizer/characters.h"

static void completion_cancel(MoeJob *job, MoeEngine *engine) {
    MoeCompletion *completion = (MoeCompletion *)job;
    for (int i = 0; i < completion->choice_count; i++)
        if (completion->choices[i].id)
            moe_engine_cancel(engine, completion->choices[i].id);
}

static void completion_free(MoeJob *job) {
    MoeCompletion *completion = (MoeCompletion *)job;
    for (int i = completion->choice_count - 1; i >= 0; i--) {
        MoeChoice *choice = &completion->choices[i];
        moe_turn_free(choice->turn);
        moe_prompt_free(&choice->prompt);
        free(choice->text.bytes);
        json_decref(choice->logprobs);
    }
    moe_settings_release(&completion->settings);
    json_decref(completion->body);
    free(completion->schema);
    free(completion);
}

// Each answer to a prompt has its own seed, and the first has the request's.
static MoeChoice *choice_add(MoeCompletion *completion, int repeat) {
    MoeChoice *choice = &completion->choices[completion->choice_count++];
    *choice = (MoeChoice){.completion = completion, .request = completion->settings.request};
    choice->request.sampling.seed += (uint64_t)repeat;
    return choice;
}

static MoeStatus chat_choices_add(MoeCompletion *completion, MoeError *error) {
    for (int repeat = 0; repeat < completion->settings.repeats; repeat++) {
        MoeChoice *choice = choice_add(completion, repeat);
        MOE_TRY(repeat ? moe_turn_repeat(completion->choices[0].turn, &choice->turn, error)
                       : moe_turn_from_json(completion->model, completion->body, &choice->turn, error));
        moe_turn_fill_request(choice->turn, &choice->request);
    }
    return MOE_OK;
}

static MoeStatus prompt_read(const MoeModel *model, const json_t *given, MoePrompt *prompt, MoeError *error) {
    if (json_is_string(given))
        return moe_prompt_from_text(model, json_string_value(given), json_string_length(given), NULL, prompt,
                                    error);
    size_t count = json_array_size(given);
    int32_t *ids = calloc(count + 1, sizeof *ids);
    if (!ids)
        return MOE_FAIL_MEMORY(error);
    *prompt = (MoePrompt){.input_ids = ids, .input_count = (int)count};
    bool valid = count > 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_array_get(given, i);
        ids[i] = (int32_t)json_integer_value(id);
        valid &= json_is_integer(id) && ids[i] == json_integer_value(id);
    }
    return valid ? MOE_OK
                 : MOE_FAIL(error, MOE_INVALID,
                            "`prompt` must be a string, a list of token ids, or a list of either");
}

static MoeStatus text_choices_add(MoeCompletion *completion, MoeError *error) {
    const json_t *prompts = json_object_get(completion->body, "prompt"), *first = json_array_get(prompts, 0);
    bool several = json_is_string(first) || json_is_array(first);
    size_t count = several ? json_array_size(prompts) : 1;
    if (count * (size_t)completion->settings.repeats > MOE_MAX_CHOICES)
        return MOE_FAIL(error, MOE_INVALID, "`prompt` and n ask for more than %d choices", MOE_MAX_CHOICES);
    for (size_t i = 0; i < count; i++) {
        const json_t *given = several ? json_array_get(prompts, i) : prompts;
        for (int repeat = 0; repeat < completion->settings.repeats; repeat++) {
            MoeChoice *choice = choice_add(completion, repeat);
            if (repeat == 0)
                MOE_TRY(prompt_read(completion->model, given, &choice->prompt, error));
            choice->request.prompt = (choice - repeat)->prompt;
            choice->request.schema = completion->schema;
            choice->characters = moe_utf8_count(json_string_value(given), json_string_length(given));
        }
    }
    return MOE_OK;
}

static MoeStatus completion_read(MoeCompletion *completion, const MoeDefaults *defaults, MoeError *error) {
    static const MoeJobKind kind = {moe_completion_start, completion_cancel, completion_free};
    if (!moe_job_init(&completion->job, &kind))
        return MOE_FAIL_MEMORY(error);
    if (moe_model_info(completion->model)->channels > 1)
        return MOE_FAIL(error, MOE_UNSUPPORTED, "this model writes no text; use /v1/audio/speech");
    if (!moe_token_count(completion->model))
        return MOE_FAIL(error, MOE_UNSUPPORTED,
                        "this model was compiled without a tokenizer, so it writes no text");
    MoeFault fault = {.error = error};
    MoeFields fields = {.object = completion->body, .fault = &fault};
    moe_settings_read(&fields, completion->chat, defaults, &completion->settings);
    if (!completion->chat)
        completion->schema = moe_response_schema(&fields);
    MOE_TRY(fault.status);
    return completion->chat ? chat_choices_add(completion, error) : text_choices_add(completion, error);
}

MoeStatus moe_completion_create(const MoeModel *model, const MoeDefaults *defaults, json_t *body, bool chat,
                                MoeJob **job, MoeError *error) {
    MoeCompletion *completion = calloc(1, sizeof *completion);
    if (!completion)
        return MOE_FAIL_MEMORY(error);
    completion->model = model;
    completion->model_name = defaults->model_name;
    completion->chat = chat;
    completion->body = json_incref(body);
    completion->created = time(NULL);
    moe_identifier_draw(completion->id, sizeof completion->id);
    MoeStatus status = completion_read(completion, defaults, error);
    if (status)
        moe_job_free(&completion->job);
    else
        *job = &completion->job;
    return status;
}
