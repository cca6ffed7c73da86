// Reads the pickle of a PyTorch state dict. It runs nothing, and knows only tensors and plain containers.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

typedef struct {
    Tensor tensor;        // Its offset counts from the start of its storage, and it has no shard yet.
    const char *storage;  // The name of the archive's member under data/.
    uint64_t storage_end; // The bytes that the storage must have.
} PickledTensor;

// `source` names the file in errors.
PickledTensor *pickle_read(const char *source, const uint8_t *bytes, size_t length, int *count);
