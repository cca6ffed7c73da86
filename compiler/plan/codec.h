// Gives the codec's weights their places in the packed file.
#pragma once

#include "compiler/codec/codec.h"
#include "compiler/plan/plan.h"

// They stay f32 whatever the model's precision.
void codec_plan(Plan *plan, const Codec *codec);
