// Turns each row of logits into the next event of an answer: its token, its text, and whether it ends.
#include "runtime/generate/answer.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/generate/prompt.h"

static MoeStatus stop_tokens_init(MoeAnswer *answer, const MoeProgram *program, const MoeRequest *request,
                                  MoeError *error) {
    MOE_TRY(moe_tokens_check("stop_tokens", request->stop_tokens, request->stop_token_count,
                             program->vocabulary, error));
    MoeTokenList own = program->generation->stop_tokens;
    answer->stop_tokens = malloc(((size_t)own.count + request->stop_token_count + 1) * sizeof(int32_t));
    if (!answer->stop_tokens)
        return MOE_FAIL_MEMORY(error);
    for (int i = 0; i < own.count; i++)
        answer->stop_tokens[answer->stop_token_count++] = own.ids[i];
    for (int i = 0; i < request->stop_token_count; i++)
        answer->stop_tokens[answer->stop_token_count++] = request->stop_tokens[i];
    return MOE_OK;
}

static MoeStatus text_init(MoeAnswer *answer, const MoeModel *model, const MoeRequest *request,
                           MoeTokenList prompt, MoeError *error) {
    MOE_TRY(moe_stop_text_init(&answer->stop_text, request->stop_texts, request->stop_text_count, error));
    if (!moe_token_count(model) && (request->stop_text_count || request->schema))
        return MOE_FAIL(error, MOE_UNSUPPORTED,
                        "%s needs a tokenizer, and this model was compiled without one",
                        request->schema ? "a schema" : "stop text");

    MoeDecodeOptions options = {
        .skip_special = !request->keep_special_tokens, .prompt = prompt.ids, .prompt_count = prompt.count};
    return moe_token_count(model) ? moe_decoder_create(model, &options, &answer->decoder, error) : MOE_OK;
}

MoeStatus moe_answer_init(MoeAnswer *answer, const MoeModel *model, MoeVocabulary *vocabulary,
                          const MoeRequest *request, MoeError *error) {
    const MoeModelInfo *info = moe_model_info(model);
    if (request->max_tokens < 0)
        return MOE_FAIL(error, MOE_INVALID, "max_tokens is %d, but cannot be negative", request->max_tokens);
    if (request->top_logprobs < 0 || request->top_logprobs > MOE_MAX_TOP_LOGPROBS)
        return MOE_FAIL(error, MOE_INVALID, "top_logprobs is %d, but must be from 0 to %d",
                        request->top_logprobs, MOE_MAX_TOP_LOGPROBS);
    MoeTokenList prompt = moe_prompt_decoder_tokens(model, &request->prompt);
    // The last token is never fed, so it needs no position.
    answer->room = info->context - prompt.count - !!request->prompt.spout_count + 1;
    if (request->max_tokens && request->max_tokens < answer->room)
        answer->room = request->max_tokens;
    answer->logprobs = request->logprobs || request->top_logprobs;
    answer->top_logprob_count = request->top_logprobs;
    if (answer->logprobs)
        MOE_TRY(moe_scores_init(&answer->scores, info->vocabulary, error));
    MOE_TRY(moe_sampler_create(info->vocabulary, &request->sampling, &answer->sampler, error));
    MOE_TRY(moe_sampler_note_prompt(answer->sampler, prompt.ids, prompt.count, error));
    MOE_TRY(stop_tokens_init(answer, moe_model_program(model), request, error));
    MOE_TRY(text_init(answer, model, request, prompt, error));
    if (!request->schema)
        return MOE_OK;
    return moe_constraint_create(model, vocabulary, request->schema, request->schema_after,
                                 &answer->constraint, error);
}

void moe_answer_release(MoeAnswer *answer) {
    moe_sampler_free(answer->sampler);
    moe_decoder_free(answer->decoder);
    moe_constraint_free(answer->constraint);
    moe_stop_text_release(&answer->stop_text);
    moe_scores_release(&answer->scores);
    free(answer->stop_tokens);
}

static MoeStatus token_draw(MoeAnswer *answer, float *logits, MoeEvent *event, MoeError *error) {
    double normaliser = 0;
    if (answer->logprobs) {
        MOE_TRY(moe_scores_load(&answer->scores, logits, error));
        normaliser = moe_scores_normaliser(&answer->scores);
        event->top_logprobs = answer->top_logprobs;
        event->top_logprob_count =
            moe_scores_top(&answer->scores, normaliser, answer->top_logprobs, answer->top_logprob_count);
    }
    if (answer->constraint)
        MOE_TRY(moe_constraint_apply(answer->constraint,
                                     (MoeTokenList){answer->stop_tokens, answer->stop_token_count}, logits,
                                     error));
    MOE_TRY(moe_sampler_draw(answer->sampler, logits, &event->token, error));
    if (answer->logprobs)
        event->logprob = (float)(logits[event->token] - normaliser);
    return MOE_OK;
}

static bool token_stops(const MoeAnswer *answer, int32_t token) {
    for (int i = 0; i < answer->stop_token_count; i++)
        if (answer->stop_tokens[i] == token)
            return true;
    return false;
}

static MoeStatus text_next(MoeAnswer *answer, bool token_has_text, MoeEvent *event, MoeError *error) {
    MoePiece piece;
    if (token_has_text) {
        MOE_TRY(moe_decoder_push(answer->decoder, event->token, &piece, error));
        MOE_TRY(moe_stop_text_push(&answer->stop_text, piece, error));
    }
    if (event->finish) {
        MOE_TRY(moe_decoder_finish(answer->decoder, &piece, error));
        MOE_TRY(moe_stop_text_push(&answer->stop_text, piece, error));
    }
    piece = moe_stop_text_take(&answer->stop_text, event->finish);
    event->text = piece.bytes;
    event->length = piece.length;
    if (answer->stop_text.found)
        event->finish = MOE_FINISH_STOP_TEXT;
    return MOE_OK;
}

MoeStatus moe_answer_next(MoeAnswer *answer, float *logits, MoeEvent *event, MoeError *error) {
    *event = (MoeEvent){.text = ""};
    MOE_TRY(token_draw(answer, logits, event, error));
    bool stops = token_stops(answer, event->token), done = stops;
    if (answer->constraint && !stops)
        MOE_TRY(moe_constraint_accept(answer->constraint, event->token, &done, error));
    answer->room--;
    event->finish = done ? MOE_FINISH_STOP_TOKEN : answer->room ? MOE_FINISH_NONE : MOE_FINISH_LENGTH;
    return answer->decoder ? text_next(answer, !stops, event, error) : MOE_OK;
}
