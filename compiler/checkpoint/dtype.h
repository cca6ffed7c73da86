// The types in which a checkpoint stores its values.
#pragma once

typedef enum { DTYPE_F32, DTYPE_BF16, DTYPE_F16, DTYPE_FP8, DTYPE_MXFP4, DTYPE_U8, DTYPE_OTHER } Dtype;

// By the safetensors name of a type. Its bits are 0 if the format has no such type.
Dtype dtype_parse(const char *name, int *bits);

int dtype_bits(Dtype dtype);
const char *dtype_name(Dtype dtype);
