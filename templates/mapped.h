// Products with stored weights that dots.h cannot take, because they need widening or are transposed.
// For a few rows, each square is used straight from registers; for more, squares are laid out as a piece of a
// panel. The sums are the same.
#pragma once

#include "templates/stored.h"

// Memory is quickest when it is read in long runs, one at a time, but a square takes a little of each of
// many stored rows. So the next window of rows is prefetched run by run while this one is used.
// Whole rows make the longest run, for as long as two windows of them fit the second-level cache.
enum { WHOLE_ROW_BYTES = 16384, RUN_BYTES = 2048, FETCH_BYTES = 4 * VECTOR_BYTES };

typedef struct {
    const uint8_t *at;
    int64_t stride, run, left;
} Window;

INLINE void window_fetch(Window *window, int bytes) {
    UNROLLED for (int done = 0; done < bytes; done += FETCH_BYTES) {
        UNROLLED for (int line = 0; line < FETCH_BYTES; line += VECTOR_BYTES)
            __builtin_prefetch(window->at + line);
        window->left -= FETCH_BYTES;
        bool ended = window->left <= 0;
        window->at += FETCH_BYTES + (ended ? window->stride - window->run : 0);
        window->left += ended ? window->run : 0;
    }
}

// The stored bytes of the `outputs` that follow those from `output` on, to fetch in order meanwhile.
INLINE const uint8_t *outputs_ahead(Format format, const Product *product, int output, int outputs) {
    if (output + outputs >= product->end && product->next)
        return product->next;
    return product->matrix +
           stored_bytes(format, product->shape->output_stride *
                                    (output + outputs < product->end ? output + outputs : output));
}

INLINE void square_multiply(Format format, const Product *product, int output, int input,
                            const Bits steps[LANES]) {
    OperandKind kind = format_operand(format);
    ROLLED for (int row = 0; row < product->count; row++) {
        float *out = rows_at(product->sums, row) + (output - product->first);
        const uint8_t *inputs = product->rows[row] + input * operand_value_bytes(kind);
        Vec sums = input ? vec_load(out) : 0;
        UNROLLED for (int step = 0; step < LANES; step++) sums =
            step_multiply(kind, sums, steps[step], inputs + 4 * step);
        vec_store(out, sums);
    }
}

INLINE void square_use(Format format, bool transposed, const Product *product, const Product *original,
                       int output, int input, Window *next) {
    Bits steps[LANES];
    window_fetch(next, (int)stored_bytes(format, LANES * square_inputs(format)));
    square_load(format, transposed, product, original, output, input, 0, steps);
    square_multiply(format, product, output, input, steps);
}

// A window is a strip's outputs by a run of inputs. Runs are even, so each window has time to fetch the next.
INLINE void strips_multiply(Format format, const Product *product, const Product *original) {
    const LinearShape *shape = product->shape;
    int row_bytes = (int)stored_bytes(format, shape->inputs),
        runs = row_bytes <= WHOLE_ROW_BYTES ? 1 : row_bytes / RUN_BYTES;
    int run = round_up(divide_up(shape->inputs, runs), square_inputs(format));
    int64_t stride = stored_bytes(format, shape->output_stride), run_bytes = stored_bytes(format, run);
    ROLLED for (int output = product->first; output < product->end; output += LANES)
        ROLLED for (int first = 0; first < shape->inputs; first += run) {
        const uint8_t *ahead = first + run < shape->inputs
                                   ? product->matrix + output * stride + stored_bytes(format, first + run)
                                   : outputs_ahead(format, product, output, LANES);
        Window next = {ahead, stride, run_bytes, run_bytes};
        ROLLED for (int input = first; input < int_min(first + run, shape->inputs);
                    input += square_inputs(format))
            square_use(format, false, product, original, output, input, &next);
    }
}

