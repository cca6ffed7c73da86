// A model that speaks: how its channels of tokens become frames of codes, and the codec that decodes them.
#pragma once

#include "compiler/codec/codec.h"
#include "compiler/plan/plan.h"

#include <stdio.h>

// MoeSpeech in runtime/speech/speech.h describes the fields.
typedef struct {
    const Codec *codec;
    int *delays;
    int longest_delay, start_token, end_token, pad_token;
} Speech;

// NULL for a text model. `codec` is what --codec gave, or NULL for the one that the checkpoint names.
Speech *speech_read(const Checkpoint *checkpoint, const Graph *graph, const char *codec);

// For `inspect`: the same codec in a line, or how to get it. NULL for a text model.
const char *speech_describe(const Checkpoint *checkpoint, const Graph *graph, const char *codec);

// Adds the codec's weights to the packed file, in f32 whatever the model's precision.
void codec_plan(Plan *plan, const Codec *codec);

// Writes the layers, and the pass `decode_audio` that calls them.
void codec_emit(FILE *out, const Plan *plan, const Codec *codec);

// Writes `static const MoeSpeech speech = {...};`.
void speech_emit(FILE *out, const Speech *speech);
