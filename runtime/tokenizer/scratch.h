// Memory that grows and is used again.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *data;
    size_t length, capacity; // In bytes.
} MoeScratch;

// Makes room for `bytes` in all, keeping what is there. False if there is no memory.
bool moe_scratch_reserve(MoeScratch *scratch, size_t bytes);
bool moe_scratch_append(MoeScratch *scratch, const void *bytes, size_t length);
