// The half of the vector layer that needs instructions of its own, picked by the compiler's flags.
// Every tier gives the same bits:
//
//   vec_fma(a, b, c)               a * b + c, rounded once
//   vec_from_f16(halves)           widens
//   vec_pack_bf16(a, b)            the 32 values as bf16, in order
//   word_table_of(halves)          prepares 16 values for words_lookup
//   words_lookup(table, indices)   value index % 16 in each of 32 words
//   bytes_lookup(tables, indices)  table[index] in each byte, with one table of 16 for each quarter
//   dot_bf16(sums, w, x)           adds the products of each lane's two pairs, the odd one first
//   dot_int8(sums, w, x)           adds the products of each lane's four w, stored + 128, and the four x
//   dot_int8_start(x_sum)          where those sums begin, given the sum of all the x to come
//
// A tile of the matrix kernels has up to TILE_ROWS rows, and keeps TILE_SUMS vectors in registers.
#pragma once

#include "runtime/vector/vector.h"

#ifdef TIER_PORTABLE // Only vec_fma(), for the runtime's own code, which is built without a tier's flags.
INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
        c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    return c;
}
#elif defined(__AVX512BW__) && defined(__AVX512VL__) && defined(__AVX512DQ__) && defined(__AVX512VNNI__) && \
    defined(__AVX512BF16__)
#include "runtime/vector/avx512.h"
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include "runtime/vector/avx2.h"

#include "runtime/vector/emulated.h"
#elif defined(__ARM_FEATURE_DOTPROD)
#include "runtime/vector/neon.h"

#include "runtime/vector/emulated.h"
#else
#error "a model needs AVX2 with FMA and F16C, or NEON with dot products: try -march=native"
#endif

#ifdef __FAST_MATH__
#error "-ffast-math would change a model's answers: build without it"
#endif
