// Picks a token from a row of logits.
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/generate/generation.h"
#include "runtime/generate/random.h"
#include "runtime/generate/scores.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#pragma STDC FP_CONTRACT OFF

struct MoeSampler {
    MoeSampling settings;
    uint64_t random;
    MoeScores scores;
    MoeLogitBias *biases;
    float *adjusted; // The logits under biases and penalties, if there are any.
    int *counts;     // With penalties: for each token, 1 once it is seen, and 1 more for each draw.
    int32_t *seen;
    int seen_count;
};

MoeSampling moe_sampling_defaults(const MoeProgram *program) {
    MoeSampling sampling = program ? program->generation->sampling : (MoeSampling){0};
    if (getrandom(&sampling.seed, sizeof sampling.seed, 0) < 0)
        sampling.seed = 0;
    return sampling;
}

static MoeStatus sampling_check(const MoeSampling *sampling, int vocabulary, MoeError *error) {
    const struct {
        const char *name;
        double value, lowest, highest;
    } ranges[] = {
        {"repetition_penalty", sampling->repetition_penalty, 0, 1e6},
        {"presence_penalty", sampling->presence_penalty, -1e6, 1e6},
        {"frequency_penalty", sampling->frequency_penalty, -1e6, 1e6},
        {"temperature", sampling->temperature, 0, 1e6},
        {"top_k", sampling->top_k, 0, INT32_MAX},
        {"top_p", sampling->top_p, 0, 1},
        {"min_p", sampling->min_p, 0, 1},
        {"bias_count", sampling->bias_count, 0, sampling->biases ? INT32_MAX : 0},
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (!(ranges[i].value >= ranges[i].lowest && ranges[i].value <= ranges[i].highest))
            return MOE_FAIL(error, MOE_INVALID, "%s is %g, but must be from %.0f to %.0f", ranges[i].name,
                            ranges[i].value, ranges[i].lowest, ranges[i].highest);
    for (int i = 0; i < sampling->bias_count; i++) {
        const MoeLogitBias *bias = &sampling->biases[i];
        MOE_TRY(moe_tokens_check("logit_bias", &bias->token, 1, vocabulary, error));
        if (!(bias->bias < INFINITY))
            return MOE_FAIL(error, MOE_INVALID, "the bias of token %d is %g", bias->token, bias->bias);
    }
    return MOE_OK;
}

static bool sampler_allocate(MoeSampler *sampler, int vocabulary) {
    MoeSampling *settings = &sampler->settings;
    bool penalises = settings->repetition_penalty != 1 || settings->presence_penalty != 0 ||
                     settings->frequency_penalty != 0;
    if (settings->bias_count &&
        !(sampler->biases = moe_array_copy(settings->biases, settings->bias_count, sizeof(MoeLogitBias))))
        return false;
    settings->biases = sampler->biases;
    if ((penalises || sampler->biases) && !(sampler->adjusted = malloc(vocabulary * sizeof(float))))
        return false;
    return !penalises || ((sampler->counts = calloc(vocabulary, sizeof(int))) &&
                          (sampler->seen = malloc(vocabulary * sizeof(int32_t))));
}

MoeStatus moe_sampler_create(int vocabulary, const MoeSampling *sampling, MoeSampler **sampler,
                             MoeError *error) {
    if (!sampling || !sampler || vocabulary < 1)
        return MOE_FAIL(error, MOE_INVALID, "a sampler needs settings, a vocabulary and a place to go");
    *sampler = NULL;
    MOE_TRY(sampling_check(sampling, vocabulary, error));
    MoeSampler *created = calloc(1, sizeof *created);
    if (!created)
        return MOE_FAIL_MEMORY(error);
    created->settings = *sampling;
    created->random = sampling->seed;
    if (sampling->repetition_penalty == 0)
        created->settings.repetition_penalty = 1;
    MoeStatus status = sampler_allocate(created, vocabulary)
                           ? moe_scores_init(&created->scores, vocabulary, error)
                           : MOE_FAIL_MEMORY(error);
    if (status)
        moe_sampler_free(created);
    else
        *sampler = created;
    return status;
}

void moe_sampler_free(MoeSampler *sampler) {
    if (!sampler)
        return;
    moe_scores_release(&sampler->scores);
    free(sampler->biases);
    free(sampler->adjusted);
    free(sampler->counts);
    free(sampler->seen);
    free(sampler);
}

static void sampler_count(MoeSampler *sampler, int32_t token, int draws) {
    if (!sampler->counts)
        return;
    if (!sampler->counts[token]) {
        sampler->counts[token] = 1;
        sampler->seen[sampler->seen_count++] = token;
    }
    sampler->counts[token] += draws;
}

MoeStatus moe_sampler_note_prompt(MoeSampler *sampler, const int32_t *tokens, int count, MoeError *error) {
    if (!sampler)
        return MOE_FAIL(error, MOE_INVALID, "the sampler is NULL");
    MOE_TRY(moe_tokens_check("the prompt", tokens, count, sampler->scores.count, error));
    for (int i = 0; i < count; i++)
        sampler_count(sampler, tokens[i], 0);
    return MOE_OK;
}

static const float *logits_adjust(MoeSampler *sampler, const float *logits) {
    const MoeSampling *settings = &sampler->settings;
    float *adjusted = sampler->adjusted;
    if (!adjusted)
        return logits;
    memcpy(adjusted, logits, sampler->scores.count * sizeof(float));
    for (int i = 0; i < settings->bias_count; i++)
        adjusted[settings->biases[i].token] += settings->biases[i].bias;
    for (int i = 0; i < sampler->seen_count; i++) {
        float *logit = &adjusted[sampler->seen[i]];
        int draws = sampler->counts[sampler->seen[i]] - 1;
        *logit = *logit < 0 ? *logit * settings->repetition_penalty : *logit / settings->repetition_penalty;
        if (draws)
            *logit -= settings->presence_penalty + settings->frequency_penalty * (float)draws;
    }
    return adjusted;
}

// Top-p needs no sort. A token is in the nucleus if the likelier ones hold less than top_p together. If the
// drawn one is not, the nucleus lies among those, so drawing again from them keeps its distribution; and
// each round halves what is left, on average.
static int32_t scores_draw(MoeSampler *sampler) {
    const MoeSampling *settings = &sampler->settings;
    MoeScores *scores = &sampler->scores;
    bool top_k = settings->top_k > 0 && settings->top_k < scores->count;
    float lowest = top_k ? moe_scores_bound(scores, settings->top_k) : -FLT_MAX;
    double total = moe_scores_weigh(scores, lowest, settings->temperature);
    double nucleus = total * settings->top_p;
    float least = settings->min_p;
    if (least > 0)
        total = moe_scores_narrow(scores, least);
    for (;;) {
        double fraction = (double)(moe_random_next(&sampler->random) >> 11) * 0x1p-53;
        int32_t token = moe_scores_pick(scores, least, fraction * total);
        if (settings->top_p == 0 || settings->top_p == 1)
            return token;
        least = scores->weights[token] * (1 + FLT_EPSILON);
        total = moe_scores_narrow(scores, least);
        if (total < nucleus)
            return token;
    }
}

MoeStatus moe_sampler_draw(MoeSampler *sampler, const float *logits, int32_t *token, MoeError *error) {
    if (!sampler || !logits || !token)
        return MOE_FAIL(error, MOE_INVALID, "a draw needs a sampler, logits and a place for the token");
    MOE_TRY(moe_scores_load(&sampler->scores, logits_adjust(sampler, logits), error));
    *token = sampler->settings.temperature == 0 ? moe_scores_best(&sampler->scores) : scores_draw(sampler);
    sampler_count(sampler, *token, 1);
    return MOE_OK;
}
