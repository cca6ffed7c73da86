// Writes the codec's part of model.c: its layers, the pass that calls them, and what the runtime is told.
#pragma once

#include "compiler/codec/speech.h"
#include "compiler/plan/plan.h"

#include <stdio.h>

// Writes the layers, and the pass `decode_audio` that calls them.
void codec_emit(FILE *out, const Plan *plan, const Codec *codec);

// Writes `static const MoeSpeech speech = {...};`.
void speech_emit(FILE *out, const Speech *speech);
