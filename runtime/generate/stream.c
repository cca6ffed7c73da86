// One request inside the engine: what it feeds to each step, and what it makes of the logits.
#include "runtime/generate/stream.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/generate/prompt.h"

#include <sys/param.h>
#include <xxhash.h>

// A wrong draft makes a recurrent model recompute the right part, and only a plain step ends that debt.
enum { MAX_DRAFT_BACKLOG = 8 };

static void conditions_hash(MoeStream *stream) {
    XXH128_hash_t parts[] = {
        XXH3_128bits(stream->text, (stream->encoder_count + stream->prefix) * sizeof(int32_t)),
        XXH3_128bits(stream->spout, stream->spout_count * sizeof(float)),
    };
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    memcpy(stream->conditions, &hash, sizeof stream->conditions);
}

static MoeStatus prompt_copy(MoeStream *stream, const MoePrompt *prompt, MoeError *error) {
    MoeTokenList encoder = moe_prompt_encoder_tokens(stream->host->model, prompt);
    MoeTokenList decoder = moe_prompt_decoder_tokens(stream->host->model, prompt);
    stream->fed = stream->encoder_count = encoder.count;
    stream->usage.prompt_tokens = stream->prompt_end = stream->length = encoder.count + decoder.count;
    stream->prefix = prompt->prefix;
    stream->spout_count = prompt->spout_count;
    stream->spout = moe_array_copy(prompt->spout, prompt->spout_count, sizeof(float));
    stream->capacity = (size_t)stream->length + 1;
    stream->text = malloc(stream->capacity * sizeof(int32_t));
    if (!stream->spout || !stream->text)
        return MOE_FAIL_MEMORY(error);
    if (encoder.count)
        memcpy(stream->text, encoder.ids, encoder.count * sizeof(int32_t));
    memcpy(stream->text + encoder.count, decoder.ids, decoder.count * sizeof(int32_t));
    conditions_hash(stream);
    return MOE_OK;
}

MoeStatus moe_stream_create(MoeStreamHost *host, const MoeRequest *request, MoeStream **stream,
                            MoeError *error) {
    MOE_TRY(moe_prompt_check(host->model, &request->prompt, error));
    MoeStream *created = calloc(1, sizeof *created);
    if (!created)
        return MOE_FAIL_MEMORY(error);
    created->host = host;
    created->listener = request->listener;
    created->context = request->context;
    MoeStatus status = prompt_copy(created, &request->prompt, error);
    if (!status)
        status = moe_answer_init(&created->answer, host->model, &host->vocabulary, request, error);
    if (status)
        moe_stream_free(created);
    else
        *stream = created;
    return status;
}

static MoePrefixKey stream_key(const MoeStream *stream, int end) {
    return (MoePrefixKey){{stream->conditions[0], stream->conditions[1]},
                          {stream->text + stream->encoder_count, end - stream->encoder_count}};
}

static void stream_save(const MoeStream *stream) {
    if (!stream->sequence || stream->fed == stream->encoder_count)
        return;
    MoePrefixKey key = stream_key(stream, stream->fed);
    moe_prefix_cache_store(&stream->host->cache, &key, stream->sequence);
}

void moe_stream_free(MoeStream *stream) {
    stream_save(stream);
    moe_sequence_free(stream->sequence);
    moe_answer_release(&stream->answer);
    moe_lookup_release(&stream->lookup);
    free(stream->text);
    free(stream->spout);
    free(stream);
}

bool moe_stream_reads_prompt(const MoeStream *stream) {
    return stream->fed < stream->prompt_end;
}

static MoeStatus stream_begin(MoeStream *stream, MoeError *error) {
    // The last token is always fed, for its logits.
    MoePrefixKey key = stream_key(stream, stream->prompt_end - 1);
    int least = stream->encoder_count ? 0 : MAX(stream->prefix, 1), reused = 0;
    stream->sequence = moe_prefix_cache_find(&stream->host->cache, &key, least, &reused);
    if (stream->sequence) {
        stream->usage.cached_tokens = stream->fed += reused;
        return MOE_OK;
    }
    MoePrompt prompt = {.input_ids = stream->text,
                        .input_count = stream->encoder_count,
                        .spout = stream->spout,
                        .spout_count = stream->spout_count};
    return moe_prompt_begin(stream->host->model, &prompt, &stream->sequence, error);
}

