// The pickle of a PyTorch state dict.
#include "compiler/checkpoint/pickle.h"
#include "tests/fuzz/trap.h"

#include <assert.h>

static void pickle_try(const uint8_t *bytes, size_t length) {
    int count;
    const PickledTensor *pickled = pickle_read("file", bytes, length, &count);
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &pickled[i].tensor;
        if (!pickled[i].storage_end)
            continue;
        uint64_t last = 0;
        for (int axis = 0; axis < tensor->rank; axis++)
            last += (uint64_t)((tensor->shape[axis] - 1) * tensor->stride[axis]);
        assert(tensor->offset + (last + 1) * dtype_bits(tensor->dtype) / 8 <= pickled[i].storage_end);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    return trapped_run(pickle_try, bytes, length);
}
