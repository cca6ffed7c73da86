// Runs a model whose weights exceed the memory, through the kernel's page cache.
#pragma once

#include "runtime/model/format.h"

// Neighbouring bytes of the weights.
typedef struct {
    uint64_t address, bytes;
} MoeRun;

typedef struct MoePaging MoePaging;

// From a matrix's first value to its last. Strides are in elements.
FORMAT_RULE uint64_t matrix_extent(Format format, int outputs, int inputs, int64_t output_stride,
                                   int64_t input_stride) {
    if (format_is_packed(format))
        return (uint64_t)divide_up(outputs, PANEL) * panel_bytes(format, inputs);
    int64_t values = (outputs - 1) * output_stride + (inputs - 1) * input_stride + 1;
    return (uint64_t)(values * format_bits(format) + 7) / 8;
}

// Keeps the `steady` runs, which every token needs, in `memory` as far as it may. NULL if out of memory.
MoePaging *moe_paging_open(const uint8_t *weights, size_t bytes, const MoeRun *steady, int steady_count,
                           uint64_t memory);
void moe_paging_close(MoePaging *paging);

// How many bytes of experts can be requested together without pushing each other out.
uint64_t moe_paging_window(const MoePaging *paging);

// Starts to read one expert's runs, and tells whether all were in memory already. Any thread may call it.
bool moe_paging_request(MoePaging *paging, const MoeRun *runs, int count);
