// One request inside the engine: what it feeds to each step, and what it makes of the logits.
#pragma once

#include "runtime/generate/answer.h"
#include "runtime/generate/lookup.h"
#include "runtime/generate/prefix_cache.h"

// What the streams of one engine share.
typedef struct {
    MoeModel *model;
    MoePrefixCache cache;
    MoeVocabulary vocabulary;
} MoeStreamHost;

typedef struct MoeStream {
    struct MoeStream *next;
    uint64_t id;
    bool ended; // Finished, failed or cancelled: it only waits to be freed.
    MoeStreamHost *host;
    MoeListener *listener;
    void *context;

    int32_t *text; // The encoder's tokens, then the decoder's, and then any draft.
    size_t capacity;
    int encoder_count;
    int prompt_end, fed, length; // Places in the text; `length` is short of the draft.
    int prefix;
    float *spout;
    int spout_count;
    uint64_t conditions[2];

    MoeSequence *sequence; // NULL until the stream's first step.
    MoeAnswer answer;
    MoeLookup lookup;
    MoeUsage usage;
} MoeStream;

MoeStatus moe_stream_create(MoeStreamHost *host, const MoeRequest *request, MoeStream **stream,
                            MoeError *error);

// Leaves what the stream has computed to the cache.
void moe_stream_free(MoeStream *stream);

bool moe_stream_reads_prompt(const MoeStream *stream);

// The stream's part of the next step, but for its logits' place. A prefix goes whole, even past `most`.
MoeStatus moe_stream_plan_prompt(MoeStream *stream, int most, MoeInput *input, MoeError *error);

// `rows` is what the step has without this stream's draft, or 0 for no draft.
MoeStatus moe_stream_plan_answer(MoeStream *stream, int rows, MoeInput *input, MoeError *error);

// After the step: tells the listener, and takes back the part of a draft that was wrong.
void moe_stream_advance(MoeStream *stream, const MoeInput *input);

void moe_stream_fail(MoeStream *stream, MoeStatus status, const MoeError *error);
