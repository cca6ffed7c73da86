// Products with f32 or bf16 weights whose inputs lie side by side, as most checkpoints store them. Lanes run
// along the inputs, so the weights are read in order and never rearranged, which is what decoding needs.
#pragma once

#include "templates/mapped.h"

enum {
    DOT_OUTPUTS = 4,
    DOT_ROWS =
        TILE_SUMS < 24 ? 2 : 6,  // Their chunks stay in the first-level cache while a block's weights pass.
    DOT_CHUNK_BYTES = 4096,      // Lanes are added up after each chunk of a row, and the chunks in order.
    DOT_BLOCK_BYTES = 512 << 10, // Of weights, which stay in the second-level cache while all rows pass.
};

typedef float Quad __attribute__((ext_vector_type(DOT_OUTPUTS)));

// One chunk of four outputs.
typedef struct {
    const uint8_t *weights[DOT_OUTPUTS];
    int offset, bytes; // Within a row.
    int column;        // Of the sums.
} Dots;

// The lanes' sum for each of four vectors.
INLINE Quad sums_fold(const Vec sums[DOT_OUTPUTS]) {
#define LOW_HALVES 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23
#define HIGH_HALVES 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31
    Vec first = __builtin_shufflevector(sums[0], sums[1], LOW_HALVES) +
                __builtin_shufflevector(sums[0], sums[1], HIGH_HALVES);
    Vec second = __builtin_shufflevector(sums[2], sums[3], LOW_HALVES) +
                 __builtin_shufflevector(sums[2], sums[3], HIGH_HALVES);
    Vec quarters = __builtin_shufflevector(first, second, EVEN_QUARTERS) +
                   __builtin_shufflevector(first, second, ODD_QUARTERS);
    quarters += vec_swap(quarters, 2);
    return (quarters + vec_swap(quarters, 1)).s048C;
}

INLINE void dots_step(OperandKind kind, const Dots *dots, const uint8_t *const *inputs, Tile tile, size_t at,
                      Bits mask, Vec sums[][DOT_OUTPUTS]) {
    UNROLLED for (int row = 0; row < tile.rows; row++)
        UNROLLED for (int i = tile.first_strip; i < tile.first_strip + tile.strips; i++) {
        Bits weights = bits_load(dots->weights[i] + at) & mask, values = bits_load(inputs[row] + at);
        sums[row][i] = kind == OPERAND_F32 ? vec_fma((Vec)weights, (Vec)values, sums[row][i])
                                           : dot_bf16(sums[row][i], weights, values);
    }
}

// A strip of this tile is one output. Prefetching moves on by `pace` bytes for each vector of weights.
INLINE void dots_tile(OperandKind kind, const Dots *dots, const uint8_t *const *inputs, Tile tile,
                      const uint8_t *ahead, size_t pace, Vec sums[][DOT_OUTPUTS]) {
    int spacing = tile.rows > 4 ? 2 : 1;
    size_t at = 0;
    ROLLED for (; at + VECTOR_BYTES <= (size_t)dots->bytes;
                at += VECTOR_BYTES, ahead += (size_t)tile.strips * pace) {
        UNROLLED for (int i = 0; i < tile.strips; i += spacing) __builtin_prefetch(ahead + pace * (size_t)i);
        dots_step(kind, dots, inputs, tile, at, UINT32_MAX, sums);
    }
    if (at < (size_t)dots->bytes) {
        Ints left = dots->bytes - (int)at - 4 * vec_lanes();
        dots_step(kind, dots, inputs, tile, at, (Bits)((left >= 4) | ((left == 2) & 0xFFFF)), sums);
    }
}

INLINE void dots_multiply(OperandKind kind, const Product *product, const Dots *dots, int first_row, int rows,
                          const uint8_t *ahead, size_t pace) {
    int outputs = rows * DOT_OUTPUTS <= TILE_SUMS ? DOT_OUTPUTS : DOT_OUTPUTS / 2;
    const uint8_t *inputs[DOT_ROWS];
    Vec sums[DOT_ROWS][DOT_OUTPUTS];
    UNROLLED for (int row = 0; row < rows; row++) {
        inputs[row] = product->rows[first_row + row] + dots->offset;
        UNROLLED for (int i = 0; i < DOT_OUTPUTS; i++) sums[row][i] = 0;
    }
    UNROLLED for (int first = 0; first < DOT_OUTPUTS; first += outputs)
        dots_tile(kind, dots, inputs, (Tile){first_row, rows, first, outputs},
                  ahead + pace * (size_t)(dots->bytes / VECTOR_BYTES * first), pace, sums);
    UNROLLED for (int row = 0; row < rows; row++) {
        float *out = rows_at(product->sums, first_row + row) + dots->column;
        UNALIGNED(Quad, out) = sums_fold(sums[row]) + (dots->offset ? UNALIGNED(Quad, out) : 0);
    }
}

INLINE void dots_block_multiply(Format format, const Product *product, int first, int outputs, size_t pace) {
    int row_bytes = (int)stored_bytes(format, product->shape->inputs);
    int64_t stride = stored_bytes(format, product->shape->output_stride);
    const uint8_t *ahead = outputs_ahead(format, product, first, outputs);
    if (product->count <= TILE_ROWS)
        pages_announce(ahead, outputs * row_bytes);
    ROLLED for (int offset = 0; offset < row_bytes; offset += DOT_CHUNK_BYTES)
        ROLLED for (int row = 0; row < product->count; row += DOT_ROWS)
            ROLLED for (int output = first; output < int_min(first + outputs, product->end);
                        output += DOT_OUTPUTS) {
        Dots dots = {.offset = offset,
                     .bytes = int_min(DOT_CHUNK_BYTES, row_bytes - offset),
                     .column = output - product->first};
        // Past the last output, it is repeated, and nothing reads those sums.
        UNROLLED for (int i = 0; i < DOT_OUTPUTS; i++) dots.weights[i] =
            product->matrix + int_min(output + i, product->end - 1) * stride + offset;
        UNROLLED for (int rows = DOT_ROWS; rows > 0;
                      rows--) if (rows == int_min(DOT_ROWS, product->count - row))
            dots_multiply(format_operand(format), product, &dots, row, rows, ahead, pace);
        ahead += pace * (size_t)(dots.bytes / VECTOR_BYTES * DOT_OUTPUTS);
    }
}

INLINE void blocks_multiply(Format format, const Product *original) {
    // Copies that no store can alias, so that their fields stay in registers.
    const LinearShape shape = *original->shape;
    Product product = *original;
    product.shape = &shape;
    int fitting = DOT_BLOCK_BYTES / (int)stored_bytes(format, shape.inputs) / DOT_OUTPUTS * DOT_OUTPUTS;
    int outputs = product.count <= TILE_ROWS ? DOT_OUTPUTS : int_max(DOT_OUTPUTS, int_min(fitting, PANEL));
    size_t pace = (size_t)divide_up(VECTOR_BYTES, divide_up(product.count, DOT_ROWS));
    ROLLED for (int first = product.first; first < product.end; first += outputs)
        dots_block_multiply(format, &product, first, outputs, pace);
}

SHARED void multiply_f32(const Product *product) {
    blocks_multiply(FORMAT_F32, product);
}

SHARED void multiply_bf16(const Product *product) {
    blocks_multiply(FORMAT_BF16, product);
}