// A window is a square's inputs by all of the product's outputs.
INLINE void strips_multiply_transposed(Format format, const Product *product, const Product *original) {
    const LinearShape *shape = product->shape;
    int64_t stride = stored_bytes(format, shape->input_stride),
            run_bytes = stored_bytes(format, (product->end - product->first) * shape->output_stride);
    const uint8_t *start = product->matrix + stored_bytes(format, product->first * shape->output_stride);
    ROLLED for (int input = 0, following = square_inputs(format); input < shape->inputs;
                input = following, following += square_inputs(format)) {
        Window next = {following < shape->inputs ? start + following * stride
                       : product->next           ? product->next
                                                 : start,
                       stride, run_bytes, run_bytes};
        ROLLED for (int output = product->first; output < product->end; output += LANES)
            square_use(format, true, product, original, output, input, &next);
    }
}

INLINE void many_rows_multiply(Format format, bool transposed, const Product *product,
                               const Product *original) {
    _Alignas(VECTOR_BYTES) uint8_t panel[PIECE_BYTES];
    const LinearShape *shape = product->shape;
    int piece_inputs = PIECE_STEPS / LANES * square_inputs(format),
        value_bytes = operand_value_bytes(format_operand(format));
    int64_t next_panel = stored_bytes(format, PANEL * shape->output_stride);
    int piece_ahead = transposed ? 0 : (int)(next_panel / divide_up(shape->inputs, piece_inputs));
    // Laying a piece out takes about as long as a tile, and does that share of the prefetching.
    int pace = piece_ahead / ((divide_up(product->count, TILE_ROWS) + 1) * PIECE_STEPS * STRIPS);
    ROLLED for (int output = product->first; output < product->end; output += PANEL) {
        Piece piece = product_piece(product, output);
        const uint8_t *ahead = outputs_ahead(format, product, output, PANEL);
        // Strips past the end keep whatever the panel held, and nothing reads their sums.
        int strips = int_min(STRIPS, divide_up(product->end - output, LANES));
        ROLLED for (int input = 0; input < shape->inputs; input += piece_inputs, ahead += piece_ahead) {
            int squares = divide_up(int_min(piece_inputs, shape->inputs - input), square_inputs(format));
            piece.ahead = ahead;
            ROLLED for (int strip = 0; strip < strips; strip++)
                ROLLED for (int square = 0; square < squares; square++) {
                Bits steps[LANES];
                if (!transposed)
                    UNROLLED for (int i = 0; i < LANES / 2; i++, piece.ahead += 2 * pace)
                        __builtin_prefetch(piece.ahead);
                square_load(format, transposed, product, original, output + strip * LANES,
                            input + square * square_inputs(format), next_panel, steps);
                UNROLLED for (int step = 0; step < LANES; step++) bits_store(
                    panel + (square * LANES + step) * STEP_BYTES + strip * VECTOR_BYTES, steps[step]);
            }
            piece.weights = panel;
            piece.steps = squares * LANES;
            piece.offset = input * value_bytes;
            piece.continues = input > 0;
            piece.ahead_bytes = piece_ahead - (int)(piece.ahead - ahead);
            piece_multiply(format_operand(format), &piece);
        }
    }
}

INLINE void mapped_multiply(Format format, bool transposed, const Product *original) {
    // Copies that no store can alias, so that their fields stay in registers.
    const LinearShape shape = *original->shape;
    Product product = *original;
    product.shape = &shape;
    if (product.count > TILE_ROWS)
        many_rows_multiply(format, transposed, &product, original);
    else if (transposed)
        strips_multiply_transposed(format, &product, original);
    else
        strips_multiply(format, &product, original);
}

#define MAPPED_MULTIPLY(name, format, transposed)     \
    SHARED void name(const Product *product) {        \
        mapped_multiply(format, transposed, product); \
    }

MAPPED_MULTIPLY(multiply_f16, FORMAT_F16, false)
MAPPED_MULTIPLY(multiply_fp8, FORMAT_FP8, false)
MAPPED_MULTIPLY(multiply_mxfp4, FORMAT_MXFP4, false)
MAPPED_MULTIPLY(multiply_f32_transposed, FORMAT_F32, true)
MAPPED_MULTIPLY(multiply_bf16_transposed, FORMAT_BF16, true)
MAPPED_MULTIPLY(multiply_f16_transposed, FORMAT_F16, true)
MAPPED_MULTIPLY(multiply_fp8_transposed, FORMAT_FP8, true)
