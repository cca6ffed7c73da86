// The innermost kernel for weights whose inputs lie side by side, as most checkpoints store them. Lanes run
// along the inputs, so the weights are read in order and never rearranged, which is what decoding needs.
#pragma once

#include "templates/stored.h"

enum {
    DOT_OUTPUTS = 4,
    // Their chunks stay in the first-level cache while a block's weights pass.
    DOT_ROWS = TILE_SUMS < 24 ? 2 : 6,
    // Lanes are added up after each chunk of a row, and the chunks in order.
    DOT_CHUNK_BYTES = 4096,
};

typedef float Quad __attribute__((ext_vector_type(DOT_OUTPUTS)));

// Some of a product's outputs, where their weights lie, and what to fetch while they are used.
typedef struct {
    int first, end;
    const uint8_t *weights; // Of the first.
    int64_t stride;
    const WordTable *tables; // For each MXFP4 exponent, or each FP8 scale along these outputs' rows.
    const uint8_t *ahead;
    size_t pace; // Prefetching moves on by this many bytes for each vector of weights.
} DotBlock;

// One chunk of four outputs.
typedef struct {
    const uint8_t *weights[DOT_OUTPUTS], *exponents[DOT_OUTPUTS];
    const WordTable *tables;
    int output, input, inputs;
} Dots;

// Past the last output, it is repeated, and nothing reads those sums.
INLINE Dots dots_at(Format format, const Product *product, const DotBlock *block, int output, int input,
                    int inputs) {
    Dots dots = {.tables = block->tables, .output = output, .input = input, .inputs = inputs};
    UNROLLED_FOR (int i = 0; i < DOT_OUTPUTS; i++) {
        int own = int_min(output + i, block->end - 1);
        dots.weights[i] = block->weights + (own - block->first) * block->stride + stored_bytes(format, input);
        if (format == FORMAT_MXFP4)
            dots.exponents[i] = product->scales + scale_index(product->shape->scales, own, input);
    }
    return dots;
}

// The chunk's `vector`-th weights of output `i`, as f32 or bf16.
INLINE Bits dots_load(Format format, const Product *product, const Dots *dots, int i, size_t vector) {
    const uint8_t *address = dots->weights[i] + vector * (size_t)stored_bytes(format, vector_inputs(format));
    if (format == FORMAT_MXFP4)
        return mxfp4_widen(&dots->tables[dots->exponents[i][vector]], UNALIGNED(Bytes, address));
    if (format == FORMAT_FP8)
        return fp8_widen(
            &dots->tables[((size_t)dots->input + vector * SLAB) >> product->shape->scales.input_shift],
            UNALIGNED(Fp8Codes, address));
    return format == FORMAT_F16 ? (Bits)run_load(format, address) : bits_load(address);
}

// The lanes' sum for each of four vectors.
INLINE Quad sums_fold(const Vec sums[DOT_OUTPUTS]) {
#define LOW_HALVES 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23
#define HIGH_HALVES 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31
#define EVEN_QUARTERS 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27
#define ODD_QUARTERS 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31
    Vec first = __builtin_shufflevector(sums[0], sums[1], LOW_HALVES) +
                __builtin_shufflevector(sums[0], sums[1], HIGH_HALVES);
    Vec second = __builtin_shufflevector(sums[2], sums[3], LOW_HALVES) +
                 __builtin_shufflevector(sums[2], sums[3], HIGH_HALVES);
    Vec quarters = __builtin_shufflevector(first, second, EVEN_QUARTERS) +
                   __builtin_shufflevector(first, second, ODD_QUARTERS);
    quarters += vec_swap(quarters, 2);
    return (quarters + vec_swap(quarters, 1)).s048C;
}

