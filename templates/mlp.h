// The two halves of an MLP, for one or for a set of experts: gate, up and activation; then down.
#pragma once

#include "templates/linear.h"

typedef struct {
    LinearShape gate, up, down;
    Activation activation;
    float swiglu_alpha, swiglu_limit;
} MlpShape;

typedef struct {
    LinearWeights gate, up, down;
} MlpWeights;

INLINE unsigned mlp_operands(const MlpShape *shape) {
    return linear_operand(&shape->gate) | linear_operand(&shape->up);
}

INLINE Vec mlp_activate(const MlpShape *shape, const float *gate, const float *up) {
    if (!shape->gate.multiply)
        return vec_activate(shape->activation, vec_load(up));
    if (shape->activation != ACT_CLAMPED_SWIGLU)
        return vec_activate(shape->activation, vec_load(gate)) * vec_load(up);
    Vec capped = vec_min(shape->swiglu_limit, vec_load(gate));
    return capped * vec_sigmoid(capped * shape->swiglu_alpha) *
           (vec_clamp(vec_load(up), -shape->swiglu_limit, shape->swiglu_limit) + 1);
}

// A task takes whole quantisation groups from gate to operand, so the wide f32 rows never leave its cache.
INLINE Operands mlp_expand(MoeThread *thread, const MlpShape *shape, const MlpWeights *weights,
                           Operands inputs, const Routing *routing) {
    OperandKind kind = format_operand(shape->down.format);
    Operands hidden = operands_take(&thread->shared, routing->slots, shape->up.outputs, kind);
    Linear gate = {&shape->gate, &weights->gate, inputs, routing->rows},
           up = {&shape->up, &weights->up, inputs, routing->rows};
    Tasks tasks =
        tasks_plan(thread, &shape->up, routing, kind == OPERAND_INT8 ? GROUP : PANEL, routing->batch_count);
    TEAM_FOR (thread, number, tasks.count) {
        Task task = task_numbered(&tasks, number);
        Rows gates = task_sums(thread, task, 1), ups = task_sums(thread, task, 0);
        if (shape->gate.multiply)
            task_multiply(thread, &gate, task, gates, task_address(thread, &up, task));
        task_multiply(thread, &up, task, ups,
                      following_address(thread, shape->gate.multiply ? &gate : &up, &tasks, number));
        for (int i = 0; i < task.batch->count; i++) {
            float *values = rows_at(ups, i);
            for (int at = 0; at < task.end - task.first; at += LANES)
                vec_store(values + at, mlp_activate(shape, rows_at(gates, i) + at, values + at));
            operands_store_part(hidden, task.batch->first + i, task.first, task.end - task.first, values);
        }
    }
    if (shape->gate.multiply)
        linear_count(thread, &shape->gate, routing);
    linear_count(thread, &shape->up, routing);
    return hidden;
}

INLINE void mlp_run(MoeThread *thread, const MlpShape *shape, const MlpWeights *weights, Operands inputs,
                    const Routing *routing, Target target) {
    Operands hidden = mlp_expand(thread, shape, weights, inputs, routing);
    phase_end(thread, PART_MLP);
    linear_mix(thread, &shape->down, &weights->down, hidden, routing, target);
    phase_end(thread, PART_MLP);
}
