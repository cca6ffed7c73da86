// Finds the tensors of a PyTorch .bin file, a zip archive, where they lie.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

// Adds the shard's tensors to the checkpoint.
void torch_archive_read(Checkpoint *checkpoint, Shard *shard);
