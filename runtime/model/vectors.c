// Widens a model's small weights to f32, so that kernels meet one type, one stride and no ragged end.
#include "runtime/model/model.h"
#include "runtime/vector/widen.h"

#include <stdlib.h>

bool moe_vectors_widen(MoeModel *model) {
    const MoeLayout *layout = model->program->layout;
    size_t floats = PANEL;
    for (int i = 0; i < layout->vector_count; i++)
        floats += (size_t)round_up(layout->vectors[i].length, PANEL);
    model->vectors = calloc((size_t)layout->vector_count + 1, sizeof *model->vectors);
    model->vector_values = aligned_alloc(VECTOR_BYTES, floats * sizeof(float));
    if (!model->vectors || !model->vector_values)
        return false;
    float *values = memset(model->vector_values, 0, floats * sizeof(float));
    for (int i = 0; i < layout->vector_count; i++) {
        const MoeVector *vector = &layout->vectors[i];
        for (int k = 0; k < vector->length; k++) {
            float value = value_widen(vector->format, model->weights.base + vector->address,
                                      (int64_t)k * vector->stride);
            values[k] = vector->plus_one ? 1 + value : value;
        }
        model->vectors[i] = values;
        values += round_up(vector->length, PANEL);
    }
    return true;
}
