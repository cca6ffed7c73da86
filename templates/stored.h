// Reads weights as a checkpoint stores them, a square at a time: 16 outputs by 16 steps of a panel.
#pragma once

#include "runtime/model/widen.h"
#include "templates/product.h"

// The inputs of one square: 16 for f32 arithmetic, 32 for bf16.
INLINE int square_inputs(Format format) {
    return VECTOR_BYTES / operand_value_bytes(format_operand(format));
}

INLINE int64_t stored_bytes(Format format, int64_t elements) {
    return format == FORMAT_MXFP4 ? elements >> 1 : elements * (format_bits(format) / 8);
}

INLINE float stored_scale(Format format, const Product *product, int output, int input) {
    const LinearShape *shape = product->shape;
    return scale_widen(format, product->scales,
                       (output >> shape->scale_output_shift) * shape->scale_output_stride +
                           (input >> shape->scale_input_shift) * shape->scale_input_stride);
}

// 16 neighbouring values, before any block scale.
INLINE Vec run_load(Format format, const uint8_t *address) {
    if (format == FORMAT_FP8) {
        Halves bytes = CONVERT(UNALIGNED(Bytes, address), Halves);
        return vec_from_f16((bytes + (bytes & 0x80)) << 7);
    }
    if (format == FORMAT_F16)
        return vec_from_f16(UNALIGNED(Halves, address));
    return format == FORMAT_BF16 ? vec_from_bf16(UNALIGNED(Halves, address)) : vec_load(address);
}

// Two vectors that bf16 holds exactly, as the pairs of a step.
INLINE Bits pairs_join(Bits even, Bits odd) {
    return even >> 16 | odd;
}

// One output's part of a square: a lane for each step.
INLINE Bits line_load(Format format, const Product *product, const uint8_t *address, int output, int within,
                      int input) {
    if (format == FORMAT_MXFP4) {
        const LinearShape *shape = product->shape;
        int64_t scale = (output + within) * shape->scale_output_stride + input / SLAB;
        Vec values = vec_load(MXFP4_VALUES) * scale_widen(format, product->scales, scale);
        Bits nibbles = CONVERT(UNALIGNED(Bytes, address), Bits);
        return pairs_join((Bits)vec_lookup(values, nibbles), (Bits)vec_lookup(values, nibbles >> 4));
    }
    if (format == FORMAT_FP8)
        return vec_pack_bf16(run_load(format, address) *
                                 (stored_scale(format, product, output, input) * FP8_IN_F16),
                             run_load(format, address + LANES) *
                                 (stored_scale(format, product, output, input + LANES) * FP8_IN_F16));
    return format == FORMAT_F16 ? (Bits)run_load(format, address) : bits_load(address);
}

// Where each output's inputs lie side by side.
INLINE void square_load_by_output(Format format, const Product *product, int output, int input,
                                  Bits steps[LANES]) {
    int64_t stride = stored_bytes(format, product->shape->output_stride);
    const uint8_t *address = product->matrix + output * stride + stored_bytes(format, input);
    UNROLLED for (int i = 0; i < LANES; i++, address += stride) steps[i] =
        line_load(format, product, address, output, i, input);
    bits_transpose(steps);
}

// Where each input's outputs lie side by side, or interleaved with those of another matrix.
INLINE void square_load_by_input(Format format, const Product *product, int output, int input,
                                 int64_t spacing, int64_t ahead, Bits steps[LANES]) {
    int64_t stride = stored_bytes(format, product->shape->input_stride);
    const uint8_t *address = product->matrix + input * stride + stored_bytes(format, output * spacing);
    int per_step = square_inputs(format) / LANES;
    UNROLLED for (int step = 0; step < LANES; step++) {
        Bits runs[2];
        UNROLLED for (int i = 0; i < per_step; i++, address += stride) {
            if (ahead)
                __builtin_prefetch(address + ahead);
            Vec run = run_load(format, address);
            if (spacing == 2)
                run = vec_evens(run, run_load(format, address + stored_bytes(format, LANES)));
            runs[i] =
                format != FORMAT_FP8
                    ? (Bits)run
                    : vec_round_bf16(run * (stored_scale(format, product, output, input + step / 8 * LANES) *
                                            FP8_IN_F16));
        }
        steps[step] = per_step == 1 ? runs[0] : pairs_join(runs[0], runs[1]);
    }
}

// Any strides, and the ragged edges of a matrix, beyond which the square holds zeros.
INLINE void square_gather_as(Format format, const Product *product, int output, int input,
                             Bits steps[LANES]) {
    const LinearShape *shape = product->shape;
    float values[SLAB][LANES] = {{0}};
    ROLLED for (int lane = 0; lane < int_min(LANES, shape->outputs - output); lane++)
        ROLLED for (int i = 0; i < int_min(square_inputs(format), shape->inputs - input); i++)
            values[i][lane] =
                value_widen(format, product->matrix,
                            (output + lane) * shape->output_stride + (input + i) * shape->input_stride) *
                stored_scale(format, product, output + lane, input + i);
    ROLLED for (int step = 0; step < LANES; step++) steps[step] =
        format_operand(format) == OPERAND_F32 ? bits_load(values[step])
                                              : pairs_join(vec_round_bf16(vec_load(values[2 * step])),
                                                           vec_round_bf16(vec_load(values[2 * step + 1])));
}

SHARED void square_gather(const Product *product, int output, int input, Bits steps[LANES]) {
    if (product->shape->format == FORMAT_BF16)
        square_gather_as(FORMAT_BF16, product, output, input, steps);
    else
        square_gather_as(product->shape->format, product, output, input, steps);
}

// `transposed` storage prefetches `ahead` bytes on from each read.
INLINE void square_load(Format format, bool transposed, const Product *product, const Product *original,
                        int output, int input, int64_t ahead, Bits steps[LANES]) {
    const LinearShape *shape = product->shape;
    bool whole = output + LANES <= shape->outputs && input + square_inputs(format) <= shape->inputs;
    if (whole && !transposed) {
        square_load_by_output(format, product, output, input, steps);
    } else if (whole && transposed && shape->output_stride == 1) {
        square_load_by_input(format, product, output, input, 1, ahead, steps);
    } else if (whole && transposed && shape->output_stride == 2) {
        square_load_by_input(format, product, output, input, 2, ahead, steps);
    } else {
        Bits gathered[LANES];
        square_gather(original, output, input, gathered);
        UNROLLED for (int step = 0; step < LANES; step++) steps[step] = gathered[step];
    }
}
