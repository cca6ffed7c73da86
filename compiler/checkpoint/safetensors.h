// Reads the header of a safetensors file.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

// Adds the shard's tensors to the checkpoint.
void safetensors_read(Checkpoint *checkpoint, Shard *shard);

// The same, given the shard's header_bytes of JSON.
void safetensors_parse(Checkpoint *checkpoint, const Shard *shard, const char *header);
