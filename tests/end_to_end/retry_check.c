// MOE_NO_MEMORY's promise, on whichever model this is linked with: the call has changed nothing, so making it
// again leads to the usual results.
#include "allocations.h"

#include <moecc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// A feed spans several chunks, and two of them cross into a new page.
enum { CHUNK = 16, FEED = 36, MOST_LOGITS = 4096, MOST_SPOUT = 256, MOST_TEXT = 2048 };

typedef struct {
    float logits[2][MOST_LOGITS];
    int32_t drawn;
    int prompt_tokens;
    char whole[MOST_TEXT], streamed[MOST_TEXT];
} Results;

// Only one allocation fails in a round.
#define RETRY(call)                                  \
    do {                                             \
        MoeStatus status = (call);                   \
        if (status != MOE_OK) {                      \
            assert_int_equal(status, MOE_NO_MEMORY); \
            assert_true(allocation_has_failed());    \
            assert_int_equal(call, MOE_OK);          \
        }                                            \
    } while (0)

static void sequences_exercise(MoeModel *model, Results *results) {
    const MoeModelInfo *info = moe_model_info(model);
    int32_t tokens[FEED];
    for (int i = 0; i < FEED; i++)
        tokens[i] = 3 + i * 7 % 20;
    MoeSequence *first = NULL, *second = NULL;
    RETRY(moe_sequence_create(model, &first, NULL));
    if (info->encoder_vocabulary)
        RETRY(moe_sequence_encode(first, tokens, FEED, NULL));
    if (info->spout_width)
        RETRY(moe_sequence_spout(first, (float[MOST_SPOUT]){1, -2}, info->spout_width, NULL));
    RETRY(moe_step(model, &(MoeInput){first, tokens, FEED, .prefix = info->prefix_attention * 3}, 1, NULL));
    RETRY(moe_sequence_mark(first, NULL));
    RETRY(moe_sequence_fork(first, &second, NULL));
    MoeInput inputs[] = {{first, tokens, FEED, .logit_rows = 1, .logits = results->logits[0]},
                         {second, tokens + 1, 2, .logit_rows = 1, .logits = results->logits[1]}};
    RETRY(moe_step(model, inputs, 2, NULL));
    RETRY(moe_sequence_truncate(first, FEED + 1, NULL));
    RETRY(moe_step(model, inputs, 2, NULL));
    moe_sequence_free(first);
    moe_sequence_free(second);

    MoeSampler *sampler = NULL;
    MoeSampling sampling = {&(MoeLogitBias){1, 2}, 1, .repetition_penalty = 2, .temperature = 3, .top_k = 9};
    RETRY(moe_sampler_create(info->vocabulary, &sampling, &sampler, NULL));
    RETRY(moe_sampler_note_prompt(sampler, tokens, FEED, NULL));
    RETRY(moe_sampler_draw(sampler, results->logits[0], &results->drawn, NULL));
    moe_sampler_free(sampler);
}

static void text_exercise(const MoeModel *model, Results *results) {
    const char *text = "And the king said, \u732B\u00E9 wilderness<|endoftext|>";
    MoePrompt prompt;
    RETRY(moe_prompt_from_text(model, text, strlen(text), NULL, &prompt, NULL));
    results->prompt_tokens = prompt.input_count;
    moe_prompt_free(&prompt);

    MoeTokens tokens;
    char *whole = NULL;
    RETRY(moe_tokenize(model, text, strlen(text), NULL, &tokens, NULL));
    RETRY(moe_detokenize(model, tokens.ids, tokens.count, NULL, &whole, NULL, NULL));
    strncat(results->whole, whole, MOST_TEXT - 1);
    free(whole);

    MoeDecoder *decoder = NULL;
    MoePiece piece;
    RETRY(moe_decoder_create(model, &(MoeDecodeOptions){.prompt = tokens.ids, .prompt_count = 1}, &decoder,
                             NULL));
    for (int i = 1; i <= tokens.count; i++) {
        RETRY(i < tokens.count ? moe_decoder_push(decoder, tokens.ids[i], &piece, NULL)
                               : moe_decoder_finish(decoder, &piece, NULL));
        strncat(results->streamed, piece.bytes, piece.length);
    }
    moe_decoder_free(decoder);
    moe_tokens_free(&tokens);
}

static void api_exercise(Results *results) {
    *results = (Results){0};
    MoeModel *model = NULL;
    RETRY(moe_model_open(moe_program(), &(MoeOptions){.threads = 1, .chunk = CHUNK}, &model, NULL));
    assert_in_range(moe_model_info(model)->vocabulary, 1, MOST_LOGITS);
    sequences_exercise(model, results);
    if (moe_token_count(model))
        text_exercise(model, results);
    moe_model_close(model);
}

static void a_call_without_memory_can_be_repeated(void **state) {
    (void)state;
    Results usual, got;
    api_exercise(&usual);
    while (allocations_fail_in_turn()) {
        api_exercise(&got);
        assert_memory_equal(&got, &usual, sizeof usual);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_without_memory_can_be_repeated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
