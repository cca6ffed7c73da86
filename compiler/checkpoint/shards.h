// Chooses a folder's weight files as transformers does, and lists their tensors.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

// Fills in the checkpoint's shards and tensors.
void shards_read(Checkpoint *checkpoint);

// Fills in only the names of its tensors.
void shards_read_names(Checkpoint *checkpoint, const char *index_path);