INLINE void dots_step(Format format, const Product *product, const Dots *dots, const uint8_t *const *inputs,
                      Tile tile, size_t vector, Bits mask, Vec sums[][DOT_OUTPUTS]) {
    Bits weights[DOT_OUTPUTS];
    UNROLLED_FOR (int i = tile.first_strip; i < tile.first_strip + tile.strips; i++)
        weights[i] = dots_load(format, product, dots, i, vector) & mask;
    UNROLLED_FOR (int row = 0; row < tile.rows; row++)
        UNROLLED_FOR (int i = tile.first_strip; i < tile.first_strip + tile.strips; i++) {
            Bits values = bits_load(inputs[row] + vector * VECTOR_BYTES);
            sums[row][i] = format_operand(format) == OPERAND_F32
                               ? vec_fma((Vec)weights[i], (Vec)values, sums[row][i])
                               : dot_bf16(sums[row][i], weights[i], values);
        }
}

// A strip of this tile is one output.
INLINE void dots_tile(Format format, const Product *product, const Dots *dots, const uint8_t *const *inputs,
                      Tile tile, DotBlock *block, Vec sums[][DOT_OUTPUTS]) {
    // One prefetch for each cache line of weights; half as many for a full tile, which is seldom alone.
    int spacing =
        int_max(VECTOR_BYTES / (int)stored_bytes(format, vector_inputs(format)), tile.rows > 4 ? 2 : 1);
    int whole = dots->inputs / vector_inputs(format),
        left_bytes = dots->inputs % vector_inputs(format) * operand_value_bytes(format_operand(format));
    ROLLED_FOR (size_t vector = 0; vector < (size_t)whole; vector++) {
        UNROLLED_FOR (int i = 0; i < tile.strips; i += spacing)
            __builtin_prefetch(block->ahead + block->pace * (size_t)i);
        block->ahead += block->pace * (size_t)tile.strips;
        dots_step(format, product, dots, inputs, tile, vector, UINT32_MAX, sums);
    }
    if (format != FORMAT_MXFP4 && left_bytes) {
        Ints left = left_bytes - 4 * vec_lanes();
        dots_step(format, product, dots, inputs, tile, (size_t)whole,
                  (Bits)((left >= 4) | ((left == 2) & 0xFFFF)), sums);
    }
}

INLINE void dots_multiply(Format format, const Product *product, const Dots *dots, int first_row, int rows,
                          DotBlock *block) {
    int outputs = rows * DOT_OUTPUTS <= TILE_SUMS ? DOT_OUTPUTS : DOT_OUTPUTS / 2;
    const uint8_t *inputs[DOT_ROWS];
    Vec sums[DOT_ROWS][DOT_OUTPUTS];
    UNROLLED_FOR (int row = 0; row < rows; row++) {
        inputs[row] =
            product->rows[first_row + row] + dots->input * operand_value_bytes(format_operand(format));
        UNROLLED_FOR (int i = 0; i < DOT_OUTPUTS; i++)
            sums[row][i] = 0;
    }
    UNROLLED_FOR (int first = 0; first < DOT_OUTPUTS; first += outputs)
        dots_tile(format, product, dots, inputs, (Tile){first_row, rows, first, outputs}, block, sums);
    UNROLLED_FOR (int row = 0; row < rows; row++) {
        float *out = rows_at(product->sums, first_row + row) + (dots->output - product->first);
        UNALIGNED(Quad, out) = sums_fold(sums[row]) + (dots->input ? UNALIGNED(Quad, out) : 0);
    }
}

INLINE void dot_block_multiply(Format format, const Product *product, DotBlock block) {
    int inputs = product->shape->inputs, chunk = DOT_CHUNK_BYTES / VECTOR_BYTES * vector_inputs(format);
    ROLLED_FOR (int input = 0; input < inputs; input += chunk)
        ROLLED_FOR (int row = 0; row < product->count; row += DOT_ROWS)
            ROLLED_FOR (int output = block.first; output < block.end; output += DOT_OUTPUTS) {
                Dots dots = dots_at(format, product, &block, output, input, int_min(chunk, inputs - input));
                UNROLLED_FOR (int rows = DOT_ROWS; rows > 0; rows--)
                    if (rows == int_min(DOT_ROWS, product->count - row))
                        dots_multiply(format, product, &dots, row, rows, &block);
            }
}