MoeStatus moe_stream_plan_prompt(MoeStream *stream, int most, MoeInput *input, MoeError *error) {
    if (!stream->sequence)
        MOE_TRY(stream_begin(stream, error));
    int prefix = stream->fed == stream->encoder_count ? stream->prefix : 0;
    int left = stream->prompt_end - stream->fed, count = MIN(left, MAX(most, prefix));
    *input = (MoeInput){.sequence = stream->sequence,
                        .tokens = stream->text + stream->fed,
                        .count = count,
                        .prefix = prefix,
                        .logit_rows = count == left};
    // A later prompt most often parts from this one near its end.
    return count == left ? moe_sequence_mark(stream->sequence, error) : MOE_OK;
}

MoeStatus moe_stream_plan_answer(MoeStream *stream, int rows, MoeInput *input, MoeError *error) {
    if (!MOE_RESERVE(stream->text, stream->capacity, (size_t)stream->length + MOE_MAX_DRAFT + 1))
        return MOE_FAIL_MEMORY(error);
    int drafted = 0;
    if (rows && moe_sequence_backlog(stream->sequence) <= MAX_DRAFT_BACKLOG)
        drafted = moe_lookup_draft(&stream->lookup, &moe_model_program(stream->host->model)->footprint, rows,
                                   stream->text, MIN(stream->answer.room - 1, MOE_MAX_DRAFT));
    if (drafted && moe_sequence_mark(stream->sequence, NULL))
        drafted = 0;
    *input = (MoeInput){.sequence = stream->sequence,
                        .tokens = stream->text + stream->fed,
                        .count = 1 + drafted,
                        .logit_rows = 1 + drafted};
    return MOE_OK;
}

static void stream_tell(MoeStream *stream, MoeEvent *event) {
    event->usage = stream->usage;
    bool wanted = stream->listener(stream->context, event);
    stream->ended |= !wanted || event->finish;
}

void moe_stream_fail(MoeStream *stream, MoeStatus status, const MoeError *error) {
    MoeEvent event = {
        .token = -1, .text = "", .finish = MOE_FINISH_ERROR, .status = status, .message = error->message};
    if (!stream->ended)
        stream_tell(stream, &event);
}

// Draws from each row just as plain decoding would, for as long as that gives the drafted token.
static MoeStatus stream_answer(MoeStream *stream, const MoeInput *input, MoeError *error) {
    size_t vocabulary = moe_model_info(stream->host->model)->vocabulary;
    stream->usage.drafted_tokens += input->logit_rows - 1;
    for (int row = 0; row < input->logit_rows && !stream->ended; row++) {
        MoeEvent event;
        MOE_TRY(moe_answer_next(&stream->answer, input->logits + row * vocabulary, &event, error));
        bool guessed = row + 1 < input->logit_rows && stream->text[stream->length] == event.token;
        stream->text[stream->length++] = event.token;
        stream->usage.completion_tokens++;
        stream->usage.accepted_tokens += guessed;
        moe_lookup_update(&stream->lookup, stream->text, stream->length);
        stream_tell(stream, &event);
        if (!guessed)
            break;
    }
    return MOE_OK;
}

void moe_stream_advance(MoeStream *stream, const MoeInput *input) {
    stream->fed += input->count;
    stream->usage.read_tokens = MIN(stream->fed, stream->prompt_end);
    if (!input->logit_rows) {
        if (!stream->ended)
            stream_tell(stream, &(MoeEvent){.token = -1, .text = ""});
        return;
    }
    if (stream->fed == stream->prompt_end)
        stream_save(stream);
    MoeError error;
    MoeStatus status = stream_answer(stream, input, &error);
    // While the answer goes on, its newest token is the next step's input.
    int wrong = stream->fed - (stream->length - !(stream->ended || status));
    if (wrong > 0) {
        MoeStatus cut = moe_sequence_truncate(stream->sequence, moe_sequence_length(stream->sequence) - wrong,
                                              status ? NULL : &error);
        stream->fed = cut ? stream->encoder_count : stream->fed - wrong;
        status = status ? status : cut;
    }
    if (status)
        moe_stream_fail(stream, status, &error);
}
