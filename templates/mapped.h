// Products with a checkpoint's own rows, a block of outputs at a time. For a few rows, narrow formats are
// widened in registers; for more, once for each block. The sums are the same.
#pragma once

#include "templates/dots.h"

SHARED void dot_block_multiply_f32(const Product *original, const DotBlock *block) {
    const Product product = *original; // Stores to the sums could otherwise alias it.
    dot_block_multiply(FORMAT_F32, &product, *block);
}

SHARED void dot_block_multiply_bf16(const Product *original, const DotBlock *block) {
    const Product product = *original;
    dot_block_multiply(FORMAT_BF16, &product, *block);
}

// Widens a block into the product's room, and does one pass's share of the prefetching.
INLINE void dot_block_widen(Format format, const Product *product, DotBlock *block) {
    int inputs = product->shape->inputs;
    size_t stride = operands_stride(format_operand(format), inputs);
    ROLLED_FOR (int output = block->first; output < block->end; output += DOT_OUTPUTS) {
        Dots dots = dots_at(format, product, block, output, 0, inputs);
        uint8_t *out = product->room + (size_t)(output - block->first) * stride;
        ROLLED_FOR (size_t vector = 0; vector < (size_t)divide_up(inputs, vector_inputs(format)); vector++) {
            Bits weights[DOT_OUTPUTS];
            __builtin_prefetch(block->ahead);
            block->ahead += block->pace * DOT_OUTPUTS;
            UNROLLED_FOR (int i = 0; i < DOT_OUTPUTS; i++)
                weights[i] = dots_load(format, product, &dots, i, vector);
            UNROLLED_FOR (int i = 0; i < DOT_OUTPUTS; i++)
                bits_store(out + (size_t)i * stride + vector * VECTOR_BYTES, weights[i]);
        }
    }
    block->weights = product->room;
    block->stride = (int64_t)stride;
}

// The stored bytes that follow those of outputs [first, end), to fetch in order meanwhile.
INLINE const uint8_t *outputs_ahead(Format format, const Product *product, int first, int end) {
    if (end == product->end && product->next)
        return product->next;
    return product->matrix +
           stored_bytes(format, product->shape->output_stride * (end < product->end ? end : first));
}

// Brings the tables up to date for the block that starts at `output`.
INLINE void tables_update(Format format, const Product *product, int output, WordTable *tables) {
    ScaleGrid grid = product->shape->scales;
    if (format == FORMAT_MXFP4 && output == product->first)
        ROLLED_FOR (int exponent = 0; exponent <= UINT8_MAX; exponent++)
            tables[exponent] = mxfp4_table((uint8_t)exponent);
    if (format == FORMAT_FP8 && (output == product->first || (output & ((1 << grid.output_shift) - 1)) == 0))
        ROLLED_FOR (int input = 0; input < product->shape->inputs; input += 1 << grid.input_shift)
            *tables++ = fp8_table(stored_scale(product, output, input));
}

INLINE void mapped_multiply(Format format, const Product *original) {
    // Copies that no store can alias, so that their fields stay in registers.
    const LinearShape shape = *original->shape;
    Product product = *original;
    product.shape = &shape;
    WordTable tables[MOST_ROW_SCALES];
    OperandKind kind = format_operand(format);
    int fitting = PRODUCT_ROOM_BYTES / (int)operands_stride(kind, shape.inputs) / DOT_OUTPUTS * DOT_OUTPUTS;
    bool few = product.count <= TILE_ROWS, narrow = format != FORMAT_F32 && format != FORMAT_BF16,
         widen = narrow && product.count > DOT_ROWS && fitting;
    int outputs = few ? DOT_OUTPUTS : int_max(DOT_OUTPUTS, int_min(fitting, PANEL));
    int passes = divide_up(product.count, DOT_ROWS) + widen;
    ROLLED_FOR (int first = product.first, end = 0; first < product.end; first = end) {
        end = int_min(first + outputs, product.end);
        if (format == FORMAT_FP8)
            end = int_min(end, (first | ((1 << shape.scales.output_shift) - 1)) + 1);
        tables_update(format, &product, first, tables);
        DotBlock block = {.first = first,
                          .end = end,
                          .weights = product.matrix + stored_bytes(format, first * shape.output_stride),
                          .stride = stored_bytes(format, shape.output_stride),
                          .tables = tables,
                          .ahead = outputs_ahead(format, &product, first, end),
                          .pace =
                              (size_t)divide_up((int)stored_bytes(format, vector_inputs(format)), passes)};
        if (few)
            pages_announce(block.ahead, outputs * (int)stored_bytes(format, shape.inputs));
        if (widen)
            dot_block_widen(format, &product, &block);
        if (narrow && !widen)
            dot_block_multiply(format, &product, block);
        else if (kind == OPERAND_F32)
            dot_block_multiply_f32(original, &block);
        else
            dot_block_multiply_bf16(original, &block);
    }
}

MULTIPLY_DEFINE(multiply_F32, mapped_multiply, FORMAT_F32)
MULTIPLY_DEFINE(multiply_BF16, mapped_multiply, FORMAT_BF16)
MULTIPLY_DEFINE(multiply_F16, mapped_multiply, FORMAT_F16)
MULTIPLY_DEFINE(multiply_FP8, mapped_multiply, FORMAT_FP8)
MULTIPLY_DEFINE(multiply_MXFP4, mapped_multiply, FORMAT_MXFP4)
