// Products with a checkpoint's transposed matrices, a square at a time: 16 outputs by 16 steps of a panel.
// For a few rows, each square is used straight from registers; for more, squares are laid out as a piece of a
// panel. The sums are the same.
#pragma once

#include "templates/stored.h"

// Two vectors that bf16 holds exactly, as the pairs of a step.
INLINE Bits pairs_join(Bits even, Bits odd) {
    return even >> 16 | odd;
}

// Where each input's outputs lie side by side. Prefetches `ahead` bytes on from each read.
INLINE void square_load_whole(Format format, const Product *product, int output, int input, int64_t ahead,
                              Bits steps[LANES]) {
    int64_t stride = stored_bytes(format, product->shape->input_stride);
    const uint8_t *address = product->matrix + input * stride + stored_bytes(format, output);
    WordTable table;
    UNROLLED_FOR (int step = 0; step < LANES; step++, address += vector_inputs(format) / LANES * stride) {
        UNROLLED_FOR (int i = 0; i < vector_inputs(format) / LANES; i++)
            if (ahead)
                __builtin_prefetch(address + i * stride + ahead);
        if (format == FORMAT_FP8 && 2 * step % LANES == 0)
            table = fp8_table(stored_scale(product, output, input + 2 * step));
        if (format == FORMAT_FP8)
            steps[step] =
                fp8_widen(&table, (Fp8Codes)(CONVERT(UNALIGNED(Bytes, address), Halves) |
                                             CONVERT(UNALIGNED(Bytes, address + stride), Halves) << 8));
        else if (format == FORMAT_BF16)
            steps[step] =
                pairs_join((Bits)run_load(format, address), (Bits)run_load(format, address + stride));
        else
            steps[step] = (Bits)run_load(format, address);
    }
}

// Any strides, and the ragged edges of a matrix, beyond which the square holds zeros.
INLINE void square_gather_as(Format format, const Product *product, int output, int input,
                             Bits steps[LANES]) {
    const LinearShape *shape = product->shape;
    float values[SLAB][LANES] = {{0}};
    ROLLED_FOR (int lane = 0; lane < int_min(LANES, shape->outputs - output); lane++)
        ROLLED_FOR (int i = 0; i < int_min(vector_inputs(format), shape->inputs - input); i++)
            values[i][lane] =
                value_widen(format, product->matrix,
                            (output + lane) * shape->output_stride + (input + i) * shape->input_stride) *
                (format_is_scaled(format) ? stored_scale(product, output + lane, input + i) : 1);
    ROLLED_FOR (int step = 0; step < LANES; step++)
        steps[step] = format_operand(format) == OPERAND_F32
                          ? bits_load(values[step])
                          : pairs_join(vec_round_bf16(vec_load(values[2 * step])),
                                       vec_round_bf16(vec_load(values[2 * step + 1])));
}

SHARED void square_gather(const Product *product, int output, int input, Bits steps[LANES]) {
    if (product->shape->format == FORMAT_BF16)
        square_gather_as(FORMAT_BF16, product, output, input, steps);
    else
        square_gather_as(product->shape->format, product, output, input, steps);
}

INLINE void square_load(Format format, const Product *product, const Product *original, int output, int input,
                        int64_t ahead, Bits steps[LANES]) {
    const LinearShape *shape = product->shape;
    if (output + LANES <= shape->outputs && input + vector_inputs(format) <= shape->inputs &&
        shape->output_stride == 1) {
        square_load_whole(format, product, output, input, ahead, steps);
        return;
    }
    Bits gathered[LANES];
    square_gather(original, output, input, gathered);
    UNROLLED_FOR (int step = 0; step < LANES; step++)
        steps[step] = gathered[step];
}

// Memory is quickest when it is read in long runs, one at a time, but a square takes a little of each of
// many stored rows. So the next window of rows is prefetched run by run while this one is used.
typedef struct {
    const uint8_t *at;
    int64_t stride, run, left;
} Window;

INLINE void window_fetch(Window *window, int bytes) {
    enum { FETCH_BYTES = 4 * VECTOR_BYTES };
    UNROLLED_FOR (int done = 0; done < bytes; done += FETCH_BYTES) {
        UNROLLED_FOR (int line = 0; line < FETCH_BYTES; line += VECTOR_BYTES)
            __builtin_prefetch(window->at + line);
        window->left -= FETCH_BYTES;
        bool ended = window->left <= 0;
        window->at += FETCH_BYTES + (ended ? window->stride - window->run : 0);
        window->left += ended ? window->run : 0;
    }
}

