// Memory that grows and is used again.
#include "runtime/tokenizer/scratch.h"

#include <stdlib.h>
#include <string.h>

bool moe_scratch_reserve(MoeScratch *scratch, size_t bytes) {
    if (scratch->data && bytes <= scratch->capacity)
        return true;
    size_t capacity = bytes + bytes / 2 + 256;
    void *data = realloc(scratch->data, capacity);
    if (!data)
        return false;
    scratch->data = data;
    scratch->capacity = capacity;
    return true;
}

bool moe_scratch_append(MoeScratch *scratch, const void *bytes, size_t length) {
    if (!length)
        return true;
    if (!moe_scratch_reserve(scratch, scratch->length + length))
        return false;
    memcpy((char *)scratch->data + scratch->length, bytes, length);
    scratch->length += length;
    return true;
}
