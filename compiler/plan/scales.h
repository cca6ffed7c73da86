// Finds the block scales of an FP8 or MXFP4 weight.
#pragma once

#include "compiler/checkpoint/view.h"
#include "runtime/base/format.h"

Format scales_format(const Tensor *tensor);

// Which of the tensor's scales belongs to an element.
int64_t element_scale_index(const Tensor *tensor, int64_t element);

// For kernels that read a set of matrices in place, each from its first element's scale on. Fails if they
// cannot.
ScaleGrid scale_grid_of(const View *matrices, int count);

// Whether the row kernel takes this grid: one scale for each vector, and a row's tables at once.
bool fp8_grid_suits_rows(ScaleGrid grid, int inputs);
