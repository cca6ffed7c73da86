// How attention tells positions apart, computed ahead of time: RoPE frequencies and relative buckets.
#pragma once

#include "compiler/graph/config.h"

// The config within the RoPE parameters of one type of layer.
Config rope_config(const Config *config, const char *layer_type);

// These two take that config.
Rope rope_read(const Config *config, int head_dim);

// What YaRN multiplies latent attention's scores by, beyond the scale of the rotated part.
double rope_score_scale(const Config *config);

// `table` is [buckets, heads].
PositionBias position_bias_make(const Config *config, View table, bool bidirectional);
