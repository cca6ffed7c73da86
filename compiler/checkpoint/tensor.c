// What the readers of every file format need to know about tensors and their files.
#include "compiler/checkpoint/tensor.h"

#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 1024 };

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

int64_t tensor_make_contiguous(Tensor *tensor) {
    int64_t elements = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->stride[axis] = elements;
        if (__builtin_mul_overflow(elements, tensor->shape[axis], &elements) || elements > MAX_EXTENT)
            return -1;
    }
    return elements;
}

void tensor_append(Checkpoint *checkpoint, Tensor tensor) {
    if (checkpoint->tensor_count == MAX_TENSORS)
        fail("%s: has more tensors than the limit of %d", checkpoint->folder, MAX_TENSORS);
    if (strnlen(tensor.name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
        fail("%s: the name %.40s... is over the limit of %d bytes", tensor.shard->path, tensor.name,
             MAX_NAME_BYTES);
    APPEND(checkpoint->tensors, checkpoint->tensor_count, tensor);
}

static int tensor_compare(const void *left, const void *right) {
    return strcmp(((const Tensor *)left)->name, ((const Tensor *)right)->name);
}

const Tensor *checkpoint_tensor(const Checkpoint *checkpoint, const char *name) {
    return bsearch(&(Tensor){.name = name}, checkpoint->tensors, (size_t)checkpoint->tensor_count,
                   sizeof(Tensor), tensor_compare);
}

void tensors_sort(Checkpoint *checkpoint) {
    Tensor *tensors = checkpoint->tensors;
    if (!checkpoint->tensor_count)
        fail("%s: holds no tensors", checkpoint->folder);
    qsort(tensors, (size_t)checkpoint->tensor_count, sizeof(Tensor), tensor_compare);
    for (int i = 1; i < checkpoint->tensor_count; i++)
        if (text_equals(tensors[i - 1].name, tensors[i].name))
            fail("%s: %s is there twice, the other time in %s", tensors[i].shard->path, tensors[i].name,
                 tensors[i - 1].shard->name);
}

bool tensor_is_copy(const Tensor *tensor, const Tensor *other) {
    enum { SAMPLE_BYTES = 16384 };
    if (tensor->dtype != other->dtype || memcmp(tensor->shape, other->shape, sizeof tensor->shape) != 0 ||
        memcmp(tensor->stride, other->stride, sizeof tensor->stride) != 0)
        return false;
    int64_t span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += (tensor->shape[axis] - 1) * tensor->stride[axis];
    uint64_t bytes = (uint64_t)span * dtype_bits(tensor->dtype) / 8;
    size_t sample = bytes < SAMPLE_BYTES ? bytes : SAMPLE_BYTES;
    for (int halves = 0; halves <= 2; halves++) {
        uint64_t at = (bytes - sample) * halves / 2;
        if (memcmp(shard_read(tensor->shard, tensor->offset + at, sample),
                   shard_read(other->shard, other->offset + at, sample), sample) != 0)
            return false;
    }
    return true;
}

const char *shape_text(int rank, const int64_t *shape) {
    const char *text = "";
    for (int axis = 0; axis < rank; axis++)
        text = text_format("%s%s%" PRId64, text, axis ? ", " : "", shape[axis]);
    return text_format("[%s]", text);
}

char *shard_read(const Shard *shard, uint64_t offset, size_t bytes) {
    if (offset > shard->bytes || bytes > shard->bytes - offset)
        fail("%s: is cut short at %" PRIu64 " bytes; download it again", shard->path, shard->bytes);
    char *data = allocate(bytes + 1, 1);
    int file = open(shard->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        fail("%s: %s", shard->path, strerror(errno));
    bool whole = pread(file, data, bytes, (off_t)offset) == (ssize_t)bytes;
    close(file);
    if (!whole)
        fail("%s: could not be read at byte %" PRIu64, shard->path, offset);
    return data;
}
