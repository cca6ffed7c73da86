// The types in which a checkpoint stores its values.
#include "compiler/checkpoint/dtype.h"

#include "compiler/support/memory.h"
#include "compiler/support/text.h"

static const struct {
    const char *name;
    Dtype dtype;
    int bits;
} stored_types[] = {
    {"F32", DTYPE_F32, 32},          {"BF16", DTYPE_BF16, 16},    {"F16", DTYPE_F16, 16},
    {"F8_E4M3", DTYPE_FP8, 8},       {"U8", DTYPE_U8, 8},         {"F64", DTYPE_OTHER, 64},
    {"I64", DTYPE_OTHER, 64},        {"U64", DTYPE_OTHER, 64},    {"C64", DTYPE_OTHER, 64},
    {"I32", DTYPE_OTHER, 32},        {"U32", DTYPE_OTHER, 32},    {"I16", DTYPE_OTHER, 16},
    {"U16", DTYPE_OTHER, 16},        {"I8", DTYPE_OTHER, 8},      {"BOOL", DTYPE_OTHER, 8},
    {"F8_E5M2", DTYPE_OTHER, 8},     {"F8_E8M0", DTYPE_OTHER, 8}, {"F6_E2M3", DTYPE_OTHER, 6},
    {"F6_E3M2", DTYPE_OTHER, 6},     {"F4", DTYPE_OTHER, 4},      {"F8_E4M3FNUZ", DTYPE_OTHER, 8},
    {"F8_E5M2FNUZ", DTYPE_OTHER, 8},
};

static const struct {
    const char *name;
    int bits;
} dtypes[] = {
    [DTYPE_F32] = {"f32", 32},    [DTYPE_BF16] = {"bf16", 16},  [DTYPE_F16] = {"f16", 16},
    [DTYPE_FP8] = {"fp8", 8},     [DTYPE_MXFP4] = {"mxfp4", 4}, [DTYPE_U8] = {"u8", 8},
    [DTYPE_OTHER] = {"other", 0},
};

int dtype_bits(Dtype dtype) {
    return dtypes[dtype].bits;
}

const char *dtype_name(Dtype dtype) {
    return dtypes[dtype].name;
}

Dtype dtype_parse(const char *name, int *bits) {
    for (int i = 0; i < LENGTH_OF(stored_types); i++)
        if (text_equals(name, stored_types[i].name)) {
            *bits = stored_types[i].bits;
            return stored_types[i].dtype;
        }
    *bits = 0;
    return DTYPE_OTHER;
}
