// Sampling defaults, stop tokens and the prompt format, from a checkpoint into model.c.
#include "compiler/generation/generation.h"

#include "compiler/support/fail.h"
#include "compiler/support/file.h"
#include "compiler/support/json.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"
#include "compiler/tokenizer/tokenizer.h"

#include <float.h>
#include <limits.h>

enum { DEFAULT_TOP_K = 50 }; // As in transformers.
enum { IDS_PER_LINE = 12 };

typedef struct {
    int *ids;
    int count;
} TokenList;

struct Generation {
    double temperature, top_p, min_p, repetition_penalty, guidance_scale;
    int top_k, max_length, max_new_tokens;
    TokenList stop_tokens, encoder_start, encoder_end, decoder_start;
};

typedef struct {
    const char *path;
    const cJSON *json;
} Settings;

// A config may keep the decoder's settings in an object of their own.
static const cJSON *setting_find(Settings settings, const char *key) {
    static const char *const scopes[] = {"text_config", "decoder_config", "decoder"};
    const cJSON *value = json_member(settings.json, key);
    for (int i = 0; !value && i < LENGTH_OF(scopes); i++)
        value = json_member(json_member(settings.json, scopes[i]), key);
    return value;
}

static double number_read(Settings settings, const char *key, double absent, double lowest, double highest) {
    const cJSON *value = setting_find(settings, key);
    if (value && !(cJSON_IsNumber(value) && value->valuedouble >= lowest && value->valuedouble <= highest))
        fail("%s: %s must be a number from %.10g to %.10g", settings.path, key, lowest, highest);
    return value ? value->valuedouble : absent;
}

// Some checkpoints turn top-k off with -1.
static int top_k_read(Settings settings) {
    int top_k = (int)number_read(settings, "top_k", DEFAULT_TOP_K, -1, INT_MAX);
    return top_k < 0 ? 0 : top_k;
}

static void sampling_read(Generation *generation, Settings settings) {
    const cJSON *samples = setting_find(settings, "do_sample");
    if (samples && !cJSON_IsBool(samples))
        fail("%s: do_sample must be true or false", settings.path);
    if (cJSON_IsTrue(samples)) {
        generation->temperature = number_read(settings, "temperature", 1, 0, 1e6);
        generation->top_k = top_k_read(settings);
        double top_p = number_read(settings, "top_p", 1, 0, 1);
        generation->top_p = top_p > FLT_MIN ? top_p : FLT_MIN;
        generation->min_p = number_read(settings, "min_p", 0, 0, 1);
    }
    generation->repetition_penalty = number_read(settings, "repetition_penalty", 1, 0.001, 1000);
    generation->guidance_scale = number_read(settings, "guidance_scale", 0, 0, 1e6);
    generation->max_length = (int)number_read(settings, "max_length", 0, 0, INT_MAX);
    generation->max_new_tokens = (int)number_read(settings, "max_new_tokens", 0, 0, INT_MAX);
}

// These would change the answer in transformers. The logits are right without them, so the compile goes on.
static void unapplied_warn(Settings settings) {
    static const struct {
        const char *key;
        double neutral;
    } unapplied[] = {
        {"num_beams", 1},
        {"no_repeat_ngram_size", 0},
        {"typical_p", 1},
        {"min_length", 0},
        {"min_new_tokens", 0},
        {"epsilon_cutoff", 0},
        {"eta_cutoff", 0},
        {"penalty_alpha", 0},
        {"forced_bos_token_id", -1},
        {"bad_words_ids", 0},
        {"suppress_tokens", 0},
        {"sequence_bias", 0},
        {"begin_suppress_tokens", 0},
        {"stop_strings", 0},
        {"forced_eos_token_id", -1},
        {"top_h", 0},
        {"encoder_repetition_penalty", 1},
        {"encoder_no_repeat_ngram_size", 0},
        {"exponential_decay_length_penalty", 0},
    };
    for (int i = 0; i < LENGTH_OF(unapplied); i++) {
        const cJSON *value = setting_find(settings, unapplied[i].key);
        if (cJSON_IsNumber(value) ? value->valuedouble != unapplied[i].neutral
                                  : cJSON_IsString(value) || cJSON_GetArraySize(value))
            warn_user("%s: %s is not applied, so answers may differ from transformers'", settings.path,
                      unapplied[i].key);
    }
}

// An id, or a list of them.
static TokenList ids_read(Settings settings, const char *key) {
    const cJSON *value = setting_find(settings, key);
    bool several = cJSON_IsArray(value);
    TokenList list = {0};
    for (const cJSON *id = several ? value->child : value; id; id = several ? id->next : NULL) {
        if (!cJSON_IsNumber(id) || id->valuedouble != id->valueint)
            fail("%s: %s must be a token id, or a list of them", settings.path, key);
        APPEND(list.ids, list.count, id->valueint);
    }
    return list;
}

