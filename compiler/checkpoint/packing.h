// Quantised storage: joins FP8 and MXFP4 weights with their scales, and refuses other packings by name.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

// Goes by the config, so it can run before any shard is read.
void packing_check_config(const Checkpoint *checkpoint);

// The tensors must be sorted, and are to be sorted again.
void packing_join_scales(Checkpoint *checkpoint);
