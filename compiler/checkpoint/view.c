// A weight is a view of a tensor, so stacked, fused, flat and transposed storage all look alike.
#include "compiler/checkpoint/view.h"

#include "compiler/support/fail.h"

#include <assert.h>
#include <string.h>

View view_of(const Tensor *tensor) {
    View view = {.tensor = tensor, .rank = tensor->rank};
    memcpy(view.shape, tensor->shape, sizeof view.shape);
    memcpy(view.stride, tensor->stride, sizeof view.stride);
    return view;
}

int64_t view_elements(View view) {
    int64_t elements = view.tensor != NULL;
    for (int axis = 0; axis < view.rank; axis++)
        elements *= view.shape[axis];
    return elements;
}

View view_select(View view, int axis, int64_t index) {
    view = view_slice(view, axis, index, 1);
    for (view.rank--; axis < view.rank; axis++) {
        view.shape[axis] = view.shape[axis + 1];
        view.stride[axis] = view.stride[axis + 1];
    }
    view.shape[view.rank] = view.stride[view.rank] = 0;
    return view;
}

View view_slice(View view, int axis, int64_t first, int64_t count) {
    assert(axis < view.rank && first >= 0 && first + count <= view.shape[axis]);
    view.offset += first * view.stride[axis];
    view.shape[axis] = count;
    return view;
}

View view_transpose(View view, int axis, int other_axis) {
    assert(axis < view.rank && other_axis < view.rank);
    View transposed = view;
    transposed.shape[axis] = view.shape[other_axis];
    transposed.stride[axis] = view.stride[other_axis];
    transposed.shape[other_axis] = view.shape[axis];
    transposed.stride[other_axis] = view.stride[axis];
    return transposed;
}

View view_merge(View view, int axis) {
    assert(axis + 1 < view.rank);
    int64_t outer = view.shape[axis], inner = view.shape[axis + 1];
    if (inner == 1)
        return view_select(view, axis + 1, 0);
    if (outer > 1 && view.stride[axis] != inner * view.stride[axis + 1])
        fail("%s: %s is stored with its axes permuted; save it again after .contiguous()",
             view.tensor->shard->path, view.tensor->name);
    view = view_select(view, axis, 0);
    view.shape[axis] = outer * inner;
    return view;
}

View view_split(View view, int axis, int64_t count) {
    assert(axis < view.rank && view.rank < MAX_RANK && view.shape[axis] % count == 0);
    for (int later = view.rank++; later > axis; later--) {
        view.shape[later] = view.shape[later - 1];
        view.stride[later] = view.stride[later - 1];
    }
    view.shape[axis] = count;
    view.shape[axis + 1] /= count;
    view.stride[axis] *= view.shape[axis + 1];
    return view;
}