// An id that the head cannot produce stops nothing, and is left out.
static TokenList stop_tokens_read(const Settings files[2], const Stack *decoder, const char *prefix,
                                  const Tokenizer *tokenizer) {
    bool *stops = NEW_ARRAY(bool, decoder->vocabulary);
    for (int file = 0; file < 2; file++) {
        TokenList named = ids_read(files[file], "eos_token_id");
        for (int i = 0; i < named.count; i++)
            if (named.ids[i] >= 0 && named.ids[i] < decoder->vocabulary)
                stops[named.ids[i]] = true;
    }
    TokenList list = {0};
    for (int id = 0; id < decoder->vocabulary; id++) {
        const char *text = prefix && tokenizer ? tokenizer_text(tokenizer, id) : NULL;
        if (stops[id] || (text && text_starts_with(text, prefix)))
            APPEND(list.ids, list.count, id);
    }
    return list;
}

static TokenList spellings_resolve(const Checkpoint *checkpoint, const Tokenizer *tokenizer,
                                   const char *const *spellings) {
    TokenList list = {0};
    for (; tokenizer && spellings && *spellings; spellings++) {
        int id = tokenizer_find(tokenizer, *spellings);
        if (id < 0)
            fail("%s: the tokenizer has no token %s, which this family's prompt format needs",
                 checkpoint->folder, *spellings);
        APPEND(list.ids, list.count, id);
    }
    return list;
}

// One position: a token for each channel.
static TokenList decoder_start_read(const Settings files[2], const Stack *decoder) {
    static const char *const keys[] = {"decoder_start_token_id", "bos_token_id"};
    TokenList list = {0};
    for (int i = 0; i < 2 * LENGTH_OF(keys) && !list.count; i++) {
        int id = (int)number_read(files[i % 2], keys[i / 2], -1, 0, decoder->vocabulary - 1);
        while (id >= 0 && list.count < decoder->channels)
            APPEND(list.ids, list.count, id);
    }
    return list;
}

// generation_config.json with --set applied, or else the config.
static Settings own_settings_read(const Checkpoint *checkpoint) {
    const char *path = text_format("%s/generation_config.json", checkpoint->folder);
    if (!file_exists(path))
        return (Settings){checkpoint->config_path, checkpoint->config};
    cJSON *own = json_read_object(path, MAX_CONFIG_BYTES, MAX_CONFIG_VALUES), *setting;
    cJSON_ArrayForEach (setting, checkpoint->settings)
        cJSON_AddItemReferenceToObject(own, setting->string, setting); // The last of equal keys counts.
    return (Settings){path, own};
}

Generation *generation_read(const Checkpoint *checkpoint, const Graph *graph, const Tokenizer *tokenizer) {
    Settings config = {checkpoint->config_path, checkpoint->config}, own = own_settings_read(checkpoint);
    Generation *generation = NEW(Generation);
    sampling_read(generation, own);
    unapplied_warn(own);

    const Settings files[] = {own, config};
    const Stack *decoder = &graph->stacks[graph->stack_count - 1];
    if (decoder->channels > 1) // A speech model's guidance uses it even where sampling is off.
        generation->top_k = top_k_read(own);
    const PromptFormat *format = &graph->prompt_format;
    generation->stop_tokens = stop_tokens_read(files, decoder, format->stop_prefix, tokenizer);
    generation->encoder_start = spellings_resolve(checkpoint, tokenizer, format->encoder_start);
    generation->encoder_end = spellings_resolve(checkpoint, tokenizer, format->encoder_end);
    generation->decoder_start = spellings_resolve(checkpoint, tokenizer, format->decoder_start);
    if (graph->stack_count > 1 && !generation->decoder_start.count)
        generation->decoder_start = decoder_start_read(files, decoder);
    return generation;
}

static void number_emit(FILE *out, const char *field, double value) {
    if (value != 0)
        fprintf(out, "    .%s = %.10g,\n", field, value);
}

static void list_emit(FILE *out, const char *field, TokenList list) {
    if (!list.count)
        return;
    fprintf(out, "    .%s = {(const int32_t[]){", field);
    for (int i = 0; i < list.count; i++)
        fprintf(out, "%s%d", i == 0 ? "" : i % IDS_PER_LINE ? ", " : ",\n        ", list.ids[i]);
    fprintf(out, "}, %d},\n", list.count);
}

void generation_emit(FILE *out, const Generation *generation) {
    fputs("#include \"runtime/generate/generation.h\"\n\nstatic const MoeGeneration generation = {\n", out);
    number_emit(out, "sampling.repetition_penalty", generation->repetition_penalty);
    number_emit(out, "sampling.temperature", generation->temperature);
    number_emit(out, "sampling.top_k", generation->top_k);
    number_emit(out, "sampling.top_p", generation->top_p);
    number_emit(out, "sampling.min_p", generation->min_p);
    number_emit(out, "guidance_scale", generation->guidance_scale);
    number_emit(out, "max_length", generation->max_length);
    number_emit(out, "max_new_tokens", generation->max_new_tokens);
    list_emit(out, "stop_tokens", generation->stop_tokens);
    list_emit(out, "encoder_start", generation->encoder_start);
    list_emit(out, "encoder_end", generation->encoder_end);
    list_emit(out, "decoder_start", generation->decoder_start);
    fputs("};\n", out);
}