INLINE void square_multiply(Format format, const Product *product, int output, int input,
                            const Bits steps[LANES]) {
    OperandKind kind = format_operand(format);
    ROLLED_FOR (int row = 0; row < product->count; row++) {
        float *out = rows_at(product->sums, row) + (output - product->first);
        const uint8_t *inputs = product->rows[row] + input * operand_value_bytes(kind);
        Vec sums = input ? vec_load(out) : 0;
        UNROLLED_FOR (int step = 0; step < LANES; step++)
            sums = step_multiply(kind, sums, steps[step], inputs + 4 * step);
        vec_store(out, sums);
    }
}

// A window is a square's inputs by all of the product's outputs.
INLINE void few_rows_multiply(Format format, const Product *product, const Product *original) {
    const LinearShape *shape = product->shape;
    int64_t stride = stored_bytes(format, shape->input_stride),
            run_bytes = stored_bytes(format, (product->end - product->first) * shape->output_stride);
    const uint8_t *start = product->matrix + stored_bytes(format, product->first * shape->output_stride);
    ROLLED_FOR (int input = 0, following = vector_inputs(format); input < shape->inputs;
                input = following, following += vector_inputs(format)) {
        Window next = {following < shape->inputs ? start + following * stride
                       : product->next           ? product->next
                                                 : start,
                       stride, run_bytes, run_bytes};
        ROLLED_FOR (int output = product->first; output < product->end; output += LANES) {
            Bits steps[LANES];
            window_fetch(&next, (int)stored_bytes(format, LANES * vector_inputs(format)));
            square_load(format, product, original, output, input, 0, steps);
            square_multiply(format, product, output, input, steps);
        }
    }
}

INLINE void many_rows_multiply(Format format, const Product *product, const Product *original) {
    _Alignas(VECTOR_BYTES) uint8_t panel[PIECE_BYTES];
    const LinearShape *shape = product->shape;
    int piece_inputs = PIECE_STEPS / LANES * vector_inputs(format);
    int64_t next_panel = stored_bytes(format, PANEL * shape->output_stride);
    ROLLED_FOR (int output = product->first; output < product->end; output += PANEL) {
        Piece piece = product_piece(product, output);
        piece.weights = piece.ahead = panel;
        // Strips past the end keep whatever the panel held, and nothing reads their sums.
        int strips = int_min(STRIPS, divide_up(product->end - output, LANES));
        ROLLED_FOR (int input = 0; input < shape->inputs; input += piece_inputs) {
            int squares = divide_up(int_min(piece_inputs, shape->inputs - input), vector_inputs(format));
            ROLLED_FOR (int strip = 0; strip < strips; strip++)
                ROLLED_FOR (int square = 0; square < squares; square++) {
                    Bits steps[LANES];
                    square_load(format, product, original, output + strip * LANES,
                                input + square * vector_inputs(format), next_panel, steps);
                    UNROLLED_FOR (int step = 0; step < LANES; step++)
                        bits_store(panel + (square * LANES + step) * STEP_BYTES + strip * VECTOR_BYTES,
                                   steps[step]);
                }
            piece.steps = squares * LANES;
            piece.offset = input * operand_value_bytes(format_operand(format));
            piece.continues = input > 0;
            piece_multiply(format_operand(format), &piece);
        }
    }
}

INLINE void transposed_multiply(Format format, const Product *original) {
    // Copies that no store can alias, so that their fields stay in registers.
    const LinearShape shape = *original->shape;
    Product product = *original;
    product.shape = &shape;
    if (product.count > TILE_ROWS)
        many_rows_multiply(format, &product, original);
    else
        few_rows_multiply(format, &product, original);
}

MULTIPLY_DEFINE(multiply_transposed_F32, transposed_multiply, FORMAT_F32)
MULTIPLY_DEFINE(multiply_transposed_BF16, transposed_multiply, FORMAT_BF16)
MULTIPLY_DEFINE(multiply_transposed_F16, transposed_multiply, FORMAT_F16)
MULTIPLY_DEFINE(multiply_transposed_FP8, transposed_multiply, FORMAT_FP8)
