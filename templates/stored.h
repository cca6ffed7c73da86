// Loads vectors of weights as a checkpoint stores them.
#pragma once

#include "runtime/model/widen.h"
#include "templates/product.h"

// The weights in one vector: 16 for f32 arithmetic, 32 for bf16.
INLINE int vector_inputs(Format format) {
    return VECTOR_BYTES / operand_value_bytes(format_operand(format));
}

INLINE int64_t stored_bytes(Format format, int64_t elements) {
    return format == FORMAT_MXFP4 ? elements >> 1 : elements * (format_bits(format) / 8);
}

INLINE float stored_scale(const Product *product, int output, int input) {
    ScaleGrid grid = product->shape->scales;
    return scale_widen(grid.format, product->scales, scale_index(grid, output, input));
}

// An e4m3 byte, with its sign extended, fits an f16's fields once it has moved up and lost one copy of the
// sign.
#define FP8_AS_F16(signed_bytes, Words) (CONVERT(signed_bytes, Words) << 7 & 0xBFFF)

// 16 neighbouring values, before any block scale.
INLINE Vec run_load(Format format, const uint8_t *address) {
    if (format == FORMAT_FP8)
        return vec_from_f16(FP8_AS_F16(UNALIGNED(SignedBytes, address), Halves));
    if (format == FORMAT_F16)
        return vec_from_f16(UNALIGNED(Halves, address));
    return format == FORMAT_BF16 ? vec_from_bf16(UNALIGNED(Halves, address)) : vec_load(address);
}

// 32 neighbouring values as bf16, each half with its own scale.
INLINE Bits fp8_load(const uint8_t *address, float low_scale, float high_scale) {
    typedef int8_t Stored __attribute__((ext_vector_type(32)));
    typedef uint16_t Wide __attribute__((ext_vector_type(32)));
    Wide halves = FP8_AS_F16(UNALIGNED(Stored, address), Wide);
    return vec_pack_bf16(vec_from_f16(halves.lo) * (low_scale * FP8_IN_F16),
                         vec_from_f16(halves.hi) * (high_scale * FP8_IN_F16));
}

enum { MXFP4_SCALES = 256 };

// The 16 values of a block, as pairs_lookup takes them, for each scale that it can have.
INLINE void mxfp4_tables_fill(Bits tables[MXFP4_SCALES]) {
    ROLLED for (int i = 0; i < MXFP4_SCALES; i++) {
        Bits values = (Bits)(vec_load(MXFP4_VALUES) * scale_widen(FORMAT_MXFP4, &(uint8_t){(uint8_t)i}, 0));
        tables[i] = values | values >> 16;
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
